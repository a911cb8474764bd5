import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.forge.outcomes import BaseMoved, Blocked, Landed
from tests.support.repos import commit, contents, git, make_bare, make_repo, propose, script, write

FILES = {".gitignore": "*.env\n", "app.py": "old\n", "gone.py": "gone\n", "notes": "n\n", "todo": "t\n"}
CHANGE = {"app.py": "new\n", "gone.py": None, "lib/new.py": "new\n", "tools": "new\n"}


class Landing:
    """A source with a change that is ready to land on `main`."""

    def __init__(self, source, clones, change):
        self.forge = LocalForge(str(source), clones)
        self.base = self.forge.fetch("main")
        self.commit = propose(self.forge.clone, self.base, change)

    def land(self):
        return self.forge.land("main", self.commit, self.base)

    def obstacle(self):
        return self.forge.obstacle("main", self.commit)

    def assert_lands(self):
        assert self.obstacle() is None
        assert self.land() == Landed(self.commit)
        assert self.forge.resolve("main").commit == self.commit

    def assert_blocked(self, folder, *words):
        before = contents(folder)
        reason = self.obstacle()
        assert self.land() == Blocked(reason)
        assert all(word in reason for word in words), reason
        assert contents(folder) == before


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", FILES)


@pytest.fixture
def ready(tmp_path):
    return lambda source, change=CHANGE: Landing(source, tmp_path / "clones", change)


def test_unrelated_work_and_the_stash_stay_as_they_were(repo, ready):
    write(repo, {"app.py": "stashed\n"})
    git(repo, "stash", "--quiet")
    git(repo, "config", "merge.autoStash", "true")
    write(repo, {"notes": "staged\n"})
    git(repo, "add", "notes")
    write(repo, {"notes": "and more\n", "todo": "unstaged\n", "lib/mine.py": "", "my.env": "key"})
    os.utime(repo / "app.py", (1, 1))

    def work():
        return [git(repo, *args) for args in (["diff"], ["diff", "--cached"], ["stash", "list"])]

    before = work()
    os.utime(repo / "app.py", (2, 2))
    ready(repo).assert_lands()

    assert work() == before
    assert git(repo, "status", "--short", "--ignored") == "MM notes\n M todo\n?? lib/mine.py\n!! my.env"
    assert (repo / "app.py").read_text() == "new\n" and not (repo / "gone.py").exists()


def test_a_branch_that_is_not_checked_out_moves_alone(repo, ready):
    git(repo, "checkout", "--quiet", "-b", "other")
    write(repo, {"app.py": "mine\n"})
    index = (repo / ".git/index").read_bytes()

    ready(repo).assert_lands()

    assert ((repo / "app.py").read_text(), (repo / ".git/index").read_bytes()) == ("mine\n", index)


@pytest.mark.parametrize("bare", [False, True])
def test_a_linked_worktree_follows_its_branch(tmp_path, repo, ready, bare):
    git(repo, "checkout", "--quiet", "-b", "other")
    source = make_bare(tmp_path / "shop.git", repo) if bare else repo
    linked = tmp_path / "linked"
    git(source, "worktree", "add", "--quiet", linked, "main")
    landing = ready(source)
    write(linked, {"app.py": "mine\n"})
    landing.assert_blocked(linked, str(linked), "app.py")

    git(linked, "restore", "app.py")
    landing.assert_lands()

    assert (git(linked, "status", "--short"), (linked / "app.py").read_text()) == ("", "new\n")


def test_a_worktree_that_was_deleted_is_no_obstacle(tmp_path, repo, ready):
    git(repo, "checkout", "--quiet", "-b", "other")
    git(repo, "worktree", "add", "--quiet", tmp_path / "linked", "main")
    shutil.rmtree(tmp_path / "linked")
    ready(repo).assert_lands()


def test_a_separate_git_directory_still_has_its_files_updated(tmp_path, repo, ready):
    git(repo, "init", "--quiet", f"--separate-git-dir={tmp_path / 'elsewhere'}")
    ready(repo).assert_lands()
    assert git(repo, "status", "--short") == ""


def test_line_endings_are_the_persons_but_no_program_of_theirs_runs(tmp_path, repo, ready):
    for hook in ("post-merge", "post-index-change", "reference-transaction"):
        program = script(repo / ".git/hooks" / hook, f"touch {tmp_path}/ran")
    settings = {"core.autocrlf": "true", "core.fsmonitor": program, "filter.x.required": "true"}
    for key, value in (settings | {"filter.x.smudge": program, "filter.x.clean": program}).items():
        git(repo, "config", key, value)

    ready(repo, CHANGE | {".gitattributes": "* filter=x\n"}).assert_lands()

    assert (repo / "app.py").read_bytes() == b"new\r\n"
    assert not (tmp_path / "ran").exists()


def test_a_sparse_checkout_stays_sparse(repo, ready):
    commit(repo, {"lib/old.py": "old\n"})
    git(repo, "sparse-checkout", "set", "--sparse-index", "docs")

    ready(repo, CHANGE | {"lib/old.py": "new\n"}).assert_lands()

    assert git(repo, "status", "--short") == "" and not (repo / "lib").exists()


def test_files_and_folders_can_trade_places(repo, ready):
    commit(repo, {"docs/a": "a\n"})
    landing = ready(repo, {"docs/a": None, "notes": None, "notes/today": "n\n"})
    landing.commit = propose(landing.forge.clone, landing.commit, {"docs": "a file\n"})

    landing.assert_lands()

    assert git(repo, "status", "--short") == ""


@pytest.mark.parametrize("path", ["app.py", "gone.py", "lib/new.py", "lib", "tools/mine"])
@pytest.mark.parametrize("state", ["unstaged", "staged", "ignored"])
def test_work_in_the_way_blocks_and_is_named(repo, ready, path, state):
    write(repo, {path: "mine\n"})
    if state == "staged":
        git(repo, "add", path)
    if state == "ignored":
        write(repo, {".git/info/exclude": "*\n"})

    ready(repo).assert_blocked(repo, path, "stash it")


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("app.py", ["update-index", "--assume-unchanged"]),
        ("app.py", ["update-index", "--skip-worktree"]),
        ("gone.py", ["rm", "--cached"]),
    ],
)
def test_work_hidden_from_git_status_blocks_too(repo, ready, path, command):
    git(repo, *command, path)
    write(repo, {path: "mine\n", ".git/info/exclude": "*\n"})
    ready(repo).assert_blocked(repo, path)


@pytest.mark.parametrize("lock", ["index.lock", "HEAD.lock", "refs/heads/main.lock"])
def test_a_persons_lock_is_waited_for_and_never_removed(repo, ready, lock):
    landing = ready(repo)
    write(repo / ".git", {lock: ""})
    landing.assert_blocked(repo, lock)

    write(repo / ".git", {lock: None})
    landing.assert_lands()


def test_a_merge_in_progress_blocks(repo, ready):
    git(repo, "checkout", "--quiet", "-b", "other")
    commit(repo, {"notes": "other\n"})
    git(repo, "checkout", "--quiet", "main")
    git(repo, "merge", "--no-ff", "--no-commit", "other")
    ready(repo).assert_blocked(repo, "git merge --abort")


def test_a_rebase_of_the_branch_blocks_although_head_is_detached(repo, ready):
    git(repo, "-c", "sequence.editor=echo break >", "rebase", "--interactive", "HEAD")
    ready(repo).assert_blocked(repo, "git rebase --abort")


def test_a_moved_base_is_fetched_and_left_alone(repo, ready):
    landing = ready(repo)
    theirs = commit(repo, {"notes": "theirs\n"})

    assert landing.obstacle() is None
    assert landing.land() == BaseMoved(theirs)
    assert landing.forge.clone.read(theirs, "notes") == b"theirs\n"
    assert git(repo, "rev-parse", "main") == theirs


def test_history_is_never_rewritten(repo, ready):
    landing = ready(repo)
    landing.base = commit(repo, {"notes": "theirs\n"})

    assert "does not contain" in landing.land().reason
    assert git(repo, "rev-parse", "main") == landing.base


def test_a_deleted_base_blocks(repo, ready):
    landing = ready(repo)
    git(repo, "branch", "--move", "trunk")
    landing.assert_blocked(repo, "no branch 'main'")


def test_landing_again_after_more_commits_changes_nothing(repo, ready):
    landing = ready(repo)
    landing.assert_lands()
    later = commit(repo, {"app.py": "later\n"})

    assert landing.land() == Landed(landing.commit)
    assert git(repo, "rev-parse", "main") == later


def test_a_crash_between_the_files_and_the_branch_is_finished(repo, ready):
    landing = ready(repo)
    landing.forge.publish("run", landing.commit, None)
    git(repo, "read-tree", "-m", "-u", landing.base, landing.commit)

    landing.assert_lands()

    assert git(repo, "status", "--short") == ""


def test_of_racing_landings_exactly_one_wins(repo, ready):
    landings = [ready(repo, {f"file{number}": "x"}) for number in range(4)]

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(Landing.land, landings))

    assert [outcome for outcome in outcomes if isinstance(outcome, Landed)] == [
        Landed(git(repo, "rev-parse", "main"))
    ]
    assert git(repo, "status", "--short") == ""


def test_a_server_that_refuses_is_quoted(tmp_path, repo, ready):
    bare = make_bare(tmp_path / "shop.git", repo)
    hook = script(bare / "hooks/pre-receive", "echo main is frozen until Monday; exit 1")
    landing = ready(bare.as_uri())

    assert "main is frozen until Monday" in landing.land().reason
    hook.unlink()
    landing.assert_lands()


def test_a_push_racing_the_landing_wins(tmp_path, repo, ready):
    bare = make_bare(tmp_path / "shop.git", repo)
    landing = ready(bare)
    theirs = git(bare, "commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}")
    script(bare / "hooks/pre-receive", f"env -u GIT_QUARANTINE_PATH git update-ref refs/heads/main {theirs}")

    assert landing.land() == BaseMoved(theirs)
    assert git(bare, "rev-parse", "main") == theirs
