"""The tools that read and write a real checkout, and its walls."""

import os

import pytest

from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.clone import Clone
from darkfactory.agents.diffs import pages_of
from darkfactory.agents.editing import WorkTree, editing_tools
from darkfactory.agents.reading import CommitTree, listing, reading_tools
from darkfactory.agents.tools import PAGE, Refused
from darkfactory.core.errors import InputError
from tests.support.repos import contents, fetched, make_repo, write

FILES = {"src/app.py": "one\ntwo\nthree\n", "run.sh": "echo old\r\n", "logo.png": b"\x89PNG\0\0"}


class Desk:
    def __init__(self, folder):
        self.outside = folder / "outside"
        write(self.outside, {"private.txt": "private\n"})
        self.clone = Clone(folder / "clone")
        self.commit = fetched(self.clone, make_repo(folder / "repo", FILES))
        checkout = Checkout(self.clone, folder / "work")
        checkout.reset(self.commit)
        self.root, self.tree, self.permitted = checkout.tree, WorkTree(checkout), []
        self.tools = [*reading_tools(self.tree), *editing_tools(self.tree, self.permitted.append)]

    def use(self, name, **arguments):
        tool = next(tool for tool in self.tools if tool.name == name)
        return tool.run(tool.params(**arguments))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_no_path_leads_out_of_the_workspace_or_into_git(desk):
    (desk.root / "folder").symlink_to(desk.outside)
    (desk.root / "file").symlink_to("../../outside/private.txt")
    (desk.root / "dangling").symlink_to(desk.outside / "new.txt")
    (desk.root / "inner").symlink_to(".git")
    before = contents(desk.root.parent.parent)
    for path in (
        *("../../outside/private.txt", "src/../../../outside/private.txt", str(desk.outside / "private.txt")),
        *("/workspace/../../outside/private.txt", "folder/private.txt", "folder/new/new.txt", "file"),
        *("dangling", ".git", ".git/config", ".GIT/hooks/pre-commit", "src/.git/config", "inner/config"),
    ):
        for tool, more in (
            ("read_file", {}),
            ("write_file", {"content": "x"}),
            ("edit_file", {"old": "private", "new": "x"}),
        ):
            with pytest.raises(Refused, match=r"outside the repository|out of bounds"):
                desk.use(tool, path=path, **more)
    assert contents(desk.root.parent.parent) == before
    assert desk.permitted == []
    assert desk.use("search", pattern="^private") == "No matches."
    assert "private.txt" not in desk.use("list_files")


def test_a_path_that_is_no_regular_file_is_refused_without_hanging(desk):
    os.mkfifo(desk.root / "pipe")
    (desk.root / "loop").symlink_to("loop")
    for path in ("", "src", "pipe", "loop", "src/app.py/below", "a\0b", "n" * 300, "deep/" * 2000 + "x"):
        with pytest.raises(Refused):
            desk.use("read_file", path=path)
        with pytest.raises(Refused):
            desk.use("write_file", path=path, content="x")


def test_a_link_inside_the_workspace_is_written_through_and_permitted_by_its_target(desk):
    (desk.root / "README.md").symlink_to("src/app.py")
    desk.use("edit_file", path="README.md", old="two", new="2")
    assert (desk.root / "README.md").is_symlink()
    assert (desk.root / "src/app.py").read_text() == "one\n2\nthree\n"
    assert desk.permitted == ["src/app.py"]


def test_writing_and_editing_keep_the_mode_and_the_line_endings(desk):
    script = desk.root / "run.sh"
    script.chmod(0o750)
    desk.use("write_file", path="/workspace/run.sh", content="a\nb\n")
    desk.use("edit_file", path="./run.sh", old="a\nb", new="b\na")
    assert script.read_bytes() == b"b\r\na\r\n"
    assert script.stat().st_mode & 0o777 == 0o750


def test_a_new_file_gets_its_folders_and_is_seen_by_every_reading_tool(desk):
    desk.use("write_file", path="docs/día 1/new.md", content="señal\n")
    assert desk.use("read_file", path="docs/día 1/new.md") == "1\tseñal"
    assert desk.use("list_files", path="docs") == "docs/día 1/new.md"
    assert desk.use("search", pattern="señal") == "docs/día 1/new.md:1:señal"


def test_reading_a_commit_explains_what_it_cannot_show(desk):
    desk.tools = reading_tools(CommitTree(desk.clone, desk.commit))
    assert desk.use("read_file", path="src/app.py", start=2, end=2) == "2\ttwo"
    assert desk.use("read_file", path="src/app.py", start=9) == "The file has 3 lines."
    assert "binary" in desk.use("read_file", path="logo.png")
    with pytest.raises(Refused, match=r"Similar: src/app\.py"):
        desk.use("read_file", path="app.py")
    with pytest.raises(InputError, match="Cannot search"):
        desk.use("search", pattern="(")


def test_a_long_file_says_where_it_continues(desk):
    write(desk.root, {"long.txt": "a line of text\n" * 5000})
    *lines, more = desk.use("read_file", path="long.txt").split("\n")
    assert more == f"[continues at line {len(lines) + 1} of 5000]"


def test_a_large_listing_closes_folders_and_counts_them():
    paths = ["README.md", *(f"src/{folder}/{n}.py" for folder in "ab" for n in range(400))]
    assert listing(paths) == "README.md\nsrc/a/ (400 files)\nsrc/b/ (400 files)"


def test_the_pages_of_a_diff_leave_nothing_out():
    diff = "+line\n" * 20_000 + "+" + "x" * 2 * PAGE
    assert "".join(page.rpartition("\n[page ")[0] for page in pages_of(diff)) == diff
