from typing import get_args

import pytest
from pydantic import ValidationError

from darkfactory.core.contract import explain
from darkfactory.core.script import Script, Step
from darkfactory.core.script_filling import filled
from darkfactory.core.script_verbs import Verb

GOTO, EXPECT = {"do": "goto", "path": "/"}, {"do": "expect_text", "text": "Hi"}


def refusal(model, **fields):
    with pytest.raises(ValidationError) as caught:
        model(**fields)
    return explain(caught.value)


def test_the_smallest_script_survives_storage():
    script = Script(steps=[GOTO, EXPECT])
    assert Script.model_validate_json(script.model_dump_json()) == script
    assert [step.asserts for step in script.steps] == [False, True]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"do": "goto"}, "goto needs path"),
        ({"do": "click"}, "exactly one of role, label, text, selector"),
        ({"do": "click", "text": "a", "selector": "a"}, "exactly one of"),
        ({"do": "click", "name": "Save"}, "name needs a role"),
        ({"do": "fill", "label": "Title"}, "fill needs value"),
        ({"do": "reload", "path": "/"}, "reload does not use path"),
        ({"do": "expect_text", "text": " "}, "must not be blank"),
        ({"do": "expect_count", "role": "row", "count": -1}, "count"),
    ],
)
def test_a_step_that_does_not_fit_its_verb(fields, message):
    assert message in refusal(Step, **fields)


def test_an_empty_value_and_a_zero_count_are_values():
    assert Step(do="fill", label="Title", value="").describe() == 'fill label="Title" value=""'
    assert Step(do="expect_count", role="row", count=0).describe() == 'expect_count role="row" count=0'


def test_a_description_is_one_short_line():
    text = Step(do="fill", label="Body", value="line\n" * 500).describe()
    assert len(text) < 120 and "\n" not in text


@pytest.mark.parametrize(
    "path", ["http://a.example/", "//a.example", "/\\a.example", "/\t/a.example", "a", ""]
)
def test_paths_stay_in_the_application(path):
    assert "with no host" in refusal(Step, do="goto", path=path)


@pytest.mark.parametrize(
    ("steps", "message"),
    [([], "at least 1"), ([GOTO], "expectation"), ([EXPECT], "first step"), ([GOTO] + [EXPECT] * 200, "200")],
)
def test_a_script_that_cannot_prove_anything(steps, message):
    assert message in refusal(Script, steps=steps)


def test_the_schema_explains_every_verb():
    description = Step.model_json_schema()["properties"]["do"]["description"]
    assert [verb for verb in get_args(Verb) if verb not in description] == []


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(", "not a regular expression"),
        (r"\p{L}", "not a regular expression"),
        ("a*", "empty text"),
        ("(?P<n>a)", "another name"),
        ("{{password.kim}}", "cannot hold a password"),
        ("((a{999}){999}){999}", "repeats too often"),
        ("a" * 1001, "longer than"),
    ],
)
def test_a_pattern_that_cannot_be_used(pattern, message):
    assert message in refusal(Step, do="expect_text", pattern=pattern)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([GOTO, EXPECT | {"text": "{{id}}"}], "step 2: {{id}} has no value"),
        ([GOTO, EXPECT | {"text": "{{n}}"}], "{{n}} has no value"),
        ([GOTO, EXPECT, {"do": "repeat", "times": 2}], "step 3: repeat needs"),
        ([GOTO, {"do": "repeat", "times": 100, "count": 11}, *[EXPECT] * 11], "at most 1000"),
    ],
)
def test_values_and_repeats_are_checked_before_a_play(steps, message):
    assert message in refusal(Script, steps=steps)


def test_what_a_script_needs_and_claims():
    absent = {"do": "expect_count", "role": "row", "count": 0}
    request = {"do": "request", "path": "/{{!password.sam}}", "headers": {"Key": "{{password.kim}}"}}
    assert Script(steps=[request, absent]).accounts == {"kim"}


@pytest.mark.parametrize(
    ("fields", "field", "expected"),
    [
        ({"do": "goto", "path": "/{{x}}?q={{x}}"}, "path", "/a/b%20%22c%22&?q=a%2Fb%20%22c%22%26"),
        ({"do": "request", "path": "/", "body": '"{{x}}"'}, "body", r'"a/b \"c\"&"'),
        (
            {
                "do": "request",
                "path": "/",
                "body": "{{x}}",
                "headers": {"content-TYPE": "x-www-form-urlencoded"},
            },
            "body",
            "a%2Fb%20%22c%22%26",
        ),
        (
            {"do": "run", "command": r"""a \' {{x}} "'{{x}}" """},
            "command",
            r"""a \' 'a/b "c"&' "'a/b \"c\"&" """,
        ),
        ({"do": "expect_order", "texts": ["{{x}}", "{{!x}}"]}, "texts", ('a/b "c"&', "{{x}}")),
    ],
)
def test_a_value_stays_a_value(fields, field, expected):
    assert getattr(filled(Step(**fields), {"x": 'a/b "c"&'}), field) == expected
