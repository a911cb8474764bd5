"""Finding, reading and publishing to a source."""

import pytest

from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.forge.location import locate
from darkfactory.adapters.forge.outcomes import Base, Moved
from darkfactory.core.errors import Failure, InputError
from tests.support.loopback import serving
from tests.support.repos import commit, contents, git, make_bare, make_repo, propose, script


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "my shop", {"src/app.py": "app\n"})


@pytest.fixture
def forge_of(tmp_path):
    return lambda source: LocalForge(str(source), tmp_path / "clones")


@pytest.fixture(params=["working", "bare", "url"])
def source(request, tmp_path, repo, forge_of):
    """A forge of each kind, and the folder behind it."""
    folder = repo if request.param == "working" else make_bare(tmp_path / "shop.git", repo)
    return forge_of(folder.as_uri() if request.param == "url" else folder), folder


@pytest.fixture
def server(monkeypatch):
    """A loopback server that answers with the status that starts the path."""

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(lambda request: (int(request.path.split("/")[1]), {}, "")) as http:
        yield f"127.0.0.1:{http.server_port}"


def commit_on(folder, parent):
    return git(folder, "commit-tree", "-p", parent, "-m", "By a person", f"{parent}^{{tree}}")


def test_every_way_to_name_a_repository_gives_one_source(tmp_path, repo, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(repo / "src")
    (tmp_path / "link").symlink_to(repo)
    typed = [".", "..", "~/my shop/", f"{repo}/src", f"{repo}/.git", repo.as_uri(), f"{tmp_path}/link"]
    bare = make_bare(tmp_path / "shop.git", repo)

    assert {locate(text) for text in typed} == {str(repo)}
    assert locate(f"{bare}/refs") == str(bare)


def test_a_linked_worktree_has_its_own_current_branch(tmp_path, repo, forge_of):
    git(repo, "worktree", "add", "--quiet", "-b", "feature", tmp_path / "linked")
    assert forge_of(locate(f"{tmp_path}/linked/src")).resolve(None).branch == "feature"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "No repository was named"),
        ("missing", "There is no folder"),
        ("--upload-pack=x", "There is no folder"),
        ("ext::true", "There is no folder"),
        (".", "git init"),
        ("odd://shop", "not a git URL"),
    ],
)
def test_what_is_not_a_repository_gets_the_fix(tmp_path, monkeypatch, typed, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        locate(typed)


@pytest.mark.parametrize("url", ["http://pat:hush@{}/404", "http://hush@{}/404", "http://{}/404?token=hush"])
def test_credentials_in_a_url_are_refused_unseen(server, url):
    with pytest.raises(InputError, match="credential helper") as caught:
        locate(url.format(server))
    assert "hush" not in str(caught.value)


def test_a_url_is_checked_and_an_outage_is_transient(server, forge_of):
    with pytest.raises(InputError, match="not found"):
        locate(f"http://{server}/404/shop.git")
    for status, cause in {401: "configuration", 503: "transient"}.items():
        with pytest.raises(Failure) as caught:
            forge_of(f"http://{server}/{status}/shop.git").fetch("main")
        assert caught.value.cause == cause


def test_a_local_source_is_read_without_a_clone_or_a_trace(tmp_path, repo, forge_of):
    before = contents(repo)
    forge = forge_of(repo)

    base = forge.resolve(None)

    assert (forge.name, base) == ("my shop", Base("main", git(repo, "rev-parse", "HEAD")))
    assert (forge.read(base.commit, "src/app.py"), forge.read(base.commit, "src")) == (b"app\n", None)
    assert forge.unsupported(base.commit) is None
    assert forge.peek(["app"], None) > 0
    assert not (tmp_path / "clones").exists()
    assert contents(repo) == before


def test_a_base_that_cannot_be_used_is_explained(tmp_path, repo, forge_of):
    git(repo, "branch", "release/1")
    git(repo, "tag", "v1")
    git(repo, "checkout", "--quiet", "--detach")
    git(tmp_path, "init", "--quiet", "empty")

    for branch in ("v1", "ma*", "--all"):
        with pytest.raises(InputError, match=r"has no branch .* --base: main, release/1"):
            forge_of(repo).resolve(branch)
    with pytest.raises(InputError, match="detached HEAD"):
        forge_of(repo).resolve(None)
    with pytest.raises(InputError, match="no commits yet"):
        forge_of(tmp_path / "empty").resolve(None)


def test_the_only_branch_stands_in_for_a_default_that_was_never_pushed(tmp_path, repo, forge_of):
    bare = make_bare(tmp_path / "shop.git", repo)
    git(bare, "symbolic-ref", "HEAD", "refs/heads/master")
    assert forge_of(bare).resolve(None).branch == "main"


def test_a_persons_commit_is_fetched_by_any_name(source):
    forge, folder = source
    assert forge.read(forge.resolve(None).commit, "src/app.py") == b"app\n"
    theirs = commit_on(folder, forge.fetch("main"))
    git(folder, "branch", "fix", theirs)
    git(folder, "tag", "--message", "Release", "v1", theirs)

    assert {forge.fetch_commit(name) for name in (theirs[:8], theirs, "fix", "v1")} == {theirs}
    assert forge.clone.read(theirs, "src/app.py") == b"app\n"
    for unknown in ("nothing", "--all", "", "^main", "f" * 40):
        with pytest.raises(InputError, match="no commit or branch"):
            forge.fetch_commit(unknown)


def test_peek_ranks_the_relevant_repository_first(tmp_path, forge_of):
    candidates = [
        {"README.md": "Invoices and refunds", "invoice.py": "def refund(): ..."},
        {"README.md": "A blog", "post.py": "# no Refund\n" * 500},
        {"README.md": "A game"},
    ]
    forges = [forge_of(make_repo(tmp_path / str(number), files)) for number, files in enumerate(candidates)]

    best, passing, unrelated = (forge.peek(["Invoice", "refund", "-(", ""], None) for forge in forges)

    assert 1 > best > passing > unrelated == 0
    assert forges[0].peek(["invoice"], "missing") == 0


def test_publishing_is_idempotent_and_keeps_a_persons_branch_list_clean(source, repo):
    forge, folder = source
    first = propose(forge.clone, forge.fetch("main"), {"a": "1"})
    second = propose(forge.clone, first, {"a": "2"})

    for made, expected in [(first, None), (first, None), (second, first), (second, first)]:
        forge.publish("run/task", made, expected)

    assert git(folder, "rev-parse", forge.published_ref("run/task")) == second
    branches = git(folder, "branch", "--format=%(refname:short)").split()
    assert branches == (["main"] if folder == repo else ["darkfactory/run/task", "main"])
    for _ in range(2):
        forge.withdraw("run/task", second)
    assert "darkfactory" not in git(folder, "for-each-ref")


def test_someone_elses_commit_is_never_overwritten_or_deleted(source):
    forge, folder = source
    ours = propose(forge.clone, forge.fetch("main"), {"a": "1"})
    forge.publish("run", ours, None)
    ref = git(folder, "rev-parse", "--symbolic-full-name", forge.published_ref("run"))
    theirs = commit_on(folder, ours)
    git(folder, "update-ref", ref, theirs)

    with pytest.raises(Moved) as caught:
        forge.publish("run", propose(forge.clone, ours, {"a": "2"}), ours)
    forge.withdraw("run", ours)

    assert caught.value.commit == theirs == git(folder, "rev-parse", ref)
    assert forge.clone.contains(theirs, ours)


def test_a_push_that_loses_a_race_reports_the_winner(tmp_path, repo, forge_of):
    bare = make_bare(tmp_path / "shop.git", repo)
    forge = forge_of(bare)
    base = forge.fetch("main")
    theirs = commit_on(bare, base)
    race = f"env -u GIT_QUARANTINE_PATH git update-ref refs/heads/darkfactory/run {theirs}"
    script(bare / "hooks/pre-receive", race)

    with pytest.raises(Moved) as caught:
        forge.publish("run", propose(forge.clone, base, {"a": "1"}), None)

    assert caught.value.commit == theirs


def test_publishing_adds_only_objects_and_its_ref(tmp_path, repo, forge_of):
    for hook in ("reference-transaction", "pre-receive", "post-update"):
        script(repo / ".git/hooks" / hook, f"touch {tmp_path}/ran")
    forge = forge_of(repo)
    before = contents(repo)

    forge.publish("run", propose(forge.clone, forge.fetch("main"), {"a": "1"}), None)

    touched = {name for name, _ in contents(repo).items() ^ before.items() if "/objects/" not in name}
    assert touched == {".git/refs/darkfactory/run"}
    assert not (tmp_path / "ran").exists()


def test_a_shallow_source_works_to_the_end(tmp_path, repo, forge_of):
    commit(repo, {"b": "b\n"})
    git(tmp_path, "clone", "--quiet", "--depth=1", repo.as_uri(), "shallow")
    forge = forge_of(tmp_path / "shallow")
    base = forge.fetch("main")
    made = propose(forge.clone, base, {"c": "c\n"})

    forge.publish("run", made, None)
    forge.land("main", made, base)

    assert git(tmp_path / "shallow", "log", "--format=%H").split() == [made, base]
