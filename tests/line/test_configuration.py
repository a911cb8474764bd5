from darkfactory.core.config import Config
from darkfactory.core.facts import Baselined
from darkfactory.core.rules.refine import CONFIG_REPAIRS
from tests.support.cast import SPEC, last_heard, ready, text_in
from tests.support.repos import commit, make_repo, write
from tests.support.world import FILES

BARE = {"darkfactory.toml": None}
GOOD, BAD = {"checks": ["sh check.sh"]}, {"checks": ["sh chek.sh"]}


def test_the_agent_proposes_a_configuration_that_the_approver_sees_and_a_revision_keeps(world, cast):
    cast.will("requirements", ready(config=GOOD))
    world.start(BARE).until("spec")
    world.decide("revise", "Again")

    text = world.until("spec").text

    assert "propose one" in text_in(cast.requests["requirements"][0]["messages"])
    assert "Proposed by the requirements agent" in text
    assert 'checks = ["sh check.sh"]' in text
    assert len(world.facts(Baselined)) == 1


def test_the_agent_cannot_replace_the_repositorys_or_the_persons_configuration(world, cast):
    cast.will("requirements", *[ready(config={"checks": ["true"]})] * 2)

    world.start().until("spec")
    assert (world.run.config.checks, world.run.draft.config_origin) == (("sh check.sh",), "repository")

    commit(world.repo, {"darkfactory.toml": "not toml"})
    world.start(config=Config(checks=("test -e README.md",))).until("spec")
    assert (world.run.config.checks, world.run.draft.config_origin) == (("test -e README.md",), "option")


def test_a_failing_proposal_is_repaired_first_and_the_approver_learns_what_was_taken_out(world, cast):
    cast.will("requirements", ready(config=BAD), ready(config=GOOD))

    text = world.start(BARE).until("spec").text

    assert "$ sh chek.sh" in last_heard(cast.requests["requirements"][1])
    assert world.run.askings == 1
    assert "failed on the base commit, and the agent took it out: sh chek.sh" in text


def test_repairs_end_with_a_person(world, cast):
    cast.will("requirements", *(ready(config={"checks": [f"exit {n}"]}) for n in range(1, 10)))

    world.start(BARE).until("baseline")

    assert len(cast.requests["requirements"]) == 1 + CONFIG_REPAIRS


def test_an_agent_that_stands_by_its_check_hands_over_and_a_committed_file_then_wins(world, cast):
    cast.will("requirements", ready(config=GOOD), ready(config=GOOD))
    assert "it is broken" in world.start(BARE | {"broken": ""}).until("baseline").text

    commit(world.repo, {"broken": None, "darkfactory.toml": 'checks = ["sh check.sh", "true"]\n'})
    world.decide("retry")

    assert "From darkfactory.toml." in world.until("spec").text
    assert (world.run.config.checks, len(cast.requests["requirements"])) == (("sh check.sh", "true"), 2)


def test_unusual_setup_runs_only_once_a_person_has_allowed_each_line(world, cast):
    first = GOOD | {"setup": ["touch made"]}
    second = first | {"env": {"PIP_NO_INDEX": "1"}}
    cast.will("requirements", ready(config=first), ready(config=second))

    assert "touch made" in world.start(BARE).until("setup").text
    assert (world.status.waiting_for, world.facts(Baselined)) == ("authority", [])
    world.decide("approve")
    world.until("spec")

    world.decide("revise", "Work offline")
    asking = world.settle().asking
    assert (asking.topic, "PIP_NO_INDEX=1" in asking.text, "touch made" in asking.text) == (
        "setup",
        True,
        False,
    )
    world.decide("approve")
    world.until("spec")
    assert len(world.facts(Baselined)) == 2


def test_the_repositorys_own_setup_needs_no_authority(world):
    world.start({"darkfactory.toml": 'setup = ["touch made"]\nchecks = ["test -e made"]\n'}).until("spec")

    assert world.run.askings == 1


def test_an_own_spec_needs_no_model_even_without_a_configuration_and_says_what_goes_unchecked(world):
    text = world.start(BARE, request="", spec=SPEC).until("spec").text

    assert world.server.requests == []
    assert "Guessed from the repository's files" in text
    assert "No checks are configured" in text


def test_the_approver_is_told_of_a_configuration_that_is_not_committed(world):
    world.repo = make_repo(world.folder / "greeter", {"greeting.py": FILES["greeting.py"]})
    write(world.repo, {"darkfactory.toml": 'checks = ["true"]\n'})
    assert "darkfactory.toml is not committed on main" in world.start().until("spec").text

    commit(world.repo, {"darkfactory.toml": 'checks = ["true"]\n'})
    write(world.repo, {"darkfactory.toml": 'checks = ["true"]\r\n'})
    assert world.start().run.requested.notices == ()

    write(world.repo, {"darkfactory.toml": 'checks = ["false"]\n'})
    [notice] = world.start().run.requested.notices
    assert "has changes that are not committed" in notice
    assert "--config" in notice
