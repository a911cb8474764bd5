"""The agent runtime inside a whole run: real commands, real crashes, and both providers."""

import re
import tracemalloc

import pytest

from darkfactory.agents.loop import OUTCOME_UNKNOWN
from darkfactory.core.facts import Coded, Failed
from darkfactory.ledger.leases import LeaseLost, acquire
from tests.support.cast import Held, call, last_heard, submit
from tests.support.driver_process import killed_afterwards
from tests.support.ledgers import calls_in
from tests.support.model_server import API_KEY, ModelServer
from tests.support.repos import git
from tests.support.waiting import eventually
from tests.support.world import World


def command(text, **more):
    return [call("run_command", command=text, **more)]


def approved(world, *files, **options):
    world.start(*files, **options).until("spec")
    world.decide("approve")
    return world.home.work(world.id) / "coder" / "tree"


def test_a_command_cut_off_by_a_kill_is_reported_as_unknown_and_not_run_again(world, cast):
    cast.will("coder", command("echo once >> ran.txt; sleep 600"), [call("submit_work", summary="Done.")])
    tree = approved(world)
    with killed_afterwards(world):
        eventually(lambda: (tree / "ran.txt").exists() and (tree / "ran.txt").read_text())

    world.finish()
    assert [last_heard(request) for request in cast.requests["coder"][1:]] == [OUTCOME_UNKNOWN]
    assert (world.repo / "ran.txt").read_text() == "once\n"
    assert len(cast.requests["planner"]) == 1
    assert world.status.tasks[0].attempts == 1


def test_a_model_call_cut_off_by_a_kill_is_charged_at_its_ceiling_and_made_again(world, cast):
    never = Held([])
    cast.will("coder", [call("write_file", path="early.py", content="A = 1\n")], never)
    approved(world)
    with killed_afterwards(world):
        assert never.asked.wait(120)

    world.finish()
    never.released.set()
    _, lost, again = calls_in(world.home.ledger, "coder")
    assert (lost.outcome, again.outcome) == ("ambiguous", "completed")
    assert lost.usd > again.usd + 0.3
    assert cast.requests["coder"][1] == cast.requests["coder"][2]
    assert (world.repo / "early.py").exists()
    assert world.status.tasks[0].attempts == 1


def test_a_driver_that_lost_its_lease_stores_and_runs_nothing(world, cast):
    late = Held(submit({"late.py": "A = 1\n"}))
    cast.will("coder", late)
    tree = approved(world)
    old = world.settle_in_background()
    assert late.asked.wait(120)
    while (successor := acquire(world.home.ledger.database, world.id)) is None:
        world.home.ledger.change(world.id, leased_at=0)
    late.released.set()

    with pytest.raises(LeaseLost):
        old.result(60)
    assert not (tree / "late.py").exists()
    assert world.facts(Coded) == world.facts(Failed) == []
    successor.release()
    world.finish()


def test_commands_that_hang_prompt_or_stay_behind_do_not_wedge_the_coder(world, cast):
    cast.will(
        "coder",
        command("echo started; sleep 600", timeout_seconds=10**9),
        command("read -p 'Name? ' name || echo no input"),
        command("sleep 600 & echo detached"),
        command("echo a\0b"),
        command("sleep 0.5; env"),
    )
    approved(world, policy={"command_seconds": 2})
    world.until("merge")
    hung, prompted, detached, odd, environment = map(last_heard, cast.requests["coder"][1:])
    assert re.fullmatch(r"started\n\[killed after \d+ s: it passed its timeout limit\]", hung)
    assert prompted == "no input"
    assert detached == "detached"
    assert "null" in odd
    assert "PATH=" in environment
    assert not re.search(rf"{API_KEY}|\[masked\]|PYTEST_", environment)


def test_of_200_megabytes_of_output_the_model_sees_the_ends_and_can_find_the_middle(world, cast):
    def find(request):
        (name,) = re.findall(r"as output (\w+)", last_heard(request))
        cast.will("coder", lambda found: fetch(name, found))
        return [call("retrieve_context", output=name, find="the needle")]

    def fetch(name, request):
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return [call("retrieve_context", output=name, offset=int(re.findall(r"\d+", last_heard(request))[0]))]

    def flood(_):
        tracemalloc.start()
        hay = "yes hay | head -c 100000000"
        return command(f"echo first; {hay}; echo the needle; {hay}; echo last")

    peaks = []
    cast.will("coder", flood, find)
    world.start().until("merge")
    shown, found, fetched = map(last_heard, cast.requests["coder"][1:])
    assert re.fullmatch(r"first\n.*bytes left out.*last\n\[retrieve_context .*", shown, re.DOTALL)
    assert len(shown) < 20_000
    assert found.startswith("offset 100000006: ")
    assert fetched.startswith("the needle\nhay\n")
    assert fetched.endswith("[continues at offset 100040006 of 200000022]")
    assert peaks[0] < 20_000_000
    for stored in (world.home.path / "evidence").iterdir():
        stored.unlink()


def test_an_edit_reaches_the_base_branch_with_every_other_byte_as_it_was(world, cast):
    legacy = b"caf\xe9 = 1\r\nth\xe9 = 2\r\nlast"
    edit = call("edit_file", path="legacy.ini", old="1\nth\\xe9", new="3\nmat\\xe9")
    cast.will("coder", [edit, call("submit_work", summary="Done.")])
    world.start({"legacy.ini": legacy}).finish()
    assert (world.repo / "legacy.ini").read_bytes() == b"caf\xe9 = 3\r\nmat\xe9 = 2\r\nlast"


def test_repeating_ends_in_a_question_and_guidance_continues_with_the_work_kept(world, cast):
    cast.will("coder", [call("write_file", path="kept.py", content="A = 1\n")], *[command("false")] * 7)
    asking = world.start().until("failure")
    assert "repeating itself without progress" in asking.text
    assert world.status.waiting_for == "escalation"

    world.decide("retry", "Skip that command.")
    world.finish()
    assert "Skip that command." in last_heard(cast.requests["coder"][-1])
    assert (world.repo / "kept.py").exists()
    assert world.status.tasks[0].attempts == 1


def test_a_whole_run_on_bedrock_with_a_model_and_an_effort_for_each_role(tmp_path, cast):
    roles = {
        "coder": {"model": "claude-opus-5-6", "effort": "max"},
        "security_reviewer": {"model": "eu.anthropic.claude-haiku-5-5", "effort": "low"},
    }
    cast.will("coder", command("true"))
    with ModelServer(cast, bedrock=True) as server:
        world = World(tmp_path, cast, server).start(policy={"roles": roles})
        world.finish()
    assert server.violations == []
    assert git(world.repo, "log", "-1", "--format=%s") == "Do t1"
    usual = {("global.anthropic.claude-sonnet-5-6", None)}
    assert {
        role: {(request["model"], request.get("output_config", {}).get("effort")) for request in requests}
        for role, requests in cast.requests.items()
    } == dict.fromkeys(("requirements", "planner", "code_reviewer", "documenter"), usual) | {
        "coder": {("global.anthropic.claude-opus-5-6", "max")},
        "security_reviewer": {("eu.anthropic.claude-haiku-5-5", "low")},
    }
    for role, (taken, given) in {"coder": (4, 20), "security_reviewer": (0.1, 0.5)}.items():
        row = calls_in(world.home.ledger, role)[0]
        assert row.usd == pytest.approx((row.input * taken + row.output * given) / 1e6)
