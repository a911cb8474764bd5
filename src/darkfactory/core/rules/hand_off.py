"""Only a head that a person approved, and that contains the last observed base, lands."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, AwaitPipeline, Land, ObserveBase
from darkfactory.core.rules.all_checks import all_checks
from darkfactory.core.snapshot import Snapshot


def hand_off(run: Snapshot) -> list[Action]:
    if run.outcome == "merged":
        return []
    if not run.base_current:
        return [askings.moving(run) if run.shifts > run.policy.gitlab.base_updates else ObserveBase()]
    if remaining := all_checks(run):
        return remaining
    if run.source.on_gitlab and not _pipeline_settled(run):
        # With no final merge request yet, posting it is all there is to do.
        return [AwaitPipeline("", run.head)] if run.final_request else []
    if run.merge_approved != run.head:
        return [askings.merge(run)]
    if run.landing and run.landing.outcome == "blocked":
        return [askings.landing(run, run.landing.detail)]
    return [Land(run.head, run.source.commit)]


def _pipeline_settled(run: Snapshot) -> bool:
    if (pipeline := run.final_pipeline) is None or pipeline.head != run.head:
        return False
    last = run.integrated[-1][1]
    return not pipeline.faults or (last.pipeline == pipeline and bool(last.waivers))
