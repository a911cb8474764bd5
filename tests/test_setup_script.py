"""What scripts/setup.sh asks of a bare machine, whose package managers only take notes."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts/setup.sh"
DEBIAN = ["python3-venv", "bubblewrap", "socat", "npm", "chromium", "postgresql", "redis-server"]


def bare_machine(folder, system, user, programs):
    """Returns how the script ended, and the commands that installed system packages."""
    note = f'echo "${{0##*/}} $*" >>{folder}/notes'
    bodies = {
        "id": f"echo {user}",
        "uname": f"echo {system}",
        "ls": "exit 2",
        "python3": 'test "$2" != "import ensurepip"',
        "sudo": f'printf "sudo " >>{folder}/notes; exec "$@"',
        "apt-get": f'{note}; test "$1" != update || exit 100',
    }
    bodies = {name: bodies.get(name, note) for name in ("id", "uname", "ls", "python3", *programs)}
    provides_npm = f'\ncase "$*" in *npm|*node) cp {folder}/.venv/bin/pip {folder}/bin/npm;; esac'
    scripts = {f"bin/{name}": body + provides_npm * (note in body) for name, body in bodies.items()}
    scripts |= {f".venv/bin/{name}": "" for name in ("pip", "uv", "playwright")}
    scripts[".venv/bin/python"] = "exit 1"  # it finds no Chromium
    for name, body in scripts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    for name in ("cat", "cksum", "cp", "env", "grep"):
        (folder / "bin" / name).symlink_to(shutil.which(name))
    for name in ("notes", "pyproject.toml", "requirements.txt"):
        (folder / name).touch()
    env = {"PATH": str(folder / "bin")}
    done = subprocess.run(["/bin/sh", SCRIPT, "test"], cwd=folder, env=env, capture_output=True, text=True)
    return done, [line for line in (folder / "notes").read_text().splitlines() if " install " in line]


@pytest.mark.parametrize(
    ("system", "user", "programs", "start", "packages"),
    [
        ("Linux", 0, ["apt-get"], "apt-get install", DEBIAN),
        ("Linux", 1000, ["apt-get", "sudo"], "sudo apt-get install", DEBIAN),
        ("Darwin", 501, ["brew", "sudo"], "brew install", ["node", "postgresql", "redis"]),
    ],
)
def test_it_installs_all_that_the_tests_need(tmp_path, system, user, programs, start, packages):
    done, installs = bare_machine(tmp_path, system, user, programs)

    assert done.returncode == 0, done.stderr
    assert all(line.startswith(start) for line in installs)
    # On Ubuntu, Chromium comes from Playwright.
    assert {line.split()[-1] for line in installs} | {"chromium"} >= set(packages)


def test_without_sudo_it_names_the_package_for_an_administrator(tmp_path):
    done, installs = bare_machine(tmp_path, "Linux", 1000, ["apt-get"])

    assert done.returncode and not installs and "administrator install python3-venv" in done.stderr
