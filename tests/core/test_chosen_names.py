"""A model names tasks and scenarios freely, so no name may pass for one that the factory gives."""

import pytest

from darkfactory.core import facts
from darkfactory.core.acceptance import uat_objections
from darkfactory.core.audit import audit
from darkfactory.core.checks import Check, Fault
from darkfactory.core.facts import Event
from darkfactory.core.fold import advance
from tests.support.records import offered_for_merging


def add(run, fact):
    advance(run, Event(len(run.events) + 1, 0, "", fact))


@pytest.mark.parametrize(
    ("key", "failure"),
    [
        ("ci-fix", lambda **fields: facts.PipelineRan(task="", **fields)),
        ("check-fix", lambda **fields: facts.CheckedAll(checks=(), **fields)),
    ],
)
def test_a_planned_task_uses_up_no_fix(key, failure):
    run, blocked = offered_for_merging(second_task=f"{key}tures"), []
    for _ in range(run.policy.uat_fixes + 1):
        add(run, failure(head=run.head, faults=[Fault(text="Red.")]))
        blocked.append(run.active.blocked)
        add(run, facts.Published(task=run.active.key, ref="r", head=run.head, location="", integrated=True))
    assert blocked[:3] == ["", "", ""] and blocked[3].endswith(" after 3 fixes.")


def test_the_final_comment_gets_a_task_of_its_own():
    run = offered_for_merging(second_task="revision-2")
    add(run, facts.Decided(asking=run.asking.id, choice="revise", by="Pat", via="cli", text="Shorter."))
    assert (run.active.key, run.task(run.active.key).kind) == ("revision-2-2", "revision")


def test_a_scenario_is_not_taken_for_the_application_itself():
    run = offered_for_merging(scenario="application")
    assert audit(run.events) == []
    add(run, facts.AppDown(product=run.product, check=Check(command="serve", verdict="failed")))
    [down] = uat_objections(run)
    assert down.id not in run.scenarios and len(run.scenarios) == 1
