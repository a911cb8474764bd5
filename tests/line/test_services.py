"""An application on real PostgreSQL and Redis, through a whole run."""

from tests.support.cast import script, submit
from tests.support.meddling import begin, faults, shell, told
from tests.support.noticeboard import NOTICEBOARD, PAGE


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
