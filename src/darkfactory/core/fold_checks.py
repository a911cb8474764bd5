"""What the last checks before handoff do to a run."""

from darkfactory.core import blame, facts
from darkfactory.core.fold_tasks import add_task, start_next_task
from darkfactory.core.results import Task, Work
from darkfactory.core.snapshot import Attempt, Snapshot


def take_all_checks(run: Snapshot, fact: facts.CheckedAll) -> None:
    """A failure opens a task that starts out rejected, so that it is mended or waived like any other."""
    if fact.head != run.head or run.active:
        return
    (latest, last), earlier = run.integrated[-1], sum(task.key.startswith("check-fix") for task in run.tasks)
    assert last.gate
    # The same files, so these results complete the last task's own.
    gate = last.gate.model_copy(update={"checks": (*last.gate.checks, *fact.checks), "skipped": ()})
    if not fact.faults:
        last.gate = gate
        return
    goal = "The finished change fails checks that its tasks did not run."
    failed = [check.command for check in fact.checks if check.verdict == "failed"]
    failed += blame.lost_tests(blame.standard(run, latest), fact.checks)
    verify = tuple(command for command in failed if command in run.config.checks)
    fix = Task(key="check-fix", title="Make the remaining checks pass", goal=goal, criteria=(), verify=verify)
    task = add_task(run, fix, "revision")
    start_next_task(run)
    found = {"task": task.key, "faults": fact.faults}
    rejected = gate.model_copy(update=found | {"weakened": (), "protected": {}, "size": "no change"})
    task.attempts.append(Attempt(run.head, "merge", Work(summary=task.task.title), rejected))
    if earlier >= run.policy.uat_fixes:
        task.blocked = f"Some checks still fail after {earlier} fixes."
