"""Every scenario passes on the current product tree, or a person has waived it for that tree."""

from darkfactory.core import askings
from darkfactory.core.acceptance import uat_objections
from darkfactory.core.actions import Action, Record, Replay, WriteScript
from darkfactory.core.facts import Opened
from darkfactory.core.results import Task
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.verdicts import Objection

_FIX = (
    "These acceptance tests failed. Fix the cause. If one demands what the spec does not, do not bend the "
    "product to it: name it in `disputes`, and say why in `blocked_reason`. A person then decides."
)


def accept(run: Snapshot) -> list[Action]:
    if testing := _test(run):
        return testing
    failures = uat_objections(run)
    mendable = [failure for failure in failures if not failure.for_person]
    if failures and run.acceptance.fix_ordered:
        return [_fix(run, failures)]
    if mendable and _fixes_left(run):
        return [_fix(run, mendable)]
    if failures:
        return [askings.uat(run, failures)]
    if run.inbox:
        goal = "A follow-up within the approved spec. It must leave every acceptance criterion met."
        task = Task(key="follow-up", title="Follow up on the change", goal=goal, criteria=())
        return [Record(Opened(task=task, kind="revision"))]
    return []


def _test(run: Snapshot) -> list[Action]:
    acceptance = run.acceptance
    if acceptance.down or not run.config.uat:
        return []
    if unplayed := tuple(key for key in run.scripts if key not in acceptance.played):
        return [Replay(unplayed, run.product)]
    for key in run.scenarios:
        script = run.scripts.get(key)
        # A script that lost its way may be out of date, so the tester looks before the coder is blamed.
        due = script is None or (acceptance.played[key].lost and script.product != run.product)
        if due and key not in acceptance.lacking:
            return [WriteScript(key, run.product)]
    return []


def _fixes_left(run: Snapshot) -> bool:
    return sum(task.kind == "fix" for task in run.tasks) < run.policy.uat_fixes * (1 + run.uat_extensions)


def _fix(run: Snapshot, failures: list[Objection]) -> Record:
    scenarios = [run.scenarios[failure.id] for failure in failures if failure.id in run.scenarios]
    task = Task(
        key="uat-fix",
        title=f"Fix what acceptance found in {', '.join(failure.id for failure in failures)}"[:70],
        goal="\n\n".join([_FIX, *(f"{failure.id}:\n{failure.text}" for failure in failures)]),
        criteria=tuple(dict.fromkeys(name for scenario in scenarios for name in scenario.criteria)),
        tests=("A test that fails without the fix, where the repository has tests.",),
    )
    return Record(Opened(task=task, kind="fix"))
