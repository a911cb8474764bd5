"""From request to merge through each kind of environment, in a real browser."""

from darkfactory.core.facts import AppDown
from tests.environments.site import PASSWORD
from tests.environments.visitor import environments
from tests.support.cast import call, script, submit, text_in
from tests.support.loopback import serving
from tests.support.meddling import shell, told
from tests.support.world import CHECKED, SERVED

NAMED = {"index.html": "<h1>Hello, Pat</h1>"}


def new_behaviour():
    scenario = {"key": "named", "criteria": ["AC-1"], "kind": "new"}
    words = {"given": "the start page", "when": "I visit", "then": "I am named"}
    return [call("submit_scenarios", scenarios=[scenario | words])]


def test_locally_the_browser_reaches_the_origins_that_the_operator_allows(world, cast):
    with serving(lambda _: (200, {"Content-Type": "text/javascript"}, "document.write('Hello, Pat')")) as cdn:
        cast.will("coder", submit({"index.html": f'<h1><script src="{cdn.url}/name.js"></script></h1>'}))
        cast.will("tester", script("Hello, Pat"))
        world.environments = environments(
            own={"kind": "local", "repositories": ["acme"], "origins": [cdn.url]}
        )
        world.host({"darkfactory.toml": SERVED}).start().until("merge")
    assert world.run.acceptance.played["greeted"].passed and len(cast.requests["coder"]) == 1


def test_a_review_app_that_the_change_broke_is_mended_accepted_and_removed(world, cast, site):
    only_deployed = f'{CHECKED}[uat]\nstart = "echo needs the cloud; exit 1"\nactors = ["admin"]\n'
    world.project.push(world.lead, "main", {"darkfactory.toml": only_deployed})
    own = {"branch": "review/{run}", "gitlab_environment": "{branch}", "url": site.url + "/{slug}"}
    world.environments = environments(review=site.settings(**own, passwords={"admin": PASSWORD}))
    cast.will("scenario_writer", new_behaviour())
    cast.will("coder", submit({"undeployable": ""}), [shell("rm undeployable"), *submit(NAMED)])
    cast.will("tester", script("Hello, Pat"))

    shown = world.start().until("merge").text
    assert "not tried on the base" in shown and "does not start" not in shown
    assert len(world.facts(AppDown)) == 1 and "cannot migrate as [masked]" in told(cast, "coder")
    assert PASSWORD not in text_in([*cast.requests.values()]) + str(world.run.events) + str(world.shown)
    assert world.project.branches()[f"review/{world.id}"] == site.commit == world.run.head

    world.merge_in_gitlab()
    assert list(world.project.branches()) == ["main"]


def test_on_aws_the_change_is_tested_there_and_the_base_in_the_sandbox(world, cast, site, ecs, tmp_path):
    world.project.push(world.lead, "main", {"darkfactory.toml": SERVED})
    site.rolled_out = ecs.rolls_out
    world.environments = environments(uat=site.settings(**ecs.settings, reset=f"touch {tmp_path}/reset"))
    cast.will("scenario_writer", new_behaviour())
    cast.will("coder", submit(NAMED))
    cast.will("tester", script("Hello, Pat"))

    assert "fails without the change" in world.start().until("merge").text
    assert site.asked == [world.run.head] and (tmp_path / "reset").exists()
    assert any("Chrome" in each.headers["User-Agent"] for each in site.server.requests)
    world.merge_in_gitlab()
    assert "uat" in world.project.branches()
