"""What GitLab should show of a run. A posting is made again whenever its content changes."""

from collections.abc import Iterator

from darkfactory.core import dossier
from darkfactory.core.actions import Post, Stage
from darkfactory.core.contract import digest
from darkfactory.core.facts import Asked, Posted
from darkfactory.core.markup import bullets, inline, paragraphs, section
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.verdicts import merge_gate

FINAL_IN_DOUBT = Posted(key="final", digest="")
"""What the final merge request shows is not known, so it is posted again."""

_PHASES: dict[Stage, str] = {
    "refine": "working out the spec",
    "plan": "planning",
    "accept": "testing the change in a browser",
    "hand_off": "handing the change over",
}


def postings_due(run: Snapshot, stage: Stage) -> list[Post]:
    """The first of each kind that GitLab does not show yet."""
    due: dict[str, Post] = {}
    for post in _postings(run, stage) if run.admitted else ():
        if run.posted.get(post.key) != digest(vars(post)):
            due.setdefault(post.kind, post)
    return list(due.values())


def is_ready(run: Snapshot) -> bool:
    """The integration head has all of its evidence. At any other time the final merge request is a draft."""
    asked = run.asking is not None and run.asking.topic in ("merge", "landing")
    return asked or (run.merge_approved == run.head and run.base_current and run.active is None)


def _postings(run: Snapshot, stage: Stage) -> Iterator[Post]:
    if run.final_request or (run.source.on_gitlab and stage == "hand_off" and run.base_current):
        yield Post("final", run.head if is_ready(run) else "", _description(run))
    if (task := run.active) and run.ref(task) in run.requests:
        for attempt in task.attempts:
            if attempt.reviews and merge_gate(attempt) != "hold":
                yield Post("verdicts", f"{task.key} {attempt.head}")
    if run.asking and (run.issue or run.final_request):
        yield Post("asking", run.asking.id, asking_text(run, run.asking))
    if run.issue:
        yield Post("progress", "", progress(run, stage))


def _description(run: Snapshot) -> str:
    approved = run.approved[-1].spec.markdown
    if is_ready(run):
        return paragraphs(dossier.evidence(run), approved)
    return paragraphs(
        "This is a draft: its head is being worked on or checked. Please do not merge it.", approved
    )


def asking_text(run: Snapshot, asking: Asked) -> str:
    whose = f"Run {run.id}, on {inline(run.source.name)}."
    return paragraphs(f"## {inline(asking.title)}", whose, asking.text, dossier.questions(asking))


def progress(run: Snapshot, stage: Stage) -> str:
    state = f"was {run.outcome}" if run.outcome else f"is {_PHASES.get(stage, 'building the change')}"
    # Coarser than in the terminal, because each change costs a request.
    words = {"merged": "done"} if run.outcome != "merged" else {}
    tasks = [f"{task.task.title}: {words.get(task.state, task.state)}" for task in run.tasks]
    request = f"The merge request: {run.final_request.url}" if run.final_request else ""
    return paragraphs(f"Run {run.id} {state}.", section("Tasks", bullets(tasks)), request)
