"""`init` and `check`, as a person uses them on a working copy."""

import pytest

from darkfactory.core.checks import Check
from darkfactory.core.remedies import remedy
from tests.support.repos import contents, git, make_repo, write

SITE = """
setup = ["mkdir deps"]
build = ["mkdir dist && cp *.html dist"]
checks = ["test -e untracked -a ! -e deleted -a ! -e .env"]
[uat]
seed = "touch dist/seeded"
start = "python3 -m http.server -b 127.0.0.1 -d dist $PORT"
health = "/seeded"
"""


def test_init_writes_once(darkfactory, tmp_path):
    repo = make_repo(tmp_path / "tool", {"go.mod": "", "src/main.go": ""})
    darkfactory("init", cwd=repo / "src")
    written = (repo / "darkfactory.toml").read_text()
    assert 'checks = ["go test ./..."]' in written and "# Each must exit 0." in written

    write(repo, {"darkfactory.toml": "# mine"})
    assert "exists already" in darkfactory.refuses("init", "--repo", repo)
    assert (repo / "darkfactory.toml").read_text() == "# mine"


def test_check_tries_the_uncommitted_files_and_changes_nothing(darkfactory, world, tmp_path):
    repo = make_repo(tmp_path / "site", {"index.html": "", "deleted": "", ".gitignore": ".env\n"})
    assert "`darkfactory init` writes one" in darkfactory.refuses("check", cwd=repo)
    write(repo, {"darkfactory.toml": SITE, "index.html": "Hi", "untracked": "", "deleted": None, ".env": ""})
    git(repo, "config", "core.splitIndex", "true")
    before = contents(repo)
    result = darkfactory.json("check", cwd=repo)

    phases = ["setup", "build", "check", "seed", "start", "page"]
    assert result["ok"] and [step["phase"] for step in result["steps"]] == phases
    assert contents(repo) == before and not world.server.requests
    assert not list(world.home.setups.glob("check-*"))

    git(repo, "checkout", "index.html")
    again = darkfactory("check", cwd=repo, code=1).stdout
    assert "FAILED page" in again and "blank" in again and "Setup did not run again" in again


def test_check_says_what_failed_and_how_to_fix_it_even_before_a_first_commit(darkfactory, tmp_path):
    git(tmp_path, "init", "--quiet", "new")
    config = """checks = ["no-such-linter", "true"]
        [uat]\nstart = "sleep 600"\n[uat.processes.worker]\nstart = "echo $NAME gave up; exit 3"
        [env]\nNAME = "It"\n"""
    darkfactory.env["DARKFACTORY_POLICY__STARTUP_SECONDS"] = "600"
    shown = darkfactory("check", "--repo", "new", "--config", "-", typed=config, code=1).stdout

    assert "Fix: The sandbox has no no-such-linter." in shown and "ok     check   true" in shown
    assert "FAILED start   echo $NAME gave up" in shown and "It gave up\n    [exit code 3]" in shown


@pytest.mark.parametrize(
    ("phase", "output", "code", "advice"),
    [
        ("service", "bash: line 1: initdb: command not found", 127, "apt install postgresql"),
        ("service", "bash: line 1: exec: redis-server: not found", 127, "apt install redis-server"),
        ("check", "bash: line 1: .venv/bin/tox: No such file or directory", 127, "There is no .venv/bin/tox"),
        ("check", "[killed after 5 s: it passed its timeout limit]", None, "ran out of time"),
        ("seed", "KeyError: 'SECRET_KEY'", 1, "Add it to [env]"),
        ("build", "getaddrinfo EAI_AGAIN fonts.example", 1, "Only `setup` has a network"),
        ("start", "[not ready after 90 s] [/ answers 401]", None, "Set `health`"),
    ],
)
def test_the_fix_fits_the_failure(phase, output, code, advice):
    assert advice in remedy(phase, Check(command="c", verdict="failed", output=output, exit_code=code))
