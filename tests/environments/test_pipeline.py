"""Promotion, and the wait for GitLab's deployment of exactly that commit."""

from types import SimpleNamespace

import pytest

from darkfactory.actions.replaying import Stand
from darkfactory.actions.workspace import Broken
from darkfactory.adapters.browser import open_browser
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure, Interrupted
from darkfactory.core.script import Script, Step
from tests.environments.site import PASSWORD
from tests.environments.visitor import Visitor
from tests.support.gitlab import DEVELOPER, Lag


def failure(act, cause):
    with pytest.raises(Failure) as raised:
        act()
    assert raised.value.cause == cause, raised.value
    return str(raised.value)


def test_a_promotion_that_is_stopped_is_taken_up_again_and_never_repeated(site):
    run, site.status = Visitor(site), "running"
    visiting = run.waits("has not finished")
    run.stop.set()
    assert isinstance(visiting.exception(), Interrupted)

    run.stop = Stop()
    run.restart()
    visiting = run.waits("has not finished")
    site.deploy("uat", run.head)
    assert visiting.result() == run.visit() == run.head
    assert site.asked == [run.head] and run.application.command is None


def test_runs_take_turns_and_an_earlier_deployment_of_the_commit_does_not_count(site):
    first, second, faults = Visitor(site), Visitor(site), site.world.gitlab.faults
    assert first.visit() == first.head
    visiting = second.waits(f"Waiting for {first.id}")
    assert first.visit() == first.head, "the turn is kept between two steps"
    first.restart()
    assert visiting.result() == second.head

    second.restart()
    faults.pipeline_lag = Lag(seconds=600)
    visiting = first.waits("no pipeline has started")
    site.world.gitlab.settle()
    assert visiting.result() == first.head
    assert site.asked == [first.head, second.head, first.head]


def test_someone_elses_work_is_never_overwritten(site):
    project, dev = site.world.project, site.world.dev
    run = Visitor(site)
    theirs = project.push(dev, "uat", {"trial.py": "1\n"})
    assert f"uat is at {theirs[:12]}" in failure(run.visit, "configuration")
    assert project.branches()["uat"] == theirs

    run.settings["branch"] = "main"
    assert "a branch of its own" in failure(run.visit, "configuration")

    run.settings["branch"] = "uat"
    project.set_branch(site.world.lead, "main", theirs)
    project.protect("uat", push=DEVELOPER)
    assert "to force-push" in failure(run.visit, "configuration")
    project.protect("uat", push=DEVELOPER, allow_force_push=True)
    assert run.visit() == run.head, "it is in main now"


@pytest.mark.parametrize(
    ("file", "told"), [("crash", "/health answered 503"), ("undeployable", "as [masked]")]
)
def test_a_change_that_cannot_come_up_where_the_base_can_is_to_blame(site, file, told):
    run = Visitor(site, {file: ""}, passwords={"admin": PASSWORD})
    with pytest.raises(Broken) as raised:
        run.visit()
    assert told in raised.value.check.output
    assert site.asked == [run.head, run.base, run.head]


def test_an_environment_that_is_down_is_not_the_changes_fault(site):
    run, site.down = Visitor(site), True
    assert "the change is not to blame" in failure(run.visit, "transient")

    site.rolled_out = lambda commit: setattr(site, "down", site.down and commit != run.base)
    assert run.visit() == run.head, "an outage that ends before the base is tried blames nobody either"


def test_a_test_is_void_if_the_environment_changed_under_it(site):
    run = Visitor(site)

    def during(meddle):
        with run.open() as place, place.fresh("clean"):
            meddle()

    assert "went down" in failure(lambda: during(lambda: setattr(site, "down", True)), "transient")
    site.down = False
    assert "void" in failure(lambda: during(lambda: site.deploy("uat", run.head)), "transient")
    assert run.base[:12] in failure(lambda: during(lambda: site.deploy("uat", run.base)), "transient")
    assert "run a pipeline for uat" in failure(run.visit, "configuration")

    site.deploy("uat", run.head, "created")
    visiting = run.waits("has not started")
    site.deploy("uat", run.head)
    assert visiting.result() == run.head


def test_a_change_is_to_blame_if_a_script_brings_it_down_in_two_deployments(site):
    run, serve, fatal = Visitor(site), site.server.respond, [True, False, True, True]
    script = Script(steps=[Step(do="request", path="/buy"), Step(do="expect_status", status=200)])

    def respond(request):
        site.down |= request.path == "/buy" and fatal.pop(0)
        return serve(request)

    site.server.respond, site.rolled_out = respond, lambda commit: setattr(site, "down", False)
    with run.open() as place, open_browser(site.world.home.evidence, run.stop) as browser:
        assert Stand(place, browser).play(script).passed, "once may be chance"
        assert site.asked == [run.head, run.base, run.head]
        with pytest.raises(Broken, match=r'(?s)path="/buy".*/health answered 503'):
            Stand(place, browser).play(script)


def test_an_older_deployment_that_ends_later_is_the_one_that_serves(site):
    run, slow = Visitor(site), site.deploy("uat", site.world.project.branches()["main"], "created")
    voided = pytest.raises(Failure, match=f"void: deployment #1 of {run.base[:12]}")
    with voided, run.open() as place, place.fresh("clean"):
        slow.status, slow.updated_at = "success", site.world.gitlab.clock.now() + 1


def test_a_push_during_the_wait_ends_it(site):
    run, site.status = Visitor(site), "running"
    visiting = run.waits("has not finished")
    theirs = site.world.project.push(site.world.dev, "uat", {"trial.py": "1\n"})
    assert f"Someone moved uat to {theirs[:12]}" in failure(visiting.result, "transient")


def test_the_application_is_believed_over_gitlab_about_which_commit_it_is(site):
    run = Visitor(site, version_path="/version")
    voided = pytest.raises(Failure, match=f"/version does not name {run.head[:7]}")
    with voided, run.open() as place, place.fresh("clean"):
        site.commit = run.base


def test_a_deployment_that_never_comes_is_no_pass(site):
    run = Visitor(site, gitlab_environment="staging", deploy_seconds=0.01)
    assert "nothing was deployed to the environment staging" in failure(run.visit, "configuration")


def test_review_apps_need_no_turns_and_take_only_an_address_that_fits(site):
    own = {"branch": "review/{run}", "gitlab_environment": "{branch}"}
    first, second = (Visitor(site, **own, url=site.url + "/{slug}") for _ in range(2))
    with first.open() as place, place.fresh("clean") as application:
        assert second.visit() == second.head
    assert application.url == f"{site.url}/review-{first.id}"

    second.settings["url"], asked = "https://*.review.example.com", len(site.server.requests)
    assert "does not fit" in failure(second.visit, "configuration")
    assert len(site.server.requests) == asked


def test_the_reset_command_runs_before_each_play_with_only_its_own_secrets(site, tmp_path, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "not-for-reset")
    seen = "$UAT_URL $UAT_COMMIT $UAT_PASSWORD_SHOP_ADMIN $DATABASE [$GITLAB_TOKEN$(ls -A)]"
    secrets = {
        "passwords": {"shop_admin": PASSWORD, "other": "unused"},
        "reset_secrets": {"database": "db-secret"},
    }
    run = Visitor(site, actors=["Shop-Admin"], reset=f'echo "{seen}" >> {tmp_path}/resets', **secrets)
    run.visit(), run.visit()
    assert (tmp_path / "resets").read_text() == f"{site.url} {run.head} {PASSWORD} db-secret []\n" * 2
    assert run.application.passwords == {"Shop-Admin": PASSWORD}

    run.settings["reset"] = 'echo "refused $DATABASE"; exit 3'
    assert "refused [masked]\n[exit code 3]" in failure(run.visit, "transient")
    run.settings["reset"] = "no-such-program"
    assert "not found" in failure(run.visit, "configuration")


def test_what_the_environment_lacks_is_named_before_anything_is_deployed(site):
    run = Visitor(site, actors=["admin"])
    assert "no password for admin" in failure(run.visit, "configuration")

    script = Script.model_construct(steps=[Step(do="run", command="greet")])
    run.scenarios = ("greeted",)
    run.run.scripts["greeted"] = SimpleNamespace(script=script)
    assert "The script for greeted has `run` steps" in failure(run.visit, "configuration")
    assert site.asked == []
