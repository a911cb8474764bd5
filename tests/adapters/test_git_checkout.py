import os
import shutil
import subprocess

import pytest

from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.repository import Change
from tests.support.repos import commit, contents, fetched, git, make_repo, propose, script, write

FILES = {".gitignore": "*.log\nbuild/\n", "src/app.py": "app\n", "data.db": "rows\n"}


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / "clone.git")


@pytest.fixture
def head(tmp_path, clone):
    return fetched(clone, make_repo(tmp_path / "repo", FILES))


@pytest.fixture
def checkout(tmp_path, clone, head):
    checkout = Checkout(clone, tmp_path / "work")
    checkout.reset(head)
    return checkout


def changed(clone, head, tree):
    return {change.path: change.status for change in clone.changes(head, tree)}


def test_reset_leaves_the_commit_and_what_is_kept(checkout, head):
    junk = {"src/app.py": "bad\n", "data.db": None, "a.log": "", "new/deep/x": "", ".git/config": "junk"}
    write(checkout.tree, junk | {".venv/bin/python": "kept", "web/modules/x": "kept", "web/other": ""})
    (checkout.tree / "new/deep").chmod(0o500)
    assert checkout.untracked() == [".venv/", "a.log", "new/", "web/"]
    assert checkout.dirty() == ["data.db", "src/app.py"]

    checkout.reset(head, keep=[".venv/", "web/modules"])

    kept = {".venv/bin/python": "kept", "web/modules/x": "kept"}
    assert contents(checkout.tree) == {name: text.encode() for name, text in (FILES | kept).items()}
    assert checkout.dirty() == []


def test_a_commit_wins_over_a_kept_path(clone, checkout, head):
    later = propose(clone, head, {"vendor/lib.py": "committed\n"})
    write(checkout.tree, {"vendor/lib.py": "built\n", "vendor/extra": ""})

    checkout.reset(later, keep=["vendor/"])
    assert contents(checkout.tree / "vendor") == {"lib.py": b"committed\n", "extra": b""}
    checkout.reset(head, keep=["vendor/"])
    assert contents(checkout.tree / "vendor") == {"extra": b""}


def test_symlinks_never_lead_out_of_the_tree(tmp_path, clone, checkout, head):
    outside = tmp_path / "outside"
    write(outside, {"app.py": "private\n", "other": "private\n"})
    shutil.rmtree(checkout.tree / "src")
    (checkout.tree / "src").symlink_to(outside)
    (checkout.tree / "peek").symlink_to(outside / "other")

    assert checkout.files() == [".gitignore", "data.db", "peek", "src"]
    assert checkout.search("private").lines == []
    checkout.exclude(["src"])
    assert checkout.search("private").lines == []
    checkout.exclude([])
    assert clone.read(checkout.snapshot(), "src") == os.fsencode(outside)
    checkout.reset(head)
    assert contents(outside) == {"app.py": b"private\n", "other": b"private\n"}
    assert (checkout.tree / "src/app.py").read_text() == "app\n"


def test_snapshot_takes_the_work_and_leaves_the_litter(clone, checkout, head):
    odd = [":x", "-n", "a\nb", os.fsdecode(b"caf\xe9/menu")]
    write(checkout.tree, {"src/app.py": None, "data.db": "more\n", **dict.fromkeys(odd, "")})
    write(checkout.tree, {"x.log": "", "build/out": "", "new/__pycache__/a.pyc": ""})
    (checkout.tree / ".git").mkdir()

    tree = checkout.snapshot(skip=["data.db"])

    assert changed(clone, head, tree) == {"src/app.py": "deleted", **dict.fromkeys(odd, "added")}
    assert checkout.dirty() == ["data.db", "src/app.py"]


def test_modes_and_kinds_are_exact(clone, checkout):
    (checkout.tree / "src/app.py").chmod(0o755)
    write(checkout.tree, {"data.db": None, "data.db/part": "", "secret": "x"})
    (checkout.tree / "secret").chmod(0)

    modes = {path: entry.mode for path, entry in clone.entries(checkout.snapshot()).items()}

    assert modes == {
        ".gitignore": "100644",
        "data.db/part": "100644",
        "secret": "100644",
        "src/app.py": "100755",
    }


def test_an_edit_that_keeps_size_and_time_is_seen(checkout):
    file = checkout.tree / "data.db"
    before = file.stat()
    file.write_text("ROWS\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert checkout.search("ROWS").lines == ["data.db:1:ROWS"]


@pytest.mark.timeout(30)
def test_a_search_reads_every_visible_regular_file_and_nothing_else(tmp_path, clone, checkout):
    write(tmp_path, {"outside/x": "hit outside"})
    for name in ("was-link", "link"):
        (tmp_path / "repo" / name).symlink_to(tmp_path / "outside/x")
    git(tmp_path / "repo", "add", ".")
    commit(tmp_path / "repo", dict.fromkeys(["now-link", "now-pipe", "gone", "folder/x", "same"], "hit"))
    checkout.reset(fetched(clone, tmp_path / "repo"))
    write(checkout.tree, dict.fromkeys(["was-link", "now-link", "now-pipe", "gone", "folder/x", "data.db"]))
    (checkout.tree / "folder").rmdir()
    (checkout.tree / "now-link").symlink_to(tmp_path / "outside/x")
    make_repo(checkout.tree / "data.db", {"inner": "hit"})
    write(checkout.tree, dict.fromkeys(["was-link", "folder", "a:\nb", "x.log", "src/app.py"], "hit"))
    for name in ("now-pipe", "src/.gitattributes"):
        os.mkfifo(checkout.tree / name)

    found = ["a:\nb", "data.db/inner", "folder", "was-link", "same", "src/app.py"]
    assert checkout.search("hit").lines == [f"{name}:1:hit" for name in found]
    assert checkout.search("HIT", path="src", ignore_case=True).lines == ["src/app.py:1:hit"]
    assert [checkout.search("hit", limit=limit).more for limit in (3, 4, 5, 6)] == [True, True, True, False]
    assert "same" not in checkout.dirty()


def test_a_tracked_file_counts_even_if_ignored(tmp_path, clone, checkout):
    commit(tmp_path / "repo", {"build/keep": "1\n"})
    head = fetched(clone, tmp_path / "repo")
    checkout.reset(head)
    write(checkout.tree, {"build/keep": "2\n", "build/junk": ""})

    assert clone.changes(head, checkout.snapshot()) == [Change("build/keep", "modified")]


def test_exclusions_are_literal_lasting_and_replaced(tmp_path, clone, checkout):
    write(checkout.tree, {"[a]*": "hit", "ab": "hit", "env/lib.py": "hit", ".gitignore": "!env\n!*.py\n"})
    checkout.exclude(["[a]*", "env/"])
    again = Checkout(clone, tmp_path / "work")

    assert again.files() == [".gitignore", "ab", "data.db", "src/app.py"]
    assert again.search("hit").lines == ["ab:1:hit"]
    again.exclude(["ab"])
    assert again.search("hit").lines == ["[a]*:1:hit", "env/lib.py:1:hit"]


def test_crlf_and_legacy_encodings_stay_byte_for_byte(clone, checkout, head):
    content = b"caf\xe9\r\n$Id: mine $\nmixed\r\n"
    made = propose(clone, head, {"legacy.txt": content, ".gitattributes": "* ident\n"})
    checkout.reset(made)
    assert (checkout.tree / "legacy.txt").read_bytes() == content

    write(checkout.tree, {"legacy.txt": content + b"more\r\n"})
    assert clone.read(checkout.snapshot(), "legacy.txt") == content + b"more\r\n"


def test_the_repositorys_line_ending_rules_are_honoured(clone, checkout, head):
    plain = propose(clone, head, {"run.bat": "one\n"})
    checkout.reset(plain)
    checkout.reset(propose(clone, plain, {".gitattributes": "*.bat eol=crlf\n"}))
    assert (checkout.tree / "run.bat").read_bytes() == b"one\r\n"

    write(checkout.tree, {"run.bat": "one\r\ntwo\r\n"})
    assert clone.read(checkout.snapshot(), "run.bat") == b"one\ntwo\n"


def test_a_file_committed_against_the_rules_is_not_renormalised(tmp_path, clone, checkout):
    commit(tmp_path / "repo", {"a.txt": "a\r\n", "b.bat": "a\r\nb\n"})
    commit(tmp_path / "repo", {".gitattributes": "*.txt text\n*.bat eol=crlf\n"})
    head = fetched(clone, tmp_path / "repo")
    checkout.reset(head)
    for name in ("a.txt", "b.bat"):
        os.utime(checkout.tree / name, (1, 1))

    assert checkout.dirty() == []
    assert checkout.snapshot() == clone.tree_id(head)


@pytest.mark.parametrize("where", [".", "src", "new"])
def test_a_nested_repository_is_only_its_files(tmp_path, clone, checkout, head, where):
    nested = make_repo(checkout.tree / where, {"inner.txt": "inner\n"})
    hook = script(nested / ".git/hooks/post-index-change", f"touch {tmp_path}/ran")
    for key in ("core.fsmonitor", "filter.planted.clean"):
        git(nested, "config", key, hook)
    write(nested, {".gitattributes": "* filter=planted\n"})

    added = changed(clone, head, checkout.snapshot())
    checkout.reset(head)

    assert set(added) == {os.path.normpath(f"{where}/{name}") for name in ("inner.txt", ".gitattributes")}
    assert set(contents(checkout.tree)) == set(FILES)
    assert not (tmp_path / "ran").exists()


@pytest.mark.timeout(30)
def test_pipes_hang_nothing(clone, checkout, head):
    write(checkout.tree, {"data.db": None, "new/.git/objects/x": "", "new/.git/refs/x": "", "new/a": "a\n"})
    for name in (
        "pipe",
        "data.db",
        "src/.gitignore",
        ".gitattributes",
        "new/.gitattributes",
        "new/.git/HEAD",
    ):
        os.mkfifo(checkout.tree / name)

    assert changed(clone, head, checkout.snapshot()) == {"data.db": "deleted", "new/a": "added"}
    os.mkfifo(checkout.tree / ".gitattributes")
    checkout.reset(head)
    assert (checkout.untracked(), checkout.dirty()) == ([], [])


@pytest.mark.timeout(30)
def test_a_broken_repository_in_a_files_place_hangs_nothing(clone, checkout, head):
    write(checkout.tree, {"data.db": None})
    nested = make_repo(checkout.tree / "data.db", {"a": "a\n"})
    write(nested, {".git/HEAD": None})
    os.mkfifo(nested / ".git/HEAD")

    assert changed(clone, head, checkout.snapshot()) == {"data.db": "deleted", "data.db/a": "added"}
    assert checkout.snapshot(skip=["data.db"]) == clone.tree_id(head)


def test_a_submodule_is_never_dropped(tmp_path, clone, checkout, head):
    git(tmp_path / "repo", "update-index", "--add", "--cacheinfo", f"160000,{head},vendor/lib")
    commit(tmp_path / "repo", {})
    later = fetched(clone, tmp_path / "repo")
    checkout.reset(later)

    assert checkout.snapshot() == clone.tree_id(later)


def test_locks_left_by_a_kill_are_cleared(tmp_path, clone, checkout, head):
    later = propose(clone, head, {"data.db": "later\n"})
    write(tmp_path / "work", dict.fromkeys(["git/index.lock", "draft-index.lock"], ""))

    checkout.reset(later)

    assert checkout.snapshot() == clone.tree_id(later)


def test_git_works_in_a_sandbox_even_from_a_shallow_source(tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    commit(repo, {"data.db": "second\n"}, "Second")
    git(tmp_path, "clone", "--quiet", "--depth=1", repo.as_uri(), "shallow")
    clone = Clone(tmp_path / "clone.git")
    checkout = Checkout(clone, tmp_path / "work")
    checkout.reset(fetched(clone, tmp_path / "shallow"))
    write(checkout.tree, {"src/app.py": "edited\n", "my env/x": ""})
    checkout.exclude(["my env/"])
    checkout.snapshot()

    system = [word for path in ("/usr", "/bin", "/lib", "/lib64") for word in ("--ro-bind-try", path, path)]
    mounts = ["--bind", checkout.tree, "/workspace", "--ro-bind", checkout.git_dir, "/workspace/.git"]
    mounts += ["--ro-bind", clone.objects, clone.objects, "--dev", "/dev", "--chdir", "/workspace"]
    commands = "git status --short && git log --format=%s && git diff | tail -1"
    output = subprocess.check_output(
        ["bwrap", "--unshare-all", "--clearenv", *system, *mounts, "/bin/sh", "-c", commands], text=True
    )

    assert output == " M src/app.py\nSecond\n+edited\n"
    assert checkout.untracked() == ["my env/"]
