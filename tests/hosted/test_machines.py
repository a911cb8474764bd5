from darkfactory.actions.report.page import as_html
from darkfactory.core.facts import Failed
from tests.support.machines import on, share
from tests.support.meddling import begin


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
