import pytest

from darkfactory.core.config import Config
from tests.support.cast import SPEC, submit
from tests.support.repos import commit, git, make_repo, write
from tests.support.world import FILES


@pytest.fixture
def repo(world):
    world.repo = make_repo(world.folder / "greeter", FILES)
    return world.repo


def requested(world, done):
    return world.home.ledger.snapshot(done.stdout.strip()).requested


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Greet", "--repo", "nowhere"], "nowhere. Give --repo the path or URL of a git repository."),
        (["Greet", "--repo", "../empty"], "empty has no commits yet. Make a first commit"),
        (["Greet", "--base", "mian"], "has no branch 'mian'. Choose one with --base: bad, main"),
        ([" \n"], "The request is empty. Say what you want"),
        (["Greet", "--base", "bad"], "darkfactory.toml, as committed in greeter, needs correcting: check:"),
        (["Greet", "--config", "README.md", "--spec", "gone.md"], "Cannot read 'gone.md': No such file"),
        (["Greet", "--config", "greeting.py"], "greeting.py is not valid TOML"),
        (["docs/request.rst"], "Cannot read 'docs/request.rst'"),
        (["../greeter"], '../greeter is a folder. Say what you want there: darkfactory run "…" --repo'),
        (["wide.txt"], "wide.txt is not UTF-8 text. Save it as UTF-8"),
        (["--spec", "huge.md"], "huge.md is too large: the limit is 300,000 characters"),
        (["-", "--spec", "-"], "Only one of the request, --spec and --config can come from standard input"),
    ],
)
def test_bad_input_gets_one_line_with_the_fix_and_costs_nothing(world, repo, darkfactory, arguments, message):
    git(world.folder, "init", "--quiet", "empty")
    git(repo, "switch", "--quiet", "--create", "bad")
    commit(repo, {"darkfactory.toml": 'check = ["true"]'})
    git(repo, "switch", "--quiet", "main")
    write(repo, {"wide.txt": "Greet".encode("utf-16"), "huge.md": "x" * 1_200_001})

    assert message in darkfactory.refuses("run", *arguments, cwd=repo)
    assert (world.home.ledger.rows(), world.server.requests) == ([], [])


def test_without_a_key_no_run_is_made(world, repo, darkfactory):
    del darkfactory.env["ANTHROPIC_API_KEY"]

    assert "Set ANTHROPIC_API_KEY" in darkfactory.refuses("run", "Greet", "--repo", repo)
    assert world.home.ledger.rows() == []


def test_with_no_server_a_run_is_queued_and_only_its_id_goes_to_the_output(world, repo, darkfactory):
    write(repo, {"darkfactory.toml": "checks = []", "web/index.html": ""})

    done = darkfactory("run", "Grüße $(whoami)", "--urgency", "-3", "--detach", cwd=repo / "web")

    asked = requested(world, done)
    assert (asked.request, asked.urgency, asked.sources[0].repo) == ("Grüße $(whoami)", -3, str(repo))
    assert "darkfactory.toml has changes that are not committed" in done.stderr
    assert "`darkfactory up`" in done.stderr


def test_a_request_is_a_file_or_the_input_and_a_spec_is_recognised_in_either(world, repo, darkfactory):
    saved = {"my request": "Grüße\r\nalle\r\n", "spec.md": SPEC, "own.toml": 'checks = ["true"]'}
    write(world.folder, {name: text.encode("utf-8-sig") for name, text in saved.items()})

    from_file = requested(world, darkfactory("run", "my request", "--repo", repo, "--config", "own.toml"))
    piped = requested(world, darkfactory("run", "-", "--repo", repo, typed=SPEC))
    named = requested(world, darkfactory("run", "--spec", "spec.md", "--repo", repo))

    assert (from_file.request, from_file.config.checks) == ("Grüße\nalle", ("true",))
    assert piped == named
    assert named.spec.title == "Greet by name"


def test_a_request_typed_in_another_encoding_is_refused(repo, darkfactory):
    assert "UTF-8" in darkfactory.refuses("run", "Grüße alle".encode("latin-1"), "--repo", repo)


def test_a_proposal_starts_as_a_run_of_its_own_without_its_parents_urgency(world, cast, darkfactory):
    cast.will("coder", submit({"a.py": ""}, proposals=[{"title": "Cache it", "reason": "It is slow."}]))
    world.start(urgency=9, config=Config(checks=("true",))).until("merge")
    assert len(world.home.ledger.rows()) == 1
    [proposal] = darkfactory.json("status", world.id)["proposals"]

    assert "There is no proposal" in darkfactory.refuses("run", "--proposal", f"{world.id}/2")
    child = darkfactory.json("run", "For a day", "--proposal", proposal["id"])

    asked = world.home.ledger.snapshot(child["id"]).requested
    assert (child["state"], asked.request) == ("queued", "Cache it\n\nIt is slow.\n\nFor a day")
    assert (asked.parent, asked.urgency, asked.sources[0].repo) == (world.id, 0, str(world.repo))
    assert asked.config.checks == ("true",)
