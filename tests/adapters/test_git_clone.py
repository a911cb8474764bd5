import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkfactory.adapters.git.clone import Clone, Merge
from darkfactory.adapters.git.command import Git, ref_safe, require_git
from darkfactory.adapters.git.repository import Change
from darkfactory.adapters.git.search import Matches
from darkfactory.core.errors import Failure, InputError
from tests.support.repos import commit, fetched, git, make_repo, propose, script, write

ODD_NAMES = ["a b.txt", "-rf", ":(top)x", "*.txt", "new\nline", 'quo"te', "naïve", os.fsdecode(b"caf\xe9")]
LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / "clone.git")


@pytest.fixture
def holding(tmp_path, clone):
    return lambda files: fetched(clone, make_repo(tmp_path / "repo", files))


def test_odd_names_are_literal_text(clone, holding):
    head = holding({name: f"content {number}\n" for number, name in enumerate(ODD_NAMES)})
    edited = propose(clone, head, dict.fromkeys(ODD_NAMES, "edited\n"))

    assert set(clone.files(head)) == {change.path for change in clone.changes(head, edited)} == set(ODD_NAMES)
    for number, name in enumerate(ODD_NAMES):
        assert clone.read(head, name) == f"content {number}\n".encode()
        [line] = clone.search(head, "content", path=name).lines
        assert line.endswith(f":1:content {number}")
        assert clone.diff(head, edited, name).count("+edited") == 1


def test_only_files_can_be_read(tmp_path, clone):
    repo = make_repo(tmp_path / "repo", {"src/app.py": b"\xff\r\n"})
    (repo / "link").symlink_to("../outside")
    git(repo, "add", "link")
    commit(repo, {})
    head = fetched(clone, repo)

    assert clone.read(head, "./src/app.py") == b"\xff\r\n"
    assert clone.read(head, "link") == b"../outside"
    assert [clone.read(head, path) for path in ("src", "", "missing", "../repo/src/app.py")] == [None] * 4


def test_search_clips_limits_and_skips_binaries(clone, holding):
    head = holding(
        {"a.txt": LINES, "b/long.js": "x" * 9000, "c.bin": b"line\0", "d": b"\xe9 ok\n\xc3\x89T\r\n"}
    )

    assert clone.search(head, r"line \d+", limit=2) == Matches(["a.txt:1:line 0", "a.txt:2:line 1"], True)
    assert not clone.search(head, "line", limit=20).more
    assert clone.search(head, "xx", path="b/").lines == [f"b/long.js:1:{'x' * 300}…"]
    assert clone.search(head, "ét", ignore_case=True).lines == ["d:2:ÉT"]
    assert clone.search(head, r"\bok").lines == [r"d:1:\xe9 ok"]
    assert clone.search(head, "--help") == Matches([], False)


@pytest.mark.parametrize(("pattern", "path"), [("(", ""), ("a\0", ""), ("a", "../up"), ("(a+)+$", "")])
def test_a_search_that_cannot_work_is_bad_input(clone, holding, pattern, path):
    head = holding({"a.txt": "a" * 60 + "!\n"})
    with pytest.raises(InputError):
        clone.search(head, pattern, path=path)


def test_attributes_cannot_hide_a_change(clone, holding):
    head = holding({"app.py": "safe\n"})
    hidden = propose(clone, head, {".gitattributes": "* binary\n", "app.py": "unsafe\n"})

    assert "+unsafe" in clone.diff(head, hidden)
    assert clone.search(hidden, "unsafe").lines == ["app.py:1:unsafe"]


def test_a_rename_is_one_diff_but_two_changes(clone, holding):
    head = holding({"old.txt": LINES, "kept.txt": "1\n"})
    moved = propose(clone, head, {"old.txt": None, "new.txt": LINES}, "Move it\n\nBecause.")
    last = propose(clone, moved, {"kept.txt": "2\n"}, "--amend\0 it")

    assert "rename to new.txt" in clone.diff(head, last)
    assert "old.txt => new.txt" in clone.diffstat(head, last)
    assert clone.changes(head, last) == [
        Change("kept.txt", "modified"),
        Change("new.txt", "added"),
        Change("old.txt", "deleted"),
    ]
    assert clone.commits(head, last) == [(moved, "Move it"), (last, "--amend it")]
    assert clone.contains(last, head) and not clone.contains(head, last)


def test_a_clean_merge_holds_both_sides(clone, holding):
    head = holding({"a": "a\n"})
    ours, theirs = propose(clone, head, {"b": "b\n"}), propose(clone, head, {"c": "c\n"})

    merge = clone.merge(ours, theirs, "Merge")

    assert (merge.conflicts, list(clone.files(merge.commit))) == ((), ["a", "b", "c"])
    assert clone.merge(merge.commit, theirs, "Again") == Merge(merge.commit, ())


def test_a_conflict_is_committed_with_markers_and_both_parents(clone, holding):
    head = holding({"a b": "base\n"})
    ours, theirs = propose(clone, head, {"a b": "ours\n"}), propose(clone, head, {"a b": "theirs\n"})

    merge = clone.merge(ours, theirs, "Merge")

    assert merge.conflicts == ("a b",)
    assert b"ours\n=======\ntheirs\n>>>>>>>" in clone.read(merge.commit, "a b")
    assert git(clone.path, "log", "-1", "--format=%P", merge.commit) == f"{ours} {theirs}"


def test_unexpected_errors_carry_gits_words(clone, holding):
    head = holding({"a": "a\n"})
    unrelated = clone.commit(clone.tree_id(head), [], "Root")

    with pytest.raises(Failure, match="unrelated histories") as caught:
        clone.merge(head, unrelated, "Merge")
    assert caught.value.cause == "configuration"
    with pytest.raises(Failure, match="does not name a commit"):
        clone.diff("--output=x", head)


def test_submodules_and_lfs_are_named(tmp_path, clone):
    repo = make_repo(tmp_path / "repo", {".gitattributes": "# *.psd filter=lfs\n*.sh text\n"})
    plain = fetched(clone, repo)
    lfs = propose(clone, plain, {"art/.gitattributes": "*.psd filter=lfs diff=lfs -text\r\n"})
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{plain},vendor/lib")
    commit(repo, {})

    assert clone.unsupported(plain) is None
    assert "LFS (see art/.gitattributes)" in clone.unsupported(lfs)
    assert "submodule at vendor/lib" in clone.unsupported(fetched(clone, repo))


def test_kept_work_survives_collection_and_stale_locks(clone, holding):
    head = holding({"a": "a\n"})
    names = ["run", "run/task", "-odd name..lock"]
    work = [propose(clone, head, {"a": name}) for name in names]
    write(clone.path, {"refs/kept/run.lock": ""})

    for name, made in zip(names, work, strict=True):
        clone.keep(name, made)
    git(clone.path, "gc", "--quiet", "--prune=now")

    assert [clone.read(made, "a").decode() for made in work] == names


@settings(max_examples=60)
@given(st.text("a./@{-\\ \n*é%lock", min_size=1, max_size=8))
def test_any_name_makes_a_valid_ref(name):
    assert Git().attempt("check-ref-format", f"refs/kept/{ref_safe(name)}").returncode == 0


def test_a_fetch_killed_half_way_is_finished(tmp_path, clone):
    repo = make_repo(tmp_path / "repo", {"a": "a\n"})
    head = git(repo, "rev-parse", "HEAD")
    loose = f"{head[:2]}/{head[2:]}"
    write(clone.objects, {loose: (repo / ".git/objects" / loose).read_bytes()})
    write(clone.path, {f"refs/fetched/{head}.lock": "", "shallow.lock": ""})

    assert clone.read(fetched(clone, repo), "a") == b"a\n"


def test_many_users_create_and_share_one_clone(tmp_path):
    repo = make_repo(tmp_path / "repo", {"a": "a\n"})

    def work(number):
        clone = Clone(tmp_path / "shared.git")
        made = propose(clone, fetched(clone, repo), {"a": str(number)})
        clone.keep("same", made)
        return clone.read(made, "a")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [b"%d" % number for number in range(6)]


def test_the_surroundings_change_nothing(tmp_path, clone, holding, monkeypatch):
    head = holding({"a": "a\n"})
    hook = script(tmp_path / "hooks/reference-transaction", f"touch {tmp_path}/ran")
    write(tmp_path, {".gitconfig": f"[core]\nhooksPath={hook.parent}\nautocrlf=true\n[commit]\ngpgSign=true"})
    git(clone.path, "replace", head, propose(clone, head, {"a": "replaced\n"}))
    for name, value in {
        "HOME": tmp_path,
        "GIT_CONFIG_GLOBAL": tmp_path / ".gitconfig",
        "GIT_DIR": tmp_path / "nowhere",
        "GIT_INDEX_FILE": tmp_path / "ran",
        "GIT_EXTERNAL_DIFF": hook,
        "GIT_AUTHOR_NAME": "Someone Else",
    }.items():
        monkeypatch.setenv(name, str(value))

    made = propose(clone, head, {"b": "b\r\n"})
    clone.keep("work", made)
    commit(tmp_path / "repo", {"c": "c\n"})
    fetched(clone, tmp_path / "repo")

    assert "+b\r\n" in clone.diff(head, made)
    assert Clone(clone.path).read(head, "a") == b"a\n"
    assert git(clone.path, "log", "-1", "--format=%an", made) == "Dark Factory"
    assert not (tmp_path / "ran").exists()


def test_a_git_that_hangs_is_ended_with_its_children():
    with pytest.raises(Failure, match="ran out of time") as caught:
        Git(settings={"alias.hang": "!sleep 600"}).run("hang", seconds=0.1)
    assert caught.value.cause == "transient"


def test_a_missing_or_old_git_names_the_fix(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Failure, match="Install git"):
        require_git()
    script(tmp_path / "git", "echo git version 2.9.5")
    with pytest.raises(Failure, match="too old"):
        require_git()
