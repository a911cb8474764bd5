"""An application on real PostgreSQL and Redis, through a whole run."""

from tests.support.cast import call, script, submit
from tests.support.meddling import begin, faults, shell, told
from tests.support.noticeboard import NOTICEBOARD, PAGE
from tests.support.repos import write
from tests.support.sandboxes import linux_only
from tests.support.world import CHECKED


def test_the_coder_the_gate_and_acceptance_each_get_empty_services_and_this_commits_build(world, cast):
    use_services = shell("cd api && sh check.sh")
    cast.will("coder", [use_services], submit({"page.html": PAGE.replace("Notice", "Today")}))
    cast.will("tester", script("Today: Open"))
    begin(world, NOTICEBOARD).until("merge")

    assert "CREATE TABLE" in told(cast, "coder", 1) and "[exit code" not in told(cast, "coder", 1)
    assert "is not run here for you" in told(cast, "coder", 0)
    assert "a reader may not have: db" in told(cast, "documenter", 0)
    assert not world.run.base_checks.faults and faults(world) == [[]]
    assert [played.passed for played in world.run.acceptance.played.values()] == [True]


SWAPPER = """
import ctypes, os, sys
os.symlink(sys.argv[1], "other")
while True:
    ctypes.CDLL(None).renameat2(-100, b"notes", -100, b"other", 2)  # swaps the two in one step
"""


@linux_only
def test_a_service_that_swaps_a_folder_for_a_link_cannot_make_a_search_read_outside(world, cast, tmp_path):
    write(private := tmp_path / "private", {"a.txt": "theirs"})
    start = f"test -e go && exec python3 go {private}; exec sleep 600"
    config = f'{CHECKED}[services.swapper]\nstart = "{start}"\nready = "test ! -e go -o -e other"\n'
    searches = [call("search", pattern="ours|theirs", path="notes") for _ in range(40)]
    cast.will("coder", [call("write_file", path="go", content=SWAPPER), shell("true"), *searches])
    cast.will("coder", lambda _: world.direct("cancel") or ["Done."])
    begin(world, {"darkfactory.toml": config, "notes/a.txt": "ours", ".gitignore": "other\n"}).until("spec")
    world.decide("approve")
    world.settle()

    found = told(cast, "coder", 1)
    assert "notes/a.txt:1:ours" in found and "theirs" not in found
