import mmap
import os
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from darkfactory.adapters.mirror import MOST_COPIES, Mirror, dates_every_write
from tests.support.repos import write

ROOTS = {"env", "loose"}


@pytest.fixture
def restore(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    write(source, {"env/a/x": "ax", "env/b/x": "bx", "env/sealed/x": "x", "env/kept": "k", "loose": "l"})
    write(tmp_path, {"outside/x": "private"})
    (source / "env/link").symlink_to(tmp_path / "outside")
    (source / "env/sealed").chmod(0o555)
    target.mkdir()

    def restore(edition=1):
        Mirror(source, edition, target, ROOTS).restore()
        assert described(target) == described(source)
        assert [path.read_text() for path in (tmp_path / "outside").iterdir()] == ["private"]

    restore()
    settle(target)
    return restore


def settle(target):
    """As if the clock had moved on before the record was written."""
    record = target / "mirror.json"
    os.utime(record, ns=(0, record.stat().st_mtime_ns + 1))


def described(folder):
    found = {}
    for path in [folder / "env", folder / "loose", *(folder / "env").rglob("*")]:
        status = path.lstat()
        content = path.readlink() if path.is_symlink() else stat.S_ISREG(status.st_mode) and path.read_text()
        found[path.relative_to(folder)] = status.st_mode, status.st_mtime_ns, content
    return found


@pytest.mark.parametrize(
    "mischief",
    [
        "sleep 0.02; printf AX >env/a/x; touch -r ../source/env/a/x env/a/x",
        "mv env/a env/c; mv env/b env/a; mv env/c env/b",
        "rm -r env/a loose; ln -s ../../outside env/a; mkdir loose",
        "rm env/link; mkdir env/link; touch env/link/x",
        "mkfifo env/a/pipe; mkdir -p env/new/deep; chmod 0 env/new/deep env/new env/b",
        "ln env/a/x env/b/y; echo more >>env/b/y",
        "sleep 0.02; echo more >>env/sealed/x; chmod +x env/b/x",
    ],
)
def test_every_change_is_undone_and_nothing_else_is_copied(tmp_path, restore, mischief):
    kept = tmp_path / "target/env/kept"
    copied_at = kept.stat().st_ctime_ns
    for _ in range(2):
        subprocess.run(["sh", "-ec", mischief], cwd=tmp_path / "target", check=True)
        restore()

    assert (kept.stat().st_ctime_ns == copied_at) == dates_every_write(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs tmpfs and extended attributes")
@pytest.mark.parametrize("in_memory", [False, True])
def test_a_write_through_memory_and_a_folders_new_attribute_are_undone(tmp_path, in_memory):
    write(tmp_path, {"env/x": "good", "env/a/y": ""})
    with tempfile.TemporaryDirectory(dir="/dev/shm" if in_memory else tmp_path) as folder:
        target = Path(folder)
        Mirror(tmp_path, 1, target, {"env"}).restore()
        settle(target)
        before = (target / "env/x").stat().st_ctime_ns
        time.sleep(0.02)
        with (target / "env/x").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:] = mapped[:].upper()
        assert dates_every_write(target) == ((target / "env/x").stat().st_ctime_ns != before)
        if not in_memory:
            os.setxattr(target / "env/a", "user.left", b"behind")
        Mirror(tmp_path, 1, target, {"env"}).restore()

        assert (target / "env/x").read_text() == "good"
        assert "user.left" not in os.listxattr(target / "env/a")


@pytest.mark.parametrize(("name", "levels"), [("d" * 200, 30), ("d", 1100)], ids=["long", "deep"])
def test_folders_nested_beyond_any_path_are_removed(tmp_path, restore, monkeypatch, name, levels):
    monkeypatch.chdir(tmp_path / "target/env")
    for _ in range(levels):
        Path(name).mkdir()
        os.chdir(name)
    Path("link").symlink_to(tmp_path / "outside")
    Path("sealed").mkdir(mode=0)
    os.chdir(tmp_path)

    restore()


def test_a_new_edition_a_damaged_record_or_many_changes_copy_everything(tmp_path, restore):
    write(tmp_path / "source", {f"env/many/{number}": "" for number in range(MOST_COPIES + 1)})
    restore(edition=2)
    write(tmp_path / "target", {"mirror.json": "[", "env/kept": "changed"})
    restore(edition=2)
    write(tmp_path / "target", {f"env/many/{number}": "x" for number in range(MOST_COPIES + 1)})
    restore(edition=2)
