from tests.support.cast import call
from tests.support.exported import run_exported
from tests.support.meddling import begin
from tests.support.world import CHECKED


def test_a_runs_passing_scripts_become_tests(world, cast, darkfactory):
    steps = [{"do": "run", "command": "cat index.html"}, {"do": "expect_text", "text": "Hello"}]
    cast.will("tester", [call("submit_script", steps=steps)])
    begin(world, {"darkfactory.toml": CHECKED + "[uat]\n"}).until("spec")
    assert "no acceptance script" in darkfactory.refuses("export", world.id, "--tests", "uat")

    world.until("merge")
    exported = darkfactory.json("export", world.id, "--tests", "uat")
    assert (exported["module"], exported["scenarios"]) == ("uat/test_greet_by_name.py", ["greeted"])
    assert "--base-url" not in darkfactory("export", world.id, "--tests", "uat").stdout

    (world.folder / "uat/index.html").write_text("Hello")
    assert run_exported(world.folder / "uat") == {"test_greeted": "passed"}
