"""Only a head that a person approved, and that contains the last observed base, lands."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, Land, ObserveBase
from darkfactory.core.snapshot import Snapshot


def hand_off(run: Snapshot) -> list[Action]:
    if run.outcome == "merged":
        return []
    if not run.base_current:
        return [ObserveBase()]
    if run.merge_approved != run.head:
        return [askings.merge(run)]
    if run.landing and run.landing.outcome == "blocked":
        return [askings.landing(run, run.landing.detail)]
    return [Land(run.head, run.source.commit)]
