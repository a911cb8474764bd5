"""One task at a time: code, then the gate, until both are content or the attempts are spent."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, Adopt, Code, Gate
from darkfactory.core.rules.refine import baseline
from darkfactory.core.snapshot import Note, Snapshot, TaskState
from darkfactory.core.verdicts import attempts_allowed, attempts_spent, merge_gate, objections


def implement(run: Snapshot) -> list[Action]:
    if (task := run.active) is None:
        return []
    if new_baseline := baseline(run):
        return new_baseline
    if task.offered_commit:
        return [Adopt(task.key, task.offered_commit)]
    if task.blocked:
        return [askings.task(run, task)]
    if task.last is None:
        return [_code(run, task)]
    if task.last.gate is None:
        return [Gate(task.key, task.head)]
    match merge_gate(task.last):
        case "blocked" if attempts_spent(task) >= attempts_allowed(run, task):
            return [askings.task(run, task)]
        case "blocked":
            return [_code(run, task, _feedback(task))]
        case "approve" if run.inbox and task.kind != "docs":
            return [_code(run, task)]
    return []


def _code(run: Snapshot, task: TaskState, *feedback: Note) -> Code:
    # The documenter cannot change code, so a steer waits for a task of its own.
    for_coder = [note for note in run.inbox if task.kind != "docs" or not note.id.startswith("direction")]
    return Code(task.key, task.submissions, (*feedback, *for_coder))


def _feedback(task: TaskState) -> Note:
    assert task.last
    whose = "Your submission" if task.last.author == "agent" else "The commit now in your workspace"
    reasons = "\n\n".join(objection.text for objection in objections(task.last))
    text = f"{whose} was not accepted:\n\n{reasons}\n\nFix the cause of each, then submit again."
    return Note(f"feedback-{task.submissions}-{len(task.attempts)}", text)
