"""One task at a time: code, then the gate, until both are content or the attempts are spent."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, Adopt, Code, Gate
from darkfactory.core.rules.refine import baseline
from darkfactory.core.snapshot import Note, Snapshot, TaskState
from darkfactory.core.verdicts import (
    attempts_allowed,
    attempts_spent,
    merge_gate,
    needs_person,
    objections,
    unauthorised,
)


def implement(run: Snapshot) -> list[Action]:
    if new_baseline := baseline(run):
        return new_baseline
    if (task := run.active) is None:
        return []
    if task.offered_commit:
        return [Adopt(task.key, task.offered_commit)]
    if task.disputes:
        return [askings.dispute(run, task)]
    if task.blocked:
        return [askings.task(run, task)]
    if task.last is None:
        return [_code(run, task)]
    if task.last.gate is None:
        return [Gate(task.key, task.head)]
    match merge_gate(task.last):
        case "blocked" if attempts_spent(task) >= attempts_allowed(run, task):
            return [askings.task(run, task)]
        case "blocked" if needs_person(task.last) and not _notes(run, task):
            return [askings.task(run, task)]
        case "blocked":
            return [_code(run, task, _feedback(task))]
        case "approve" if _notes(run, task):
            return [_code(run, task, *_handover(task))]
        case "hold" if _notes(run, task) and unauthorised(run, task.last):
            # A person sent the protected change back, so there is nothing to review yet.
            return [_code(run, task, *_handover(task))]
    return []


def _notes(run: Snapshot, task: TaskState) -> list[Note]:
    # The documenter cannot change code, so a steer waits for a task of its own.
    return [note for note in run.inbox if task.kind != "docs" or not note.id.startswith("direction")]


def _code(run: Snapshot, task: TaskState, *feedback: Note) -> Code:
    return Code(task.key, task.submissions, (*feedback, *_notes(run, task)))


def _handover(task: TaskState) -> list[Note]:
    if task.last is None or task.last.author != "person":
        return []
    text = "Your workspace now holds a person's own commit. Read it again before you change anything."
    return [Note(f"handover-{len(task.attempts)}", text)]


def _feedback(task: TaskState) -> Note:
    assert task.last
    whose = "Your submission" if task.last.author == "agent" else "The commit now in your workspace"
    reasons = "\n\n".join(objection.text for objection in objections(task.last))
    if task.last.left_out:
        paths = ", ".join(task.last.left_out)
        reasons += (
            f"\n\nThe checks write these, so they were left out of the commit: {paths}. "
            "If one belongs in it, make it again and name it in `include`."
        )
    text = f"{whose} was not accepted:\n\n{reasons}\n\nFix the cause of each, then submit again."
    return Note(f"feedback-{task.submissions}-{len(task.attempts)}", text)
