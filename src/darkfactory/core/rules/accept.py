"""Every scenario passes on the current product tree, or a person has waived it for that tree."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, Record, Replay, WriteScript
from darkfactory.core.facts import Opened
from darkfactory.core.results import Task
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.verdicts import APPLICATION, Objection, uat_objections


def accept(run: Snapshot) -> list[Action]:
    if testing := _test(run):
        return testing
    failures = uat_objections(run)
    if failures and (run.acceptance.fix_ordered or _may_fix(run, failures)):
        return [_fix(run, failures)]
    if failures:
        return [askings.uat(run, failures)]
    if run.inbox:
        goal = "A follow-up within the approved spec. It must leave every acceptance criterion met."
        task = Task(key="follow-up", title="Follow up on the change", goal=goal, criteria=())
        return [Record(Opened(task=task, kind="revision"))]
    return []


def _test(run: Snapshot) -> list[Action]:
    played = run.acceptance.played
    if run.acceptance.down or not run.config.uat:
        return []
    if unplayed := tuple(key for key in run.scripts if key not in played):
        return [Replay(unplayed, run.product)]
    for key in run.scenarios:
        script = run.scripts.get(key)
        # A script that has never passed may itself be wrong, so the tester looks before the coder is blamed.
        if script is None or not (played[key].passed or key in run.proven or script.product == run.product):
            return [WriteScript(key, run.product)]
    return []


def _may_fix(run: Snapshot, failures: list[Objection]) -> bool:
    at_base = run.base_checks.application
    if failures[0].id == APPLICATION and at_base and at_base.verdict == "failed":
        return False
    return sum(task.kind == "fix" for task in run.tasks) < run.policy.uat_fixes * (1 + run.uat_extensions)


def _fix(run: Snapshot, failures: list[Objection]) -> Record:
    scenarios = [run.scenarios[failure.id] for failure in failures if failure.id in run.scenarios]
    task = Task(
        key="uat-fix",
        title=f"Fix what acceptance found in {', '.join(failure.id for failure in failures)}"[:70],
        goal="\n\n".join(
            ["These acceptance tests failed in a browser. Fix the cause.", *(f.text for f in failures)]
        ),
        criteria=tuple(dict.fromkeys(name for scenario in scenarios for name in scenario.criteria)),
        tests=("A test that fails without the fix, where the repository has tests.",),
    )
    return Record(Opened(task=task, kind="fix"))
