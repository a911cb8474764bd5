import pytest

from darkfactory.actions.report.page import as_html
from darkfactory.core.facts import Failed
from darkfactory.ledger.leases import LEASE_SECONDS, LeaseLost
from tests.support.machines import lapse, on, share, skip_time
from tests.support.meddling import begin, when
from tests.support.waiting import eventually


def test_a_merge_in_gitlab_is_understood_by_a_machine_that_never_saw_the_run(world, monkeypatch):
    share(world, monkeypatch).host(squash_option="always")
    begin(world).until("spec")
    world.decide("approve")
    on(world, "second").until("merge")
    world.gitlab.settle()
    world.final.merge(world.lead)

    run = on(world, "third").look()

    assert run.outcome == "merged" and run.landing.verified and not world.facts(Failed)
    assert "VALUE = 1" in as_html(on(world, "reader").home, run)


def test_a_machine_that_thaws_writes_nothing_to_gitlab(world, monkeypatch):
    def freeze():
        lapse(world)
        skip_time(monkeypatch, LEASE_SECONDS)

    world.host().start_from_issue()
    when(world, "Posting to GitLab", freeze)
    with pytest.raises(LeaseLost):
        world.settle()

    assert not world.issue.comments


def test_a_cancel_does_not_wait_for_a_stalled_fetch(world):
    begin(world.host()).until("spec")
    world.decide("approve")
    world.gitlab.faults.hang(git=True)
    [stall] = world.gitlab.faults.interceptions
    driver = world.settle_in_background()
    eventually(lambda: stall.times == 0)
    world.direct("cancel")

    assert driver.result(30).outcome == "cancelled" and not world.facts(Failed)
