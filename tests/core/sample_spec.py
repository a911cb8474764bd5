"""A complete spec in our form, as sections and as a document."""

from darkfactory.core.spec_reader import build_spec

TITLE = "Archive notes"
BODIES = {
    "Goal": "People can put old notes out of sight without losing them, and bring them back later.",
    "As-Is Baseline": "- [implemented] Notes are listed (`notes/__init__.py:3-9`).\n- [missing] Archiving.",
    "Scope": "- The list page\n- A new archive page",
    "Non-Goals": "- Deleting notes",
    "Functional Requirements": (
        "- FR-1: A note can be archived from the list, with one click on its row.\n"
        "- FR-2: Archived notes appear only at `/archive`."
    ),
    "Acceptance Criteria": (
        "- AC-1 (FR-1, FR-2): Given a note, when I archive it, then the list no longer shows it.\n"
        "- AC-2 (FR-2): Given an archived note, when I open the archive, then I see it."
    ),
    "Guardrails": "- Keep the existing routes.",
    "UAT": "Archive a note in the browser.",
    "Open Items": "None.",
}
DOCUMENT = f"# {TITLE}\n\n" + "\n".join(f"## {name}\n\n{body}\n" for name, body in BODIES.items())


def spec_with(changes=None):
    """The sample with some sections replaced; None removes one."""
    bodies = BODIES | (changes or {})
    return build_spec(TITLE, {name: body for name, body in bodies.items() if body is not None})
