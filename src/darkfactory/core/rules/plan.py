"""The plan and the blind scenarios, side by side, before any code exists."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, MakePlan, StartLinked, WriteScenarios
from darkfactory.core.snapshot import Snapshot


def plan(run: Snapshot) -> list[Action]:
    if any(link.repository not in run.linked for link in run.spec_draft.linked):
        return [StartLinked()]
    actions: list[Action] = []
    if not run.planned and not run.plan_blocked:
        actions.append(MakePlan(tuple(run.inbox)))
    covered = {
        *run.unobservable,
        *(name for scenario in run.scenarios.values() for name in scenario.criteria),
    }
    uncovered = tuple(criterion.id for criterion in run.spec.criteria if criterion.id not in covered)
    if run.config.uat and uncovered:
        actions.append(WriteScenarios(uncovered))
    return actions or ([askings.plan(run)] if run.plan_blocked else [])
