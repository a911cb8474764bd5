"""The Markdown at the top of a form: two minutes' reading, with the whole asking one click below it."""

from darkfactory.core import briefing, dossier
from darkfactory.core.markup import bullets, inert, inline, paragraphs
from darkfactory.core.reflow import reflowed
from darkfactory.core.snapshot import Snapshot

DIALOG_COLUMNS = 62
"""How much of a line of code Prefect's dialog shows."""


def form_text(run: Snapshot, spending: str, pages: dict[str, str], problem: str) -> str:
    asking = run.asking
    assert asking
    risks = briefing.risks(run, asking)
    links = " · ".join(f"[{name}]({address})" for name, address in pages.items())
    whole = _shown(paragraphs(asking.text, dossier.questions(asking)))
    if gist := briefing.gist(run, asking):
        what = "the whole spec, which you approve" if asking.topic == "spec" else "all the evidence"
        label = f"<summary><strong>That was a summary. Show {what}</strong></summary>"
        whole = paragraphs(_shown(gist), f"<details>{label}", whole, "</details>")
    opening = paragraphs(
        f"**The last reply was not recorded.** {inline(problem)}" if problem else "",
        f"### {inline(asking.title)}",
        f"**You decide** {briefing.deciding(asking)}",
        f"**Only {inline(', '.join(run.approvers))} may answer, approve or waive, in GitLab.**"
        if run.approvers
        else "",
        paragraphs("**Risks:**", bullets(risks)) if risks else "**Risks:** the factory found none.",
        f"**Cost:** {spending}.",
    )
    further = f"Read on, and **decide in the fields at the bottom**.{f' Full pages: {links}' * bool(links)}"
    return paragraphs(inert(opening), further, whole)


def _shown(markdown: str) -> str:
    return inert(reflowed(markdown, DIALOG_COLUMNS))
