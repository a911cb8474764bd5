"""What the last checks before handoff, ours and the project's CI, do to a run."""

from darkfactory.core import blame, facts
from darkfactory.core.checks import Fault
from darkfactory.core.fold_tasks import open_now
from darkfactory.core.results import Task, Work
from darkfactory.core.snapshot import Attempt, Snapshot

_CI_FIX = Task(
    key="ci-fix",
    title="Make the final pipeline pass",
    goal="The finished change fails the project's CI.",
    criteria=(),
)
_CHECK_FIX = Task(
    key="check-fix",
    title="Make the remaining checks pass",
    goal="The finished change fails checks that its tasks did not run.",
    criteria=(),
)


def take_all_checks(run: Snapshot, fact: facts.CheckedAll) -> None:
    if fact.head != run.head or run.active:
        return
    latest, last = run.integrated[-1]
    assert last.gate
    # The same files, so these results complete the last task's own.
    gate = last.gate.model_copy(update={"checks": (*last.gate.checks, *fact.checks), "skipped": ()})
    if not fact.faults:
        last.gate = gate
        return
    failed = [check.command for check in fact.checks if check.verdict == "failed"]
    failed += blame.lost_tests(blame.standard(run, latest), fact.checks)
    verify = tuple(command for command in failed if command in run.config.checks)
    fix = _CHECK_FIX.model_copy(update={"verify": verify})
    _hold_against_head(run, fix, "Some checks still fail", gate, faults=fact.faults)


def take_final_pipeline(run: Snapshot, fact: facts.PipelineRan) -> None:
    run.final_pipeline = fact
    if fact.faults and fact.head == run.head and run.active is None:
        assert run.last_gate
        _hold_against_head(run, _CI_FIX, "The final pipeline still fails", run.last_gate, pipeline=fact)


def _hold_against_head(
    run: Snapshot,
    fix: Task,
    if_spent: str,
    gate: facts.Gated,
    *,
    faults: tuple[Fault, ...] = (),
    pipeline: facts.PipelineRan | None = None,
) -> None:
    """Opens a task that starts out rejected, so that the failure is mended or waived like any other."""
    task, earlier = open_now(run, fix), run.late_fixes.get(fix.key, 0)
    run.late_fixes[fix.key] = earlier + 1
    unchanged = {"task": task.key, "faults": faults, "weakened": (), "protected": {}, "size": "no change"}
    gate = gate.model_copy(update=unchanged)
    task.attempts.append(Attempt(run.head, "merge", Work(summary=fix.title), gate, pipeline=pipeline))
    if earlier >= run.policy.uat_fixes:
        task.blocked = f"{if_spent} after {earlier} fixes."
