"""What repository code can see and change, and which toolchains it gets."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from darkfactory.adapters.sandbox import (
    WORKSPACE,
    Mounts,
    SandboxSettings,
    check_sandbox,
    toolchain_fingerprint,
)
from darkfactory.adapters.sandbox.refusals import cannot_start
from darkfactory.adapters.sandbox.runtime import PACKAGE, rules
from darkfactory.adapters.sandbox.toolchains import Toolchains
from darkfactory.core.errors import Failure
from tests.support.repos import git, make_repo, write
from tests.support.sandboxes import KINDS, WALLS, as_on_macos, linux_only, output_of, sandbox_in
from tests.support.waiting import eventually


def install(path, script):
    write(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)


def put_on_path(monkeypatch, *folders):
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))


@pytest.fixture(params=WALLS)
def walls(request):
    return request.param


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The home folder of whoever runs the factory."""
    home = tmp_path / "pat"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.mark.parametrize("kind", KINDS)
def test_the_factorys_environment_stays_outside(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("GITLAB_TOKEN", "dummy-token")
    put_on_path(monkeypatch, Path(sys.prefix, "bin"))
    with sandbox_in(tmp_path, kind=kind, env={"DATABASE_URL": "sqlite://"}) as sandbox:
        variables = dict(line.split("=", 1) for line in output_of(sandbox, "env").splitlines())
        if kind != "none":
            assert "dummy-token" not in sandbox.run("cat /proc/[0-9]*/environ", timeout=20).output
    assert "dummy-token" not in str(variables)
    assert (variables["DATABASE_URL"], variables["CI"], variables["GIT_PAGER"]) == ("sqlite://", "1", "cat")
    assert not any(Path(entry, "../pyvenv.cfg").exists() for entry in variables["PATH"].split(":"))


def test_only_the_three_folders_can_be_changed_and_no_private_file_read(tmp_path, user, walls):
    write(tmp_path, {"ledger.db": "private", "objects/pack": "shared", "pat/.netrc": "private"})
    with sandbox_in(tmp_path, kind=walls, read_only=(tmp_path / "objects",), private=(tmp_path,)) as sandbox:
        where = output_of(sandbox, "pwd; touch a ~/b $TMPDIR/c; mkdir .vscode; touch .gitmodules .vscode/d")
        assert where == (WORKSPACE if walls == "bubblewrap" else str(tmp_path / "tree"))
        assert output_of(sandbox, f"cat {tmp_path}/objects/pack") == "shared"
        for place in ("/", "/usr", "/etc/hosts", tmp_path / "objects"):
            output_of(sandbox, f"test -e {place} && ! test -w {place}")
        for place in (tmp_path / "ledger.db", user / ".netrc", "/etc/shadow", "/run/*", __file__):
            output_of(sandbox, f"! ls -d {place}")
        sandbox.run(f"touch {tmp_path}/stray {user}/stray", timeout=20)
    assert all((tmp_path / name).exists() for name in ("tree/a", "home/b", "tmp/c"))
    assert not any((folder / "stray").exists() for folder in (tmp_path, user))


@linux_only
def test_commands_have_no_privileges(tmp_path, walls):
    with sandbox_in(tmp_path, kind=walls) as sandbox:
        assert output_of(sandbox, "getent ahosts localhost | grep -c ^127.0.0.1") != "0"
        assert output_of(sandbox, "grep CapEff /proc/self/status").endswith("0" * 16)
        assert output_of(sandbox, "ls /proc/self/fd").split() == ["0", "1", "2", "3"]
        output_of(sandbox, "! readlink /proc/$PPID/fd/0 && ! test -w /proc/sys/kernel/hostname")


@linux_only
def test_in_bubblewrap_commands_run_as_a_named_user_who_is_not_root(tmp_path):
    with sandbox_in(tmp_path) as sandbox:
        assert output_of(sandbox, "id -un") == "sandbox"
        output_of(sandbox, "! cat /proc/1/environ && ! test -w /dev")


@pytest.mark.skipif(not Path("/etc/chromium.d").is_dir(), reason="Only Debian's launcher reads that folder.")
def test_a_repositorys_checks_can_start_the_systems_chromium(tmp_path):
    with sandbox_in(tmp_path) as sandbox:
        assert "Chromium" in output_of(sandbox, "chromium --version")


@linux_only
def test_a_stray_kill_spares_the_supervisor(tmp_path, walls):
    with sandbox_in(tmp_path, kind=walls) as sandbox:
        service = sandbox.start("echo $PPID; sleep 600")
        eventually(service.output)
        keeper = int(service.output())
        assert output_of(sandbox, f"kill {keeper} 1; kill -INT 1; cat /proc/{keeper}/comm") == "supervisor"
        assert output_of(sandbox, "echo alive") == "alive"
        assert service.exit_code is None


@pytest.fixture
def checkout(tmp_path):
    """A tree whose git folder lies elsewhere and borrows a clone's objects."""
    clone = make_repo(tmp_path / "clone", {"app.py": "one\n"})
    git(tmp_path, "clone", "--quiet", "--shared", "--separate-git-dir=git", clone, "tree")
    (tmp_path / "tree/.git").unlink()
    return {"git_dir": tmp_path / "git", "read_only": (clone / ".git/objects",)}


@pytest.mark.parametrize("kind", KINDS)
def test_git_shows_the_work_so_far(tmp_path, checkout, kind):
    with sandbox_in(tmp_path, kind=kind, **checkout) as sandbox:
        shown = output_of(sandbox, "echo two >>app.py; git log --format=%s; git status --short; git diff")
    assert shown.startswith("first\n M app.py\n")
    assert shown.endswith("+two")
    assert not (tmp_path / "tree/.git").is_file()


def test_git_cannot_be_changed(tmp_path, checkout, walls):
    with sandbox_in(tmp_path, kind=walls, **checkout) as sandbox:
        for command in ("git branch other", "git config a.b c", "touch .git/hooks/pre-commit", "mv .git x"):
            assert not sandbox.run(command, timeout=20).ok


def test_toolchains_in_the_users_home_work_without_the_credentials_beside_them(
    tmp_path, user, monkeypatch, walls
):
    node = ".nvm/versions/node/v22"
    uv_python = user / ".local/share/uv/python/cpython-3.99/bin/python3.99"
    install(user / ".pyenv/shims/python", 'exec "$PYENV_ROOT/versions/3/bin/python"')
    install(user / ".pyenv/versions/3/bin/python", "echo pyenv")
    install(user / node / "bin/npx", "echo nvm")
    install(user / ".cargo/bin/rustup", 'cat "$RUSTUP_HOME/settings.toml"')
    install(user / ".local/bin/uv", "echo uv")
    install(uv_python, "echo uv-python")
    (user / ".local/bin/python3.99").symlink_to(uv_python)
    write(user, {".rustup/settings.toml": "rustup\n"})
    private = [".cargo/credentials.toml", ".local/bin/deploy", ".local/share/uv/credentials/all", ".netrc"]
    private += [".pyenv/versions/3/pip.conf", ".nvm/versions/node/v20/etc/npmrc"]
    write(user, dict.fromkeys([*private, f"{node}/etc/npmrc", "bin/backup"], "dummy-secret"))
    folders = (".pyenv/shims", f"{node}/bin", ".cargo/bin", ".local/bin", "bin")
    put_on_path(monkeypatch, *(user / folder for folder in folders))

    with sandbox_in(tmp_path, kind=walls) as sandbox:
        answers = output_of(sandbox, "python; npx; rustup; uv; python3.99").split()
        assert answers == ["pyenv", "nvm", "rustup", "uv", "uv-python"]
        assert sandbox.run(f"grep -rs dummy-secret {user}", timeout=20).output == ""
        assert not sandbox.run(f"touch {user}/.pyenv/shims/planted", timeout=20).ok


def test_the_operator_can_add_a_toolchain(tmp_path, user, walls):
    install(user / "zig/bin/zig", "echo 0.14")
    with sandbox_in(tmp_path, kind=walls, toolchains=("~/zig",)) as sandbox:
        assert output_of(sandbox, "zig") == "0.14"


@pytest.mark.parametrize(
    ("name", "problem"), [("~/absent", "full path"), ("tests", "full path"), ("~", "home"), ("/", "home")]
)
def test_an_unusable_toolchain_is_refused(user, name, problem):
    with pytest.raises(Failure, match=problem):
        check_sandbox(SandboxSettings(toolchains=(name,)))


def test_a_toolchain_that_holds_the_factorys_data_is_refused(tmp_path, walls):
    (tmp_path / "opt/data").mkdir(parents=True)
    (tmp_path / "link").symlink_to("opt")
    opened = sandbox_in(
        tmp_path, kind=walls, toolchains=(str(tmp_path / "link"),), private=(tmp_path / "opt/data",)
    )
    with pytest.raises(Failure, match="Move DARKFACTORY_HOME"), opened:
        pass


def test_the_fingerprint_follows_the_selected_version_and_not_a_rehash(user, monkeypatch):
    install(user / ".pyenv/shims/python", "true")
    write(user, {".pyenv/version": "3.9"})
    put_on_path(monkeypatch, user / ".pyenv/shims")
    before = toolchain_fingerprint(SandboxSettings())
    write(user, {".pyenv/shims/.lock": ""})
    assert toolchain_fingerprint(SandboxSettings()) == before
    write(user, {".pyenv/version": "3.13"})
    assert toolchain_fingerprint(SandboxSettings()) != before


@linux_only
def test_without_bubblewrap_only_an_explicit_none_passes_the_check(tmp_path, monkeypatch):
    check_sandbox(SandboxSettings())
    monkeypatch.setenv("PATH", str(tmp_path))
    check_sandbox(SandboxSettings(kind="none"))
    with pytest.raises(Failure, match="apt install bubblewrap") as raised:
        check_sandbox(SandboxSettings())
    assert raised.value.cause == "configuration"


@linux_only
def test_where_namespaces_are_refused_the_fix_is_named(walls):
    """The kernel's own refusal, in a namespace that may have no others within it."""
    program = (
        "import sys; from darkfactory.adapters.sandbox import *\n"
        "check_sandbox(SandboxSettings(kind=sys.argv[1]))"
    )
    restricted = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
    said = subprocess.run([*restricted, sys.executable, "-c", program, walls], capture_output=True, text=True)
    message = said.stderr.rpartition("Failure: ")[2]
    assert message.startswith("The sandbox could not start: bwrap: Creating new namespace failed"), (
        said.stderr
    )
    assert "It needs unprivileged user namespaces" in message
    assert "--security-opt seccomp=unconfined" in message


@linux_only
@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", 1, "bwrap flags=(unconfined) { userns, }"),
        ("kernel/unprivileged_userns_clone", 0, "sysctl kernel.unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", 0, "sysctl user.max_user_namespaces="),
    ],
)
def test_the_kernel_setting_that_forbids_namespaces_picks_the_fix(tmp_path, setting, value, fix):
    refusal = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"
    write(tmp_path, {setting: f"{value}\n"})
    assert fix in str(cannot_start(refusal, tmp_path))
    assert fix not in str(cannot_start("bwrap: Can't find source path", tmp_path))
    write(tmp_path, {setting: f"{1 - value}\n"})
    assert fix not in str(cannot_start(refusal, tmp_path))


def test_macos_gets_sandbox_runtime_with_the_home_and_the_factorys_data_denied(tmp_path, user):
    data = tmp_path / "data"
    folders = [data / name for name in ("home", "tmp", "tree")]
    mounts = Mounts(folders[2], *folders[:2], private=(data,))
    with as_on_macos():
        settings, made = SandboxSettings(), rules(mounts, Toolchains(), [])
        assert (settings.walls, settings.shares_loopback) == ("sandbox-runtime", True)
        with pytest.raises(Failure, match="only for Linux"):
            check_sandbox(SandboxSettings(kind="bubblewrap"))
    own, files = list(map(str, folders)), made["filesystem"]
    assert {str(user), str(data), "/Users", "/private/var/folders"} <= set(files["denyRead"])
    assert files["allowRead"] == files["allowWrite"] == made["network"]["allowUnixSockets"] == own
    assert made["network"]["allowedDomains"] == []


def test_sandbox_runtime_refuses_a_path_that_it_would_take_for_a_pattern(tmp_path):
    (tmp_path / "[a]").mkdir()
    with pytest.raises(Failure, match="for a pattern"), sandbox_in(tmp_path / "[a]", kind="sandbox-runtime"):
        pass


def test_set_up_installs_the_version_that_a_refusal_names():
    assert PACKAGE in (Path(__file__).parents[2] / "scripts/setup.sh").read_text()


def test_the_settings_load_no_network_library():
    program = "import sys, darkfactory.adapters.sandbox.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"psutil", "ssl", "http.client", "cryptography"}.isdisjoint(loaded)
