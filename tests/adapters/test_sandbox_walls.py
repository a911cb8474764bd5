"""What repository code can see and change, and which toolchains it gets."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from darkfactory.adapters.sandbox import WORKSPACE, SandboxSettings, check_sandbox, toolchain_fingerprint
from darkfactory.core.errors import Failure
from tests.support.repos import git, make_repo, write
from tests.support.sandboxes import eventually, output_of, sandbox_in


def install(path, script):
    write(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)


def put_on_path(monkeypatch, *folders):
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The home folder of whoever runs the factory."""
    home = tmp_path / "pat"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("PYENV_ROOT", "NVM_DIR", "RUSTUP_HOME", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.mark.parametrize("kind", ["bubblewrap", "none"])
def test_the_factorys_environment_stays_outside(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("GITLAB_TOKEN", "dummy-token")
    put_on_path(monkeypatch, Path(sys.prefix, "bin"))
    with sandbox_in(tmp_path, kind=kind, env={"DATABASE_URL": "sqlite://"}) as sandbox:
        variables = dict(line.split("=", 1) for line in output_of(sandbox, "env").splitlines())
    assert "dummy-token" not in str(variables)
    assert (variables["DATABASE_URL"], variables["CI"], variables["GIT_PAGER"]) == ("sqlite://", "1", "cat")
    assert not any(Path(entry, "../pyvenv.cfg").exists() for entry in variables["PATH"].split(":"))


def test_only_the_three_folders_are_writable(tmp_path):
    write(tmp_path, {"ledger.db": "private", "objects/pack": "shared"})
    with sandbox_in(tmp_path, read_only=(tmp_path / "objects",)) as sandbox:
        assert output_of(sandbox, "pwd; touch a ~/b /tmp/c") == WORKSPACE
        assert output_of(sandbox, f"cat {tmp_path}/objects/pack") == "shared"
        for place in ("/", "/usr", "/etc/hosts", "/dev", "/proc/sys/kernel/hostname", tmp_path / "objects"):
            output_of(sandbox, f"test -e {place} && ! test -w {place}")
        for place in (tmp_path / "ledger.db", "/etc/shadow", "/run", __file__):
            output_of(sandbox, f"! test -e {place}")
    assert all((tmp_path / name).exists() for name in ("tree/a", "home/b", "tmp/c"))


def test_commands_run_as_a_named_user_with_no_privileges(tmp_path):
    with sandbox_in(tmp_path) as sandbox:
        assert output_of(sandbox, "id -un") == "sandbox"
        assert output_of(sandbox, "getent ahosts localhost").startswith("127.0.0.1")
        assert output_of(sandbox, "grep CapEff /proc/self/status").endswith("0" * 16)
        assert output_of(sandbox, "ls /proc/self/fd").split() == ["0", "1", "2", "3"]
        output_of(sandbox, "! cat /proc/1/environ && ! readlink /proc/$PPID/fd/0")


def test_a_stray_kill_spares_the_supervisor(tmp_path):
    with sandbox_in(tmp_path) as sandbox:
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


@pytest.mark.parametrize("kind", ["bubblewrap", "none"])
def test_git_shows_the_work_so_far(tmp_path, checkout, kind):
    with sandbox_in(tmp_path, kind=kind, **checkout) as sandbox:
        shown = output_of(sandbox, "echo two >>app.py; git log --format=%s; git status --short; git diff")
    assert shown.startswith("first\n M app.py\n")
    assert shown.endswith("+two")
    assert not (tmp_path / "tree/.git").is_file()


def test_git_cannot_be_changed(tmp_path, checkout):
    with sandbox_in(tmp_path, **checkout) as sandbox:
        for command in ("git branch other", "git config a.b c", "touch .git/hooks/pre-commit", "mv .git x"):
            assert not sandbox.run(command, timeout=20).ok


def test_toolchains_in_the_users_home_work_without_the_credentials_beside_them(tmp_path, user, monkeypatch):
    node = ".nvm/versions/node/v22"
    uv_python = user / ".local/share/uv/python/cpython-3.99/bin/python3.99"
    install(user / ".pyenv/shims/python", 'exec "$PYENV_ROOT/versions/3/bin/python"')
    install(user / ".pyenv/versions/3/bin/python", "echo pyenv")
    install(user / node / "bin/node", "echo nvm")
    install(user / ".cargo/bin/rustup", 'cat "$RUSTUP_HOME/settings.toml"')
    install(user / ".local/bin/uv", "echo uv")
    install(uv_python, "echo uv-python")
    (user / ".local/bin/python3.99").symlink_to(uv_python)
    write(user, {".rustup/settings.toml": "rustup\n"})
    private = [".cargo/credentials.toml", ".local/bin/deploy", ".local/share/uv/credentials/all", ".netrc"]
    write(user, dict.fromkeys([*private, f"{node}/etc/npmrc", "bin/backup"], "dummy-secret"))
    folders = (".pyenv/shims", f"{node}/bin", ".cargo/bin", ".local/bin", "bin")
    put_on_path(monkeypatch, *(user / folder for folder in folders))

    with sandbox_in(tmp_path) as sandbox:
        answers = output_of(sandbox, "python; node; rustup; uv; python3.99").split()
        assert answers == ["pyenv", "nvm", "rustup", "uv", "uv-python"]
        assert sandbox.run(f"grep -r dummy-secret {user}", timeout=20).output == ""
        assert not sandbox.run(f"touch {user}/.pyenv/shims/planted", timeout=20).ok


def test_the_operator_can_add_a_toolchain(tmp_path, user):
    install(user / "zig/bin/zig", "echo 0.14")
    with sandbox_in(tmp_path, toolchains=("~/zig",)) as sandbox:
        assert output_of(sandbox, "zig") == "0.14"


@pytest.mark.parametrize(
    ("name", "problem"), [("~/absent", "full path"), ("tests", "full path"), ("~", "home"), ("/", "home")]
)
def test_an_unusable_toolchain_is_refused(user, name, problem):
    with pytest.raises(Failure, match=problem):
        check_sandbox(SandboxSettings(toolchains=(name,)))


def test_the_fingerprint_follows_the_selected_version_and_not_a_rehash(user, monkeypatch):
    install(user / ".pyenv/shims/python", "true")
    write(user, {".pyenv/version": "3.9"})
    put_on_path(monkeypatch, user / ".pyenv/shims")
    before = toolchain_fingerprint(SandboxSettings())
    write(user, {".pyenv/shims/.lock": ""})
    assert toolchain_fingerprint(SandboxSettings()) == before
    write(user, {".pyenv/version": "3.13"})
    assert toolchain_fingerprint(SandboxSettings()) != before


def test_without_bubblewrap_only_an_explicit_none_passes_the_check(tmp_path, monkeypatch):
    check_sandbox(SandboxSettings())
    monkeypatch.setenv("PATH", str(tmp_path))
    check_sandbox(SandboxSettings(kind="none"))
    with pytest.raises(Failure, match="apt install bubblewrap") as raised:
        check_sandbox(SandboxSettings())
    assert raised.value.cause == "configuration"


def test_a_kernel_that_refuses_namespaces_is_explained(tmp_path, monkeypatch):
    install(tmp_path / "bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    put_on_path(monkeypatch, tmp_path)
    with pytest.raises(Failure, match=r"(?s)uid map: Permission denied.*AppArmor"):
        check_sandbox(SandboxSettings())


def test_the_settings_load_no_network_library():
    program = "import sys, darkfactory.adapters.sandbox.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"psutil", "ssl", "http.client"}.isdisjoint(loaded)
