"""Setup through a whole run. The installs are real, from this machine's configured package indexes."""

import json
import shutil

import pytest

from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.core.errors import InputError
from tests.support.cast import call, plan, submit, task
from tests.support.meddling import begin, content, faults, files_in, shell, told
from tests.support.repos import commit, git, make_repo
from tests.support.world import FILES

STAMPED = {
    "darkfactory.toml": 'setup = ["sh setup.sh"]\nchecks = ["test -e deps/stamp -a ! -e deps/tampered"]',
    "setup.sh": "mkdir deps; touch deps/stamp\n",
}


def test_a_coder_adds_a_pip_dependency(world, cast):
    setup = ["test -e .venv || python3 -m venv .venv", ".venv/bin/pip install -r requirements.txt"]
    check = ".venv/bin/python -m app"
    config = f'setup = {json.dumps(setup)}\nchecks = ["{check}"]'
    *writes, hand_in = submit({"requirements.txt": "six\nidna\n", "app.py": "import idna, six\n"})
    cast.will("coder", [*writes, call("run_setup"), shell(check)], [hand_in])
    files = {"darkfactory.toml": config, "requirements.txt": "six\n", "app.py": "import six\n"}
    begin(world, files).until("merge")

    assert "Setup succeeded." in told(cast, "coder") and "[exit code" not in told(cast, "coder")
    assert faults(world) == [[]] and world.run.base_checks.hosts
    assert files_in(world) == {*FILES, *files}


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_a_coder_adds_an_npm_dependency(world, cast):
    config = 'setup = ["npm install --no-audit --no-package-lock"]\nchecks = ["node --require ./app.js -e 0"]'
    manifest = json.dumps({"name": "greeter", "dependencies": {"is-number": "7"}})
    add = call("run_setup", first="npm install --no-audit --no-package-lock ms@2")
    cast.will("coder", [add, *submit({"app.js": "require('is-number'); require('ms')\n"})])
    files = {"darkfactory.toml": config, "package.json": manifest, "app.js": "require('is-number')\n"}
    begin(world, files).until("merge")

    assert faults(world) == [[]]
    assert set(json.loads(content(world, "package.json"))["dependencies"]) == {"is-number", "ms"}
    assert files_in(world) == {*FILES, *files}


def test_a_host_that_the_base_commit_never_used_is_refused_and_the_coder_can_recover(world, cast):
    # A name that is not on the list is refused before it is looked up.
    download = "python3 -c \"import urllib.request as r; r.urlopen('http://packages.invalid/')\"\n"
    *writes, hand_in = submit({"setup.sh": download})
    cast.will("coder", [*writes, call("run_setup")], [hand_in], [shell("ls deps")])
    cast.will("coder", submit({"setup.sh": STAMPED["setup.sh"], "a.py": ""}))
    begin(world, STAMPED).until("merge")

    assert "not allowed to reach packages.invalid" in told(cast, "coder", 1)
    assert "not allowed to reach packages.invalid" in told(cast, "coder", 2)
    assert "stamp" in told(cast, "coder", 3)
    assert faults(world) == [["This command failed: sh setup.sh"], []]


def test_setup_runs_once_and_what_an_agent_does_to_its_copy_goes_no_further(world, cast):
    cast.will("planner", plan(task("t1"), task("t2")))
    cast.will("coder", [shell("touch deps/tampered"), *submit({"a.py": ""})])
    begin(world, STAMPED).until("merge")
    [stamp] = world.home.setups.glob("*/tree/deps/stamp")
    made = stamp.stat().st_mtime_ns
    begin(world).until("spec")

    assert [path.stat().st_mtime_ns for path in world.home.setups.glob("*/tree/deps/*")] == [made]
    assert not world.run.base_checks.faults


def test_without_a_sandbox_a_broken_setup_can_be_mended_too(world, cast):
    world.sandbox = SandboxSettings(kind="none")
    cast.will("coder", submit({"setup.sh": "exit 3\n"}), [shell("ls deps; cat setup.sh")])
    cast.will("coder", submit({"setup.sh": STAMPED["setup.sh"], "a.py": ""}))
    begin(world, STAMPED).finish()

    assert "stamp\nexit 3" in told(cast, "coder")
    assert git(world.repo, "diff", "--name-only", "HEAD~") == "a.py"


def test_lfs_is_refused_before_any_spending(world):
    with pytest.raises(InputError, match="Git LFS"):
        world.start({".gitattributes": "*.psd filter=lfs\n"})
    assert not world.server.requests and not world.home.ledger.untidied()


def test_a_submodule_is_refused_before_any_spending(world, tmp_path):
    world.repo = make_repo(tmp_path / "greeter", FILES)
    git(world.repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    commit(world.repo, {"README.md": "# Greeter, with a submodule\n"})

    with pytest.raises(InputError, match="submodule at vendor"):
        world.start()
    assert not world.server.requests and not world.home.ledger.untidied()
