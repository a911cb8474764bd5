"""Which function does which action."""

from collections.abc import Callable
from typing import Any

from darkfactory.actions import (
    admission,
    baseline,
    coding,
    gate,
    integration,
    pipelines,
    planning,
    posting,
    refinement,
    replaying,
    reviews,
    testing,
)
from darkfactory.actions.checkpoints import catch_up, share
from darkfactory.actions.context import Context
from darkfactory.core import actions
from darkfactory.core.facts import Fact

_HANDLERS: dict[type[actions.Action], Callable[[Context, Any], Fact]] = {
    actions.Admit: admission.admit,
    actions.StartLinked: admission.start_linked,
    actions.Refine: refinement.refine,
    actions.MakePlan: planning.make_plan,
    actions.WriteScenarios: planning.write_scenarios,
    actions.Code: coding.code,
    actions.RunBaseline: baseline.run_baseline,
    actions.Gate: gate.run_gate,
    actions.CheckAll: gate.check_all,
    actions.Judge: reviews.judge,
    actions.WriteScript: testing.write_script,
    actions.Replay: replaying.replay,
    actions.Adopt: integration.adopt,
    actions.Publish: integration.publish,
    actions.Integrate: integration.integrate,
    actions.Shelve: integration.shelve,
    actions.ObserveBase: integration.observe_base,
    actions.AwaitPipeline: pipelines.await_pipeline,
    actions.Post: posting.post,
    actions.Land: integration.land,
}


def handle(context: Context) -> Fact:
    action, home, run = context.step.action, context.home, context.run
    # Until there are tasks a run may follow a rewritten base, whose old commit can be gone.
    if run.tasks or not isinstance(action, actions.ObserveBase):
        catch_up(home, run)
    fact = _HANDLERS[type(action)](context, action)
    share(home, run, fact)
    return fact
