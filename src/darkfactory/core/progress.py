"""How far a run has come, for the Prefect UI and the terminal."""

from darkfactory.core.actions import Agenda, Stage
from darkfactory.core.facts import Started
from darkfactory.core.snapshot import Snapshot, TaskState
from darkfactory.core.verdicts import gate_objections, merge_gate

DOING: dict[Stage, str] = {
    "refine": "Writing the spec",
    "plan": "Planning",
    "implement": "Coding",
    "review": "Reviewing",
    "accept": "Acceptance testing",
    "document": "Documenting",
    "hand_off": "Handing over",
}
_PERCENT: dict[Stage, int] = {"refine": 5, "plan": 15, "accept": 75, "document": 85, "hand_off": 95}
_BEFORE_TASKS, _ALL_TASKS = 20, 55


def percent(run: Snapshot, stage: Stage) -> int:
    """Of the steps, not of the time. It falls when work is added."""
    if run.outcome == "merged":
        return 100
    if stage in _PERCENT:
        return _PERCENT[stage]
    states = [task.state for task in run.tasks if task.state != "superseded"]
    return _BEFORE_TASKS + _ALL_TASKS * states.count("merged") // max(len(states), 1)


def headline(run: Snapshot, agenda: Agenda) -> str:
    if run.outcome:
        return run.outcome.capitalize()
    if run.asking:
        return f"Waiting for a person: {run.asking.title}"
    if agenda.out_of_quota:
        return "Waiting for model credit"
    building = run.active if agenda.stage in ("implement", "review") else None
    return DOING[agenda.stage] + (f" {building.key}" if building else "")


def under_way(run: Snapshot, agenda: Agenda) -> dict[str, float]:
    """When each step began, by what it does."""
    return {
        event.fact.doing: event.at
        for event in run.events
        if isinstance(event.fact, Started) and agenda.wants(event.fact.key)
    }


def standing(run: Snapshot, task: TaskState) -> str:
    if task.state == "merged" and task.last is None:
        return "no change"
    if task.state == "merged" and run.outcome != "merged":
        return "done"  # it is in the integration branch, and a reader would take "merged" for the base
    if task.state != "active":
        return "to do" if task.state == "pending" else task.state
    if run.outcome:
        return "unfinished"
    if run.asking:
        return "needs a person"
    if task.last is None:
        return "coding"
    if merge_gate(task.last) == "blocked":
        return "rework: checks" if gate_objections(task.last) else "rework: review"
    return "in review" if task.last.gate else "checking"
