import re
import subprocess
import sys

from darkfactory.actions.intake import Submission, prepare
from darkfactory.cli.dashboard import standing
from darkfactory.cli.dialogue import briefing_for
from darkfactory.cli.reporting import describe
from darkfactory.deployments.station import Station
from tests.support.cast import QUESTION, Held, call, ready, submit
from tests.support.ledgers import calls_in
from tests.support.waiting import eventually

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\rforged\u202e"


def test_status_has_its_public_shape_from_queued_to_merged(world, cast, darkfactory):
    criteria = "- AC-1 (FR-1): Given files_to_prompt [a], when I visit, then I am greeted."
    cast.will("requirements", ready({"Acceptance Criteria": criteria}))
    assert darkfactory.json("status") == []
    world.start()
    assert "Dark Factory is not running" in darkfactory("status").stdout

    world.until("spec")
    waiting = darkfactory.json("status", world.id)
    public = {"id": world.id, "stage": "refine", "state": "waiting", "waiting_for": "spec_approval"}
    assert waiting.items() >= (public | {"tasks": [], "url": None}).items()

    listed = darkfactory("status").stdout
    assert re.search(rf"{world.id} waits for anyone, since .*: Approve the spec", listed)
    assert f"darkfactory approve {world.id}\n" in listed

    world.until("merge")
    shown = darkfactory("status", world.id).stdout
    assert "  t1: done. Do t1\n  docs: no change. Update the documentation\n" in shown
    assert "files_to_prompt [a]" in shown and "\\" not in shown

    world.finish()
    [merged] = darkfactory.json("status")
    assert (merged["state"], merged["waiting_for"]) == ("merged", None)
    assert merged["tasks"] == [{"key": "t1", "state": "merged", "attempts": 1}]
    assert [each["key"] for each in merged["upkeep"]] == ["docs"]
    assert merged["cost_usd"] > waiting["cost_usd"] > 0


def test_the_dashboard_shows_the_task_the_agents_last_call_and_the_spend(world, cast, darkfactory):
    held = Held(submit({"a.py": ""}))
    cast.will("coder", [call("run_command", command="echo one\necho two")], held)
    world.start().until("spec")
    world.decide("approve")
    settled = world.settle_in_background()
    eventually(held.asked.is_set)

    top, task, step, agent = (text for text, _ in standing(world.home.ledger, world.run))
    spent = sum(each.usd for each in calls_in(world.home.ledger) if each.outcome != "ambiguous")
    described, ceiling = describe(Station(world.home), world.id), world.home.ledger.cost(world.id) - spent
    shown = darkfactory("status", world.id).stdout
    held.released.set()
    settled.result()

    assert (described["cost_usd"], described["in_flight_usd"]) == (round(spent, 4), round(ceiling, 4))
    assert f" ${spent:.2f} " in shown and f"under way may add up to ${ceiling:.2f}." in shown
    assert top == f"Coding t1 | 20% | ${spent:.2f} so far, of a $50.00 cap"
    assert task.split() == [">", "1/1", "coding", "t1:", "Do", "t1"]
    assert step.endswith(" Working on t1")
    assert agent == "  coder: run_command echo one echo two"

    usual = world.home.ledger.cost(world.finish().id)
    world.start().until("spec")
    assert f"a whole run: ${usual:.2f}, from the one earlier run" in briefing_for(
        world.home.ledger, world.run
    )


def test_a_run_is_named_by_any_start_of_its_id_that_fits_no_other(world, darkfactory):
    requested = prepare(world.home, Submission("Greet", [str(world.start().repo)]))
    for run_id in ("ioabc", "ioabc-2", "ioxyz"):
        world.home.ledger.create(run_id, requested)

    assert darkfactory.json("status", "ioabc")["id"] == "ioabc"
    assert darkfactory.json("status", "iox")["id"] == "ioxyz"
    assert "could mean ioabc-2, ioabc" in darkfactory.refuses("cancel", "ioa")
    assert "There is no run '%'" in darkfactory.refuses("cancel", "%")
    assert not any(row.ended for row in world.home.ledger.rows())


def test_hostile_text_stays_text_on_the_screen(world, cast, darkfactory):
    question = QUESTION | {"text": f"Which{HOSTILE}?", "options": ["Hello", f"Hi\n   [3] {HOSTILE}"]}
    hiding = (
        f"Seen {HOSTILE} <span hidden>tagged</span> [link](/ 'titled') [conceal]styled[/conceal] &#27;[2J"
    )
    cast.will("requirements", [call("emit_questions", questions=[question])], ready({"Scope": hiding}))
    world.start(request=f"Greet {HOSTILE}").until("questions")

    asked = darkfactory.in_a_terminal("status", world.id)
    assert not re.search(r"^ *\[3\]", asked, re.MULTILINE)
    world.decide("answer", answers=(HOSTILE,))
    world.until("spec")
    spec = darkfactory.in_a_terminal("approve", world.id, typed="n\n", code=1)

    for screen in (asked, spec, darkfactory("status", world.id).stdout):
        unstyled = re.sub(r"\x1b\[[\d;]*m", "", screen).replace("\r\n", "\n")
        assert "forged" in unstyled
        assert not set(unstyled) & set("\x1b\x07\x9b\r\u202e")
    assert all(word in spec for word in ("span hidden", "titled", "[conceal]styled"))


def test_a_terminal_that_lacks_a_character_shows_an_escape(world, darkfactory):
    world.start(request="名前 please")
    darkfactory.env["PYTHONIOENCODING"] = "ascii"

    assert r"\u540d\u524d please" in darkfactory("status").stdout


def test_wrong_usage_exits_with_2(darkfactory):
    assert "No such option" in darkfactory("status", "--jsno", code=2).stderr


def test_starting_loads_no_library_that_only_some_commands_need():
    def loaded(names):
        code = f"import sys; from darkfactory.cli.main import *; app_for({names}); print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    heavy = {"prefect", "anthropic", "playwright", "gitlab", "boto3", "alembic", "markdown_it", "sqlalchemy"}
    heavy.add("pydantic_settings")
    assert not heavy & loaded("COMMANDS")
    assert "pydantic" not in loaded("[]")
