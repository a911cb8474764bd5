import shutil

import pytest

from darkfactory.core.errors import InputError
from tests.support.cast import call, last_heard, plan, ready, task, text_in
from tests.support.repos import commit, git, make_repo
from tests.support.world import FILES

BLOCKED = [call("submit_plan", tasks=[], blocked_reason="Stopping here.")]
LINK = {"repository": "accounts", "request": "Serve the visitor's name."}


@pytest.fixture
def repos(world):
    """Given with the most relevant last."""
    game = make_repo(world.folder / "game", {"README.md": "Tetris"})
    own = {"README.md": "Each person's name", "greeting.py": "pass\npass\n", "AGENTS.md": "Never log a name."}
    accounts = make_repo(world.folder / "accounts", own | {"darkfactory.toml": 'checks = ["true"]'})
    world.repo = make_repo(world.folder / "greeter", FILES | {"README.md": "Greet people by name"})
    return [game, accounts, world.repo]


def ready_in(name, **readiness):
    baseline = {"As-Is Baseline": f"- [partial] Fixed (`{name}/greeting.py:1-2`)."}
    return ready(baseline, **{"repository": name} | readiness)


def cloned(world):
    return sorted(path.name.partition("-")[0] for path in (world.home.path / "clones").glob("*.git"))


def test_they_are_ranked_and_one_is_cloned_and_introduced_only_when_it_is_read(world, cast, repos):
    read = [call("read_file", path="accounts/README.md")]
    cast.will("requirements", [call("read_file", path="README.md")], read, read, ready_in("greeter"))

    world.start(repos=repos)
    assert [source.name for source in world.run.requested.sources] == ["greeter", "accounts", "game"]
    assert cloned(world) == []
    world.until("spec")

    brief, unnamed, first, second = map(last_heard, cast.requests["requirements"])
    assert "greeter/greeting.py" in brief
    assert "Start the path with a repository's name" in unnamed
    assert ["Never log a name." in text for text in (brief, first, second)] == [False, True, False]
    assert cloned(world) == ["accounts", "greeter"]


def test_the_run_delivers_to_the_repository_that_the_spec_names(world, cast, repos):
    cast.will("requirements", ready_in("accounts", repository=""), ready_in("accounts"))
    cast.will("planner", plan(task("t1")))

    assert "for accounts on main" in world.start(repos=repos).until("spec").text
    assert "Name the `repository`" in last_heard(cast.requests["requirements"][1])
    world.finish()

    assert world.run.config.checks == ("true",)
    assert "(`greeting.py:1-2`)" in world.run.spec.markdown
    assert "--- greeting.py" in text_in(cast.requests["planner"][0])
    assert [git(repo, "log", "-1", "--format=%s") for repo in repos] == ["first", "Do t1", "first"]


def test_a_linked_run_starts_on_approval_and_waits_for_an_approval_of_its_own(world, cast, repos):
    wrong = [[LINK, LINK], [LINK | {"repository": "greeter"}], [LINK | {"repository": "nowhere"}]]
    long = call("emit_document_section", sections={"Scope": "wide " * 70_000})
    cast.will("requirements", *(ready_in("greeter", linked=linked) for linked in [*wrong, [LINK]]))
    cast.will("requirements", [long, call("emit_readiness")])
    cast.will("planner", BLOCKED)
    world.start(repos=repos, urgency=7).until("spec")
    world.decide("revise", "Say more")

    assert "accounts: Serve the visitor's name." in world.until("spec").text
    assert all("at most one entry" in last_heard(each) for each in cast.requests["requirements"][1:4])
    assert len(world.home.ledger.rows()) == 1
    newest = commit(repos[1], {"new.py": ""})
    world.until("plan")

    parent, world.id = world.id, world.run.linked["accounts"]
    world.until("spec")
    assert (world.run.source.commit, world.run.frozen) == (newest, False)
    assert (world.run.requested.parent, world.run.requested.urgency) == (parent, 7)
    brief = text_in(cast.requests["requirements"][-1])
    assert all(part in brief for part in (LINK["request"], "approved change to greeter", "Never log a name."))


def test_an_amendment_neither_moves_the_run_nor_pretends_to_change_a_linked_one(world, cast, repos):
    cast.will("requirements", ready_in("greeter", linked=[LINK]))
    cast.will("planner", BLOCKED)
    world.start(repos=repos).until("plan")
    changed = ready_in("greeter", linked=[LINK | {"request": "Serve a nickname."}])
    cast.will("requirements", ready_in("accounts"), changed, ready_in("greeter", linked=[LINK]))

    world.decide("amend", "Use nicknames")

    assert "linked runs" not in world.until("spec").text
    assert "Work has begun in greeter" in last_heard(cast.requests["requirements"][-2])
    assert f"accounts has its run {world.id}-2" in last_heard(cast.requests["requirements"][-1])


def test_a_linked_repository_that_has_gone_stops_only_its_own_run(world, cast, repos):
    cast.will("requirements", ready_in("greeter", linked=[LINK]))
    cast.will("planner", BLOCKED)
    world.start(repos=repos).until("spec")
    shutil.rmtree(repos[1])

    world.until("plan")

    world.id = world.run.linked["accounts"]
    assert "accounts" in world.until("failure").text


def test_unusable_repositories_are_left_out_by_name_unless_all_are(world, cast, repos):
    git(world.folder, "init", "--quiet", "empty")
    misconfigured = make_repo(world.folder / "greet-people", {"darkfactory.toml": "checks = 1"})
    bad = [world.folder / "empty", world.folder / "typo", misconfigured]

    text = world.start(repos=[*bad, world.repo]).until("spec").text

    assert text.count("A repository was left out") == 3
    with pytest.raises(InputError) as refusal:
        world.start(repos=bad)
    for cause in ("empty has no commits", "typo. Give --repo", "as committed in greet-people"):
        assert cause in text
        assert cause in str(refusal.value)


def test_namesakes_are_told_apart_and_a_repeat_counts_once(world, repos):
    twin = make_repo(world.folder / "fork" / "greeter", {"a": ""})

    sources = world.start(repos=[world.repo, twin, world.repo / "."]).run.requested.sources

    assert {source.name: source.repo for source in sources} == {
        "greeter": str(world.repo),
        "greeter~2": str(twin),
    }
