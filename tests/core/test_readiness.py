import pytest

from darkfactory.core.readiness import baseline_problems, problems
from tests.core.sample_spec import BODIES, spec_with

REQUIREMENTS, CRITERIA = "Functional Requirements", "Acceptance Criteria"
FILES = {"notes/__init__.py": 9, "Makefile": 4, "shop/my docs/a.md": 2}


def baseline(body):
    return baseline_problems(spec_with({"As-Is Baseline": body}), FILES.get)


def test_a_complete_spec_is_ready():
    assert problems(spec_with({"Open Items": ""}), traced=True) == []
    assert baseline_problems(spec_with(), FILES.get) == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Guardrails": None}, '"Guardrails" is missing'),
        ({"Open Items": None}, '"Open Items" is missing'),
        ({"UAT": "<!-- describe it -->"}, '"UAT" is empty'),
        ({"Open Items": "- [x] Who may archive?"}, '"Who may archive?" is still open'),
        ({REQUIREMENTS: "Archive things."}, f"{REQUIREMENTS} has no items"),
        ({CRITERIA: "It works."}, f"{CRITERIA} has no items"),
        ({REQUIREMENTS: BODIES[REQUIREMENTS] + "\n- FR-2: Again."}, "FR-2 is used 2 times"),
        ({REQUIREMENTS: BODIES[REQUIREMENTS] + "\n- FR-3: More."}, "No criterion names FR-3"),
        ({CRITERIA: BODIES[CRITERIA] + "\n- AC-3 (FR-9): Given x."}, "AC-3 names FR-9"),
        ({CRITERIA: BODIES[CRITERIA] + "\n- AC-3 (FR-1):"}, "AC-3 has no text"),
        ({CRITERIA: BODIES[CRITERIA] + "\n- It is fast."}, '"It is fast." has no id'),
        ({"UAT": "- AC-7: Given x."}, "AC-7 is not an item"),
    ],
)
@pytest.mark.parametrize("traced", [True, False])
def test_each_refusal_names_what_to_fix(changes, message, traced):
    assert message in "\n".join(problems(spec_with(changes), traced=traced))


def test_only_a_persons_own_spec_may_leave_criteria_untraced():
    spec = spec_with({CRITERIA: "- AC-1: Given a note, when I archive it, then it is gone."})
    assert problems(spec, traced=False) == []
    assert len(problems(spec, traced=True)) == 2


@pytest.mark.parametrize(
    "text",
    [
        *(
            "The limit is TBD.",
            "limit: tbd",
            "**TODO**",
            "todo",
            "Lists. TODO decide the order",
            "Sort (TODO)",
        ),
        *("Sort by date TODO: confirm", "Keep for ??? days", "[NEEDS CLARIFICATION: who?]", "FIXME later"),
        *("| a |\n|-|\n| TBC |", "Retention: to be decided."),
    ],
)
def test_a_marker_is_refused(text):
    [problem] = problems(spec_with({"Scope": text}), traced=True)
    assert problem.startswith("Scope: ") and "undecided" in problem


@pytest.mark.parametrize(
    "text",
    [
        *(
            "A todo app. Todo items can be ticked.",
            "The TODO list shows each TODO.",
            "TODO items are sorted.",
        ),
        *("Todo el contenido se archiva, sobre todo: notas.", "TODO el mundo", "States: TODO, DOING, DONE"),
        *("Show `TBD` for no date.", "```\n# TODO: x\n```", "Update TODO.md", "Really?", "See docs/tbd/a"),
        "The order is to be decided by the user.",
    ],
)
def test_ordinary_words_are_not_markers(text):
    assert problems(spec_with({"Scope": text}), traced=True) == []


def test_a_persons_recorded_answer_cannot_block_the_spec():
    assert problems(spec_with({"Decisions": "- Label for no date? Pat: TBD"}), traced=True) == []


@pytest.mark.parametrize(
    "body",
    [
        "- **[Partial]** Builds (`Makefile:4`).\n  - a detail needs no status",
        "- [implemented] Documented\n  - in `shop/my docs/a.md:1-2` and `notes/__init__.py:1, 4-5`",
        "- [unclear] `localhost:5000`, `127.0.0.1:80`, `db.example.com:5432`",
        "- [unclear] `http://a/b:1`, `12:30`, `redis:7`",
    ],
)
def test_a_sound_baseline(body):
    assert baseline(body) == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("Notes are listed.", "list each behaviour"),
        ("- Notes are listed.", "must start with [implemented]"),
        ("- [implemented] Listed in notes/__init__.py:3", "cites no code"),
        ("- [partial] Served on `localhost:5000`", "cites no code"),
        ("- [missing] Not in `notes/gone.py:1`", "notes/gone.py, which does not exist"),
        ("- [implemented] `notes/__init__.py:8-10`", "it has 9"),
        ("- [implemented] `notes/__init__.py:0`", "it has 9"),
        ("- [implemented] `notes/__init__.py:5-2`", "it has 9"),
        ("See `app.py:1`.\n\n- [missing] Archiving", "app.py, which does not exist"),
    ],
)
def test_an_unsound_baseline(body, message):
    [problem] = baseline(body)
    assert message in problem
