import pytest
from pydantic import ValidationError

from darkfactory.core.results import Plan, Question, Review, Scenarios, Task
from tests.core.sample_spec import BODIES, spec_with
from tests.support.cast import QUESTION, task

CRITERIA = ["AC-1", "AC-2"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"options": ["Hello"]}, "at least 2"),
        ({"options": ["Hello", *"abcde"]}, "at most 5"),
        ({"options": ["Hello", " Hello"]}, "options repeat"),
        ({"recommended": "Howdy"}, "must repeat one of the options"),
        ({"text": " "}, "at least 1 character"),
        ({"text": "?" * 501}, "at most 500"),
        ({"context": "?" * 1001}, "at most 1000"),
    ],
)
def test_a_question_is_closed_and_short(change, message):
    with pytest.raises(ValidationError, match=message):
        Question(**QUESTION | change)


def test_a_line_break_cannot_add_an_option_or_a_commit_trailer():
    question = Question(**QUESTION | {"options": ["Hello", "Hi\n   [3] Howdy"], "context": None})

    assert question.options == ("Hello", "Hi [3] Howdy")
    assert Task(**task("t1", title="Greet\n\nReviewed-by: Pat")).title == "Greet Reviewed-by: Pat"


def test_no_tasks_is_a_plan_only_with_a_reason_or_when_all_is_built():
    assert Plan(tasks=[], blocked_reason="There is no database.").problems(CRITERIA, [], 5) == []
    assert Plan(tasks=[]).problems(CRITERIA, CRITERIA, 5) == []
    assert Plan(tasks=[], blocked_reason=" ").problems(CRITERIA, ["AC-1"], 5) == [
        "No tasks: give some, or a concrete blocked_reason."
    ]


def test_a_plan_hears_of_all_its_faults_at_once():
    plan = Plan(tasks=[task("a"), task("A", criteria=["AC-9"])], blocked_reason="Also blocked.")

    assert plan.problems(CRITERIA, [], 1) == [
        "Duplicate task keys: a.",
        "Unknown criteria: AC-9.",
        "Criteria that no task covers: AC-2.",
        "Give tasks or a blocked_reason, not both.",
        "Too many tasks: 2, and the limit is 1.",
    ]


@pytest.mark.parametrize("key", ["../up", "a b", "-x", "", "a\n", "k" * 61])
def test_a_key_is_safe_in_a_ref_and_a_path(key):
    with pytest.raises(ValidationError, match="key"):
        Task(**task(key))


def test_scenarios_cover_what_was_asked_and_leave_standing_ones_alone():
    def scenario(key, *criteria):
        return {"key": key, "criteria": criteria, "kind": "new", "given": "a", "when": "b", "then": "c"}

    first = Scenarios(scenarios=[scenario("one", "AC-1")])
    assert first.problems(CRITERIA, []) == ["Criteria that no scenario covers: AC-2."]
    assert Scenarios(scenarios=first.scenarios, unobservable={"AC-2": "A log."}).problems(CRITERIA, []) == []

    again = Scenarios(scenarios=[scenario("one", "AC-1"), scenario("both", "AC-1", "AC-2")])
    assert again.problems(CRITERIA, ["AC-1"]) == [
        "Leave out what is only about criteria that you were not given: one."
    ]


@pytest.mark.parametrize("met", [[], ["AC-1"]])
def test_a_regression_scenario_needs_no_criteria(met):
    story = {"given": "a", "when": "b", "then": "c"}
    new = {"key": "new", "criteria": CRITERIA, "kind": "new", **story}
    survives = {"key": "survives", "criteria": [], "kind": "regression", **story}

    assert Scenarios(scenarios=[new, survives]).problems(CRITERIA, met) == []


def test_a_criterion_has_changed_when_a_requirement_that_it_names_has():
    requirements = BODIES["Functional Requirements"].replace("one click", "two clicks")
    untraced = spec_with({"Acceptance Criteria": BODIES["Acceptance Criteria"].replace(" (FR-2)", "")})

    assert spec_with({"Functional Requirements": requirements}).unchanged_since(spec_with()) == {"AC-2"}
    assert spec_with().unchanged_since(untraced) == {"AC-1", "AC-2"}


def test_a_review_needs_its_findings_and_a_reason_to_fail():
    with pytest.raises(ValidationError, match="findings"):
        Review(verdict="pass")
    with pytest.raises(ValidationError, match="a fail needs a blocking or major finding"):
        Review(verdict="fail", findings=[{"severity": "minor", "path": "a", "message": "Typo."}])
