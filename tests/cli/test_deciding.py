import shlex

from darkfactory.core.facts import Decided, Directed
from tests.support.cast import QUESTION, call, last_heard, plan, review, submit, task
from tests.support.model_server import NO_CREDIT
from tests.support.repos import commit, git

SIZE = {"text": "How many?", "options": ["2", "1", "5"], "recommended": "5"}


def answers(world):
    return [each.answer for each in world.run.answers]


def test_answers_are_given_by_number_in_words_at_a_prompt_or_as_recommended(world, cast, darkfactory):
    rounds = [[QUESTION | {"text": f"Greeting {n}?"}, SIZE | {"text": f"How many {n}?"}] for n in range(3)]
    cast.will("requirements", *([call("emit_questions", questions=each)] for each in rounds))
    world.start().until("questions")
    assert "each of the 2 questions" in darkfactory.refuses("answer", world.id, "1")
    assert f"darkfactory answer {world.id}" in darkfactory("approve", world.id, "--yes", code=2).stderr
    assert "--recommended" in darkfactory("answer", world.id, typed="1\n", code=2).stderr

    assert "Greeting 0? Hi" in darkfactory("answer", world.id, "2", "1", "--name", "Sam").stdout
    world.until("questions")
    assert "[3] 5 (recommended)" in darkfactory("answer", world.id, typed="Grüß dich\n\n").stdout
    world.until("questions")
    darkfactory("answer", world.id, "--recommended")

    assert answers(world) == ["Hi", "1", "Grüß dich", "5", "Hello", "5"]
    assert [(each.by, each.via) for each in world.facts(Decided)] == [("Sam", "cli"), *[("robin", "cli")] * 2]


def test_approve_shows_the_spec_and_only_a_yes_approves_it(world, darkfactory):
    world.start().until("spec")

    assert "The greeting names the visitor." in darkfactory("approve", world.id, typed="\n", code=1).stdout
    assert "--yes" in darkfactory("approve", world.id, code=2).stderr
    assert not world.run.frozen

    assert "`darkfactory up` continues" in darkfactory("approve", world.id[:3], typed="y\n").stdout
    assert world.run.frozen
    assert "nothing to approve" in darkfactory.refuses("approve", world.id, "--yes")

    world.until("merge")
    darkfactory("approve", world.id, "--yes")
    assert world.settle().outcome == "merged"


def test_revise_then_reject(world, cast, darkfactory):
    world.start().until("spec")
    assert darkfactory.refuses("revise", world.id, " ") == "Say what should change."

    darkfactory("revise", world.id, 'Mind `$HOME`; "really"')
    world.until("spec")
    assert 'Mind `$HOME`; "really"' in last_heard(cast.requests["requirements"][-1])

    darkfactory("reject", world.id, "Not now")
    assert world.run.outcome == "rejected"


def test_an_escalation_is_retried_with_guidance_and_then_waived(world, cast, darkfactory):
    cast.will("code_reviewer", review(("major", "Too slow.")), review(("major", "Still slow.")))
    world.start(policy={"attempts": 1}).until("task")

    darkfactory("retry", world.id, "Try a cache")
    [name] = world.until("task").waivable
    assert "Try a cache" in last_heard(cast.requests["coder"][-1])

    assert name in darkfactory.refuses("waive", world.id, "other", "--reason", "Fine")
    darkfactory("waive", world.id, name, "--reason", "Few visitors")
    assert "Few visitors" in world.until("merge").text


def test_work_is_exported_finished_by_hand_and_handed_back(world, cast, darkfactory):
    def blocked(content):
        return submit({"half.py": content}, blocked_reason="Stuck.")

    cast.will("planner", plan(task("first")))
    cast.will("coder", blocked("A = 1\n"), blocked("A = 2\n"))
    world.start().until("spec")
    assert "has not written any code" in darkfactory.refuses("export", world.id)
    world.until("task")
    git(world.repo, *shlex.split(darkfactory("export", world.id).stdout)[1:])
    world.decide("retry", "Go on")
    world.until("task")

    assert "Choose one of: first" in darkfactory.refuses("export", world.id, "--task", "second")
    exported = darkfactory.json("export", world.id, "--task", "first")
    git(world.repo, *shlex.split(exported["command"])[1:])
    git(world.repo, "switch", "--quiet", exported["branch"])
    commit(world.repo, {"rest.py": "B = 1\n"})
    git(world.repo, "switch", "--quiet", "main")
    assert "no commit or branch" in darkfactory.refuses("retry", world.id, "--from-commit", "typo")
    darkfactory("retry", world.id, "--from-commit", exported["branch"])
    world.finish()

    assert [(world.repo / name).read_text() for name in ("half.py", "rest.py")] == ["A = 2\n", "B = 1\n"]


def test_steer_amend_and_cancel(world, cast, darkfactory):
    world.start()
    assert "nothing to retry" in darkfactory.refuses("retry", world.id)
    darkfactory("steer", world.id, "Keep it small")
    world.until("merge")
    assert "Keep it small" in last_heard(cast.requests["requirements"][0])

    darkfactory("amend", world.id, "Add a farewell")
    assert world.until("spec").text.startswith("Version 2")

    darkfactory("cancel", world.id)
    assert (world.run.outcome, world.run.asking) == ("cancelled", None)
    assert "it was cancelled" in darkfactory.refuses("cancel", world.id)
    assert [each.verb for each in world.facts(Directed)] == ["steer", "amend", "cancel"]


def test_retry_stops_waiting_for_credit(world, cast, darkfactory):
    cast.will("requirements", NO_CREDIT)
    world.start().settle()
    assert darkfactory.json("status", world.id)["waiting_for"] == "quota"

    darkfactory("retry", world.id)

    assert world.status.state == "running"


def test_watching_in_a_terminal_asks_in_place_and_a_stray_key_decides_nothing(world, darkfactory):
    world.start().until("spec")

    screen = darkfactory.in_a_terminal("watch", world.id, typed="r\nreject\n", code=1)

    assert "Type one of those words in full." in screen
    assert f"Run {world.id} was rejected" in screen
