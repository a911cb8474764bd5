import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkfactory.core.script import Script, Step
from darkfactory.core.script_strength import lost_inputs, weakened

GOTO = {"do": "goto", "path": "/"}
SAVE = {"do": "click", "role": "button", "name": "Save"}
SAVED = {"do": "expect_text", "text": "Saved it"}
NO_ERROR = {"do": "expect_no_text", "text": "An error"}
FORBIDDEN = {"do": "expect_status", "status": 403}
TAB_TO, ENTER = SAVE | {"do": "tab_to"}, {"do": "press", "value": "Enter"}
CAPTURE = {"do": "expect_text", "pattern": r"Order (?P<id>\d+)"}
MARKUP = {"do": "fill", "label": "Title", "value": "<b>"}
REMOVE = {"do": "request", "method": "POST", "path": "/remove"}
ROLE, AGREE = {"do": "select", "label": "Role", "value": "Admin"}, {"do": "check", "label": "Agree"}
UPLOAD = MARKUP | {"do": "upload", "filename": "evil.exe"}


def password_of(account):
    return {"do": "fill", "label": "Password", "value": f"{{{{password.{account}}}}}", "actor": "sam"}


def scripts_of(old, new):
    return Script(steps=[GOTO, *old]), Script(steps=[GOTO, *new])


def losses(old, new):
    return weakened(*scripts_of(old, new))


REPAIRS = {
    "a renamed button": ([SAVE, SAVED], [SAVE | {"name": "Keep"}, SAVED]),
    "a longer way": ([SAVE, SAVED], [GOTO, SAVE, SAVE, SAVED]),
    "a page that has moved": ([GOTO | {"path": "/old"}, SAVED], [GOTO | {"path": "/new"}, SAVED]),
    "a field that is gone": ([MARKUP, SAVE, SAVED], [SAVE, SAVED]),
    "a new field": ([MARKUP, SAVED], [MARKUP, MARKUP | {"label": "Year", "value": "1"}, SAVED]),
    "the same request": ([REMOVE | {"method": "GET"}, SAVED], [{"do": "request", "path": "/remove"}, SAVED]),
    "a fuller text": ([SAVED], [SAVED | {"text": "Saved it twice"}]),
    "a narrower place": ([SAVED], [SAVED | {"role": "alert"}]),
    "another assertion": ([SAVED], [NO_ERROR, SAVED]),
    "more presses of Tab": ([ENTER, SAVED], [{"do": "press", "value": "Tab"}, ENTER, SAVED]),
    "a renamed keyboard target": ([TAB_TO, SAVED], [TAB_TO | {"name": "Keep"}, SAVED]),
    "signing in again": ([password_of("kim"), SAVED], [password_of("kim"), password_of("kim"), SAVED]),
}
WEAKENINGS = {
    "a dropped assertion": ([SAVED, NO_ERROR], [SAVED]),
    "a shorter text": ([SAVED], [SAVED | {"text": "Saved"}]),
    "a wider place": ([SAVED | {"role": "alert"}], [SAVED]),
    "absence of a longer text": ([NO_ERROR], [NO_ERROR | {"text": "An error!"}]),
    "absence from a narrower place": ([NO_ERROR], [NO_ERROR | {"role": "heading"}]),
    "another order": ([SAVED, NO_ERROR], [NO_ERROR, SAVED]),
    "checking before acting": ([SAVE, SAVED, SAVE, NO_ERROR], [SAVE, SAVED, NO_ERROR, SAVE]),
    "another actor": ([SAVED | {"actor": "sam"}], [SAVED | {"actor": "kim"}]),
    "another's password": ([password_of("sam"), SAVED], [password_of("kim"), SAVED]),
    "one click for two": ([SAVE | {"do": "double_click"}, SAVED], [SAVE, SAVED]),
    "the mouse for the keyboard": ([TAB_TO, ENTER, SAVED], [SAVE, SAVED]),
    "focus given for free": ([ENTER, SAVED], [ENTER | {"label": "Title"}, SAVED]),
    "no reload": ([{"do": "reload"}, SAVED], [SAVE, SAVED]),
    "fewer rounds": (
        [{"do": "repeat", "times": 5}, SAVE, SAVED],
        [{"do": "repeat", "times": 4}, SAVE, SAVED],
    ),
    "an excused error page": ([FORBIDDEN, GOTO, NO_ERROR], [FORBIDDEN, GOTO, FORBIDDEN, NO_ERROR]),
    "an excused crash": ([SAVE, SAVED], [SAVE, FORBIDDEN | {"status": 500}, GOTO, SAVED]),
    "a request for a button": ([SAVE, SAVED], [{"do": "request", "path": "/save"}, GOTO, SAVED]),
    "an address for a link": ([SAVE | {"role": "link"}, SAVED], [GOTO | {"path": "/saved"}, SAVED]),
    "another request": ([REMOVE, FORBIDDEN], [REMOVE | {"path": "/admin"}, FORBIDDEN]),
    "another body": ([REMOVE | {"body": '{"id": 1}'}, FORBIDDEN], [REMOVE | {"body": "{}"}, FORBIDDEN]),
    "another header": ([REMOVE, FORBIDDEN], [REMOVE | {"headers": {"X-CSRFToken": "wrong"}}, FORBIDDEN]),
    "a dismissed dialog": ([SAVE, NO_ERROR], [SAVE | {"dialog": "dismiss"}, NO_ERROR]),
    "input written over": ([MARKUP, SAVE, SAVED], [MARKUP, MARKUP | {"value": "b"}, SAVE, SAVED]),
    "harmless input": ([MARKUP, SAVE, SAVED], [MARKUP | {"value": "b"}, SAVE, SAVED]),
    "another command": (
        [{"do": "run", "command": "save"}, SAVED],
        [{"do": "run", "command": "echo Saved it"}, SAVED],
    ),
    "a value captured anew": ([CAPTURE, SAVED], [CAPTURE, CAPTURE | {"pattern": "(?P<id>.)"}, SAVED]),
}


@pytest.mark.parametrize("name", REPAIRS)
def test_a_repair_may_change_the_way(name):
    assert losses(*REPAIRS[name]) == []


@pytest.mark.parametrize("name", WEAKENINGS)
def test_a_repair_may_not_prove_less(name):
    assert losses(*WEAKENINGS[name])


LOST_INPUTS = {
    "a text": (MARKUP, [SAVE, SAVED]),
    "a text entered too late": (MARKUP, [SAVE, SAVED, MARKUP, NO_ERROR]),
    "a text entered by another": (MARKUP, [MARKUP | {"actor": "sam"}, SAVE | {"actor": "kim"}, SAVED]),
    "other keys": ({"do": "type", "value": "<b>"}, [{"do": "type", "value": "b"}, SAVE, SAVED]),
    "another option": (ROLE, [ROLE | {"value": "Reader"}, SAVE, SAVED]),
    "a tick": (AGREE, [AGREE | {"do": "uncheck"}, SAVE, SAVED]),
    "a file's name": (UPLOAD, [UPLOAD | {"filename": "nice.txt"}, SAVE, SAVED]),
    "a dismissal": (SAVE | {"dialog": "dismiss"}, [SAVE, SAVE, SAVED]),
    "a prompt's answer": (SAVE | {"value": "<b>"}, [SAVE | {"value": "b"}, SAVE, SAVED]),
}


@pytest.mark.parametrize("name", LOST_INPUTS)
def test_an_input_that_no_longer_precedes_its_assertion_is_named(name):
    lost, new = LOST_INPUTS[name]
    as_kim = GOTO | {"actor": "kim"}
    assert lost_inputs(*scripts_of([as_kim, lost, SAVE, SAVED], [as_kim, *new])) == [Step(**lost).describe()]


def test_inputs_may_be_renamed_and_reordered_but_not_given_less_often():
    renamed = [each | {"label": f"New {each['label']}"} for each in (AGREE, ROLE, MARKUP)]
    assert lost_inputs(*scripts_of([MARKUP, ROLE, AGREE, SAVED], [*renamed, SAVED])) == []
    assert lost_inputs(*scripts_of([MARKUP, SAVE, MARKUP, SAVE, SAVED], [MARKUP, SAVE, SAVE, SAVED]))


def test_the_loss_is_named():
    assert losses([SAVED, NO_ERROR], [SAVED]) == ['expect_no_text text="An error"']


ways = st.sampled_from(
    [GOTO, SAVE, {"do": "hover", "text": "Menu"}, {"do": "fill", "label": "A", "value": "b"}]
)
assertions = st.sampled_from([SAVED, NO_ERROR, FORBIDDEN, CAPTURE, SAVED | {"role": "alert"}])
actors = st.sampled_from([{}, {}, {"actor": "kim"}, {"actor": "sam"}])
steps = st.builds(dict.__or__, ways | assertions | st.sampled_from([TAB_TO, ENTER]), actors)
scripts = st.lists(steps, max_size=8).map(lambda some: [*some, SAVED])


@settings(max_examples=60)
@given(scripts, st.lists(st.tuples(st.integers(0, 9), ways | st.sampled_from([SAVED, NO_ERROR])), max_size=4))
def test_added_ways_and_assertions_weaken_nothing(old, additions):
    new = list(old)
    for place, added in additions:
        new.insert(place, added)
    assert losses(old, new) == lost_inputs(*scripts_of(old, new)) == []


@settings(max_examples=60)
@given(scripts, assertions, st.integers(0, 8), st.lists(st.tuples(st.integers(0, 9), ways), max_size=4))
def test_no_detour_hides_a_dropped_assertion(new, dropped, place, detours):
    old = [*new[:place], dropped, *new[place:]]
    for at, way in detours:
        new = [*new[:at], way, *new[at:]]
    assert losses(old, new)
