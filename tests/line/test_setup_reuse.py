"""A stored setup is reused for as long as it fits, and never shows a commit anything but its own files."""

import os

import pytest
from filelock import FileLock

from darkfactory.actions.checks import run_checks
from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import prune
from darkfactory.actions.settings import Operator
from darkfactory.actions.workspace import Project, Workspace
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.mirror import dates_every_write
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.adapters.stop import Stop
from darkfactory.core.config import Config
from darkfactory.core.policy import Policy
from tests.support.repos import fetched, make_repo, propose


class Judge:
    """Runs `command` on changes to one base commit."""

    def __init__(self, folder, files, command, **config):
        self.command, self.began, clone = command, [], Clone(folder / "clone")
        self.project = Project(
            home=Home(folder / "home"),
            operator=Operator(Policy(), SandboxSettings(), ModelAccess()),
            policy=Policy(),
            config=Config(**config),
            clone=clone,
            stop=Stop(),
            repo="shop",
            base=fetched(clone, make_repo(folder / "shop", files)),
            hosts=(),
            work=folder / "work",
            begin=lambda phase, _: self.began.append(phase),
        )

    def check(self, changes, command):
        project = self.project
        commit = propose(project.clone, project.base, changes) if changes else project.base
        self.began.clear()
        return run_checks(Workspace(project, project.work / "clean"), commit, [command])[0]

    def __call__(self, changes):
        """What it printed, and whether setup had to run."""
        output = self.check(changes, f"{self.command}; false").output
        return output.removesuffix("\n[exit code 1]"), "setup" in self.began


def test_an_editable_install_is_reused_and_loads_the_commit_being_judged(tmp_path):
    manifest = """[project]\nname = "shop"\nversion = "1"\nreadme = "README.md"
        [build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n"""
    files = {"pyproject.toml": manifest, "README.md": "Shop", "src/shop/__init__.py": "print('old')"}
    setup = ("python3 -m venv --without-pip .venv", "python3 -m pip install -e .", "touch .env")
    command = ".venv/bin/python -c 'import shop'"
    judge = Judge(tmp_path, files, command, setup=setup, env={"PIP_PYTHON": ".venv"})

    assert judge({}) == ("old", True)
    assert judge({"src/shop/__init__.py": "print('new')", "README.md": "The shop"}) == ("new", False)
    moved = {"src/shop/__init__.py": "from shop import cart", "src/shop/cart.py": "print('cart')"}
    assert judge(moved) == ("cart", False)


BUNDLED = {".gitignore": "dist/\n", "src/a.js": "a", "server/app.py": "", "package.json": "{}"}
BUNDLE = "mkdir -p dist && cat src/*.js >dist/bundle"


def test_an_ignored_bundle_that_setup_makes_never_outlives_its_sources(tmp_path):
    judge = Judge(tmp_path, BUNDLED, "cat dist/bundle", setup=(BUNDLE,))

    assert judge({}) == ("a", True)
    assert judge({"src/a.js": "A"}) == ("A", True)
    assert judge({"src/b.js": "b"}) == ("ab", True)
    assert judge({"src/b.js": "B"}) == ("aB", True)
    assert judge({"src/b.js": "b"}) == ("ab", False)
    assert judge({"package.json": "{ }"}) == ("a", True)
    assert judge({}) == ("a", False)
    assert len(list(judge.project.home.setups.glob("*/tree"))) == 1, "only the base's is shared"


def test_an_ignored_bundle_that_build_makes_is_made_for_each_commit(tmp_path):
    judge = Judge(tmp_path, BUNDLED, "cat dist/bundle", setup=("mkdir node_modules",), build=(BUNDLE,))

    assert judge({}) == ("a", True)
    assert judge({"src/a.js": "A", "server/app.py": "1"}) == ("A", False)


def test_a_copy_of_a_package_that_setup_makes_follows_its_top_module(tmp_path):
    files = {"pyproject.toml": "", "shop/__init__.py": "old"}
    judge = Judge(tmp_path, files, "cat installed/__init__.py", setup=("cp -r shop installed",))

    assert judge({"shop/__init__.py": "new"}) == ("new", True)


def test_files_that_a_commit_adds_to_a_folder_of_setups_win_and_the_rest_stays(tmp_path):
    setup = ("mkdir -p vendor/js && printf 1 >vendor/js/a && printf 2 >vendor/js/b",)
    judge = Judge(tmp_path, {"app": ""}, "cat vendor/js/*", setup=setup)

    assert judge({"vendor/js/b": "B", "vendor/js/c": "C"})[0] == "1BC"


def test_a_new_name_in_a_folder_that_setup_only_listed_runs_it_again(tmp_path):
    files = {"plugins/a/main": "", "app/main": ""}
    judge = Judge(tmp_path, files, "cat ~/index", setup=("echo plugins/* >~/index",))

    assert judge({}) == ("plugins/a", True)
    assert judge({"plugins/b/main": ""}) == ("plugins/a plugins/b", True)
    assert judge({"plugins/a/more": "", "plugins/a/main": "1", "app/more": ""}) == ("plugins/a", False)


def test_the_copy_of_a_setup_is_kept_and_no_write_reaches_the_next_use(tmp_path):
    setup = ("mkdir -p lib/deps && printf 1 >lib/deps/a && printf 2 >lib/deps/b && printf 3 >~/c",)
    judge = Judge(tmp_path, {"lib/app": ""}, "cat lib/deps/* ~/*", setup=setup)
    judge({})
    judge.check({}, "printf X >lib/deps/a; printf X >lib/deps/new; rm ~/c")
    untouched = judge.project.work / "clean/tree/lib/deps/b"
    copied_at = untouched.stat().st_ctime_ns

    assert judge({"other": ""}) == ("123", False)
    assert (untouched.stat().st_ctime_ns == copied_at) == dates_every_write(tmp_path)

    (outside := tmp_path / "outside").mkdir()
    judge.check({}, f"mv lib moved; ln -s {outside} lib")
    assert judge({}) == ("123", False)
    assert not list(outside.iterdir())


def test_an_old_setup_is_pruned_unless_somebody_holds_its_lock(tmp_path):
    judge = Judge(tmp_path, {"app": ""}, "cat made", setup=("printf 1 >made",))
    judge({})
    home = judge.project.home
    [layer] = [path for path in home.setups.iterdir() if path.is_dir()]
    assert prune(home) == 0

    os.utime(layer, (0, 0))
    with FileLock(f"{layer}.lock"):
        assert prune(home) == 0
    assert prune(home) == 1
    assert judge({}) == ("1", True)


REPORT = '<testsuite><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>'


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"run": "cp made.xml r.xml; false", "folder": "a b", "report": "r.xml"}, (1, 2, ("b",))),
        ({"run": "false", "folder": "a b", "report": "made.xml"}, (1, 0, ())),
        ({"run": "false; true", "folder": "missing"}, (1, 0, ())),
        ({"run": "sleep 600", "timeout": 1}, (None, 0, ())),
    ],
)
def test_a_check_has_its_own_folder_report_and_timeout(tmp_path, table, expected):
    judge = Judge(tmp_path, {"a b/made.xml": REPORT}, "", checks=(table,))
    check = judge.check({}, *judge.project.config.checks)

    assert (check.exit_code, check.tests_run, check.failed_tests) == expected
