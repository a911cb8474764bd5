"""What a new user does first: install it, watch the demo, and start a run in a terminal."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.cast import QUESTION, call, role_of
from tests.support.factory import COMMAND
from tests.support.manual import commands_in
from tests.support.model_server import API_KEY
from tests.support.repos import git, write
from tests.support.terminal import in_a_terminal
from tests.support.waiting import alive, eventually, kill

CHECKOUT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(900)


def uv(*arguments):
    done = subprocess.run([sys.executable, "-m", "uv", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the checkout's files as they are now."""
    copy = tmp_path_factory.mktemp("source")
    for name in git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if os.path.lexists(CHECKOUT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name, follow_symlinks=False)
    git(copy, "init", "--quiet")
    git(copy, "add", ".")
    git(copy, "commit", "--quiet", "--message", "Everything")
    return copy


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It gets only the dependencies that the package declares."""
    uv("venv", "--python", sys.executable, folder := tmp_path_factory.mktemp("environment"))
    return folder


def install(package, source, environment):
    """Returns what it put there."""
    pinned = ("--constraint", source / "requirements.txt", "--reinstall-package", "prefect-darkfactory")
    uv("pip", "install", "--python", environment, *pinned, package)
    [folder] = environment.glob("lib/*/site-packages/darkfactory")
    files = [environment / "bin" / "darkfactory", *folder.rglob("*")]
    return {path: path.read_bytes() for path in files if path.is_file()}


def test_the_demo_passes_outside_the_checkout_from_a_wheel_which_a_git_install_equals(
    source, environment, tmp_path
):
    uv("build", "--python", sys.executable, "--out-dir", tmp_path, source)
    from_git = install(f"git+{source.as_uri()}", source, environment)
    assert install(next(tmp_path.glob("*.whl")), source, environment) == from_git
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env["DARKFACTORY_HOME"] = str(tmp_path / "home")

    demo = subprocess.run(
        [environment / "bin" / "darkfactory", "demo"],
        cwd=tmp_path,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )

    assert (demo.returncode, demo.stderr) == (0, ""), demo.stdout
    story = demo.stdout
    for line in (
        "The model is scripted",
        "The demo plays the person's part too",
        "Which books should the list open with?",
        "Approve the spec",
        "store is merged",
        "The security reviewer rejects button",
        "button is merged",
        "filter is merged",
        "unread failed",
        "Replay passed",
        "docs is merged",
        "Merged as",
        "The demo is done",
    ):
        assert line in story, demo.stdout
        story = story.partition(line)[2]
    assert not (tmp_path / "home").exists()


def test_a_demo_that_is_killed_leaves_no_process(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "demo", "--yes"], env=env, stdout=subprocess.PIPE, text=True) as demo:
        assert any("Reading the code" in line for line in demo.stdout)
        started = psutil.Process(demo.pid).children(recursive=True)
        kill([psutil.Process(demo.pid)])

    assert started
    eventually(lambda: not alive(started), lambda: alive(started))


def test_the_quick_start_as_it_is_written(unstarted):
    """The model's key is only in the block that `init` saves, before any `up` has run."""
    factory, job = unstarted, unstarted.job()
    job.cast.will("requirements", [call("emit_questions", questions=[QUESTION])], job.ready())
    scripted = factory.server.answer
    factory.server.answer = lambda request: ["Hi"] if role_of(request) == "probe" else scripted(request)
    del factory.env["ANTHROPIC_API_KEY"]
    instead = {"~/blog": job.repo, "Let readers comment on posts": job.request}
    init, check, run, *later = (
        [instead.get(word, word) for word in words] for words in commands_in(CHECKOUT / "docs/index.md")
    )

    with in_a_terminal(*init, env=factory.env) as terminal:
        terminal.shows("darkfactory.toml stays as it is")
        terminal.answers(("model block?", "y"), ("provider [anthropic]:", "openai"), ("provider [", ""))
        terminal.answers(("api_key (hidden):", API_KEY), (f"base_url [{factory.server.url}]:", ""))
        terminal.answers(("GitLab block?", "n"), ("environment block?", ""))
        terminal.ends()
        assert API_KEY not in terminal.screen and not factory.station.running()
    assert factory.cli(*check).returncode == 0
    with in_a_terminal(*run, env=factory.env) as terminal:
        terminal.shows(f"Sign in with the password {factory.station.password}")
        terminal.answers(("your own answer", "2"), ("Your decision", "approve"), ("Your decision", "approve"))
        terminal.shows("was merged")
        terminal.ends()

    job.id = job.ledger.rows()[0].id
    assert [answer.answer for answer in job.run.answers] == ["Hi"]
    assert factory.station.password not in factory.station.up_log.read_text()
    done = {words[0]: factory.cli(*(job.id if word == "RUN" else word for word in words)) for words in later}
    assert {name: each.returncode for name, each in done.items()} == dict.fromkeys(done, 0), done
    assert "From the blocks dark-factory-model/default at" in done["doctor"].stdout
    assert "claude-sonnet-5-6 answered" in done["doctor"].stdout


def test_blocks_that_are_saved_while_up_runs_hide_their_secrets_and_reach_a_run(factory):
    """On the factory that the quick start left running."""
    job, nowhere, secret = factory.job(), f"{factory.server.url}/nowhere", "correct-horse"
    registry = f"https://ci:{secret}@127.0.0.1:1/simple"
    tool = factory.folder / "toolchain/marker"
    write(factory.folder, {"toolchain/marker": "", "tried.toml": f'checks = ["test -e {tool}"]'})
    aws = [("repositories:", job.repo), ("url:", nowhere), ("branch [uat]:", ""), ("gitlab_environment", "-")]
    aws += [("role_arn:", "uat"), ("external_id:", ""), ("profile:", ""), ("region:", "eu-west-1")]
    aws += [("cluster:", "uat"), ("service:", "shop"), ("image_tag [", "")]
    aws += [("role_arn: String should", "arn:aws:iam::123456789012:role/uat")]
    aws += [("or Enter:", "admin"), ("Its password:", secret), ("or Enter:", "")]

    with (
        factory.block("gitlab", url=nowhere, token="old", merge_token="old"),
        factory.block("sandbox", registries=registry, toolchains=[str(tool.parent)]),
        factory.block("local-environment", repositories=[str(job.repo)]),
        factory.block("pipeline-environment", repositories=["acme"], url=nowhere, passwords={"a": secret}),
    ):
        with in_a_terminal("init", env=factory.env, cwd=factory.folder) as terminal:
            terminal.answers(("model block?", "y"), ("Replace all of it?", ""))
            terminal.answers(("GitLab block?", "y"), ("Replace all of it?", "y"), ("url:", nowhere))
            terminal.answers(
                ("token (", secret), ("read_token (", ""), ("merge_token (", ""), ("ca_file", "")
            )
            terminal.answers(("environment block?", "y"), ("Its name [uat]:", ""), *aws)
            terminal.ends()
            assert secret not in terminal.screen

        assert secret not in str(factory.api("/block_documents/filter", {}))
        saved = {
            each["block_type"]["slug"].removeprefix("dark-factory-"): each["data"]
            for each in factory.api("/block_documents/filter", {"include_secrets": True})
        }
        assert saved["model"]["api_key"] == API_KEY
        assert (saved["gitlab"]["token"], saved["gitlab"]["merge_token"]) == (secret, None)
        assert saved["aws-environment"]["passwords"] == {"admin": secret}
        assert saved["sandbox"]["registries"] == registry
        checked = factory.cli("check", "--repo", job.repo, "--config", "tried.toml")
        assert checked.returncode == 0, checked
        job.start().asking("failure")
    assert "aws/uat and local/default both list" in job.run.asking.text
