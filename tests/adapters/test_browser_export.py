"""Exported tests, run by the real pytest-playwright."""

import ast
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkfactory.actions.exported_tests import write_tests
from darkfactory.core.errors import InputError
from darkfactory.core.results import Scenario
from darkfactory.core.script import Script
from darkfactory.core.script_export import module_source
from darkfactory.core.script_verbs import Verb
from tests.adapters.browser_rig import click, goto, see, step
from tests.support.exported import run_exported

PASSING = {
    "form": [
        step("goto", path="/form", actor="class"),
        step("fill", label="Title", value="{{unique}}"),
        step("select", label="Colour", value="Green"),
        step("check", label="Pinned"),
        step("expect_checked", label="Pinned"),
        step("uncheck", label="Pinned"),
        step("expect_unchecked", label="Pinned"),
        step("expect_value", label="Colour", value="Green"),
        step("upload", selector="[type=file]", filename="a.txt", value="From a file"),
        see("From a file"),
        step("press", label="Title", value="Enter"),
        step("expect_url", pattern=r"^/notes/(?P<id>\d+)\?title={{unique}}"),
        step("goto", path="/me", actor="actor"),
        see("stranger"),
        step("goto", path="/me", actor="class"),
        see("user=kim"),
        step("clear_cookies"),
        step("reload"),
        step("expect_no_text", text="kim"),
        step("back"),
        step("expect_url", path="/notes/{{id}}"),
    ],
    "keys_and_files": [
        goto("/keys"),
        step("tab_to", label="Query"),
        step("expect_focused", label="Query"),
        step("type", value="tea"),
        step("press", value="Enter"),
        step("expect_no_dialog"),
        step("expect_enabled", role="button", name="Greet"),
        step("expect_disabled", role="button", name="Locked"),
        step("hover", text="Greet"),
        click("Greet", value="Kim"),
        step("expect_dialog", text="Name?"),
        step("expect_order", texts=["Sought tea", "Hello Kim"]),
        step("expect_count", role="button", count=3),
        step("expect_hidden", role="row"),
        goto("/orders"),
        step("double_click", role="button", name="Guarded"),
        step("expect_visible", role="link"),
        click("Export", role="link"),
        step("expect_download", filename="a.csv"),
        see("a,b"),
    ],
    "api": [
        step("repeat", times=2, count=2),
        step("request", path="/api", method="POST", body='"{{n}} {{password.kim}}"'),
        see(r"\"{{n}} a"),
        step("expect_status", status=201),
        step("expect_header", name="Content-Type", text="json"),
        step("wait", seconds=0.01),
        step("run", command="echo {{password.kim}}; cat reset; exit 3"),
        step("expect_status", status=3),
        see("""a'b"$c fresh"""),
    ],
}
FAILING = {
    "late": [goto("/late"), step("expect_count", text="Arrived late", count=0)],
    "other_text": [step("request", path="/me"), see("Goodbye")],
    "absent_from_an_error": [step("request", path="/gone"), step("expect_no_text", text="Milk")],
}


def named(key, steps, then="it works"):
    return Scenario(key=key, criteria=["AC-1"], kind="new", given="a", when="b", then=then), Script(
        steps=steps
    )


def test_every_verb_is_exported_and_a_test_can_fail(app, tmp_path):
    assert {each.do for steps in PASSING.values() for each in steps} == set(get_args(Verb))
    (folder := tmp_path / "suite").mkdir()
    (folder / "__init__.py").touch()
    module = write_tests(folder, "Notes", [named(*each) for each in (PASSING | FAILING).items()])
    print(module.read_text())

    outcomes = run_exported(folder, app.url, UAT_PASSWORD_KIM="""a'b"$c""", UAT_RESET="echo fresh > reset")
    assert outcomes == {f"test_{key}": "passed" if key in PASSING else "failed" for key in PASSING | FAILING}


def test_an_edited_file_is_never_overwritten(tmp_path):
    tests = [named("home-page", [goto("/"), see("Hi")])]
    module = write_tests(tmp_path, "../Notes", tests)
    assert write_tests(tmp_path, "../Notes", tests) == module == tmp_path / "test_notes.py"

    module.write_text("mine")
    with pytest.raises(InputError, match=r"would overwrite .*test_notes\.py"):
        write_tests(tmp_path, "Notes", tests)
    with pytest.raises(InputError, match="cannot be written"):
        write_tests(module, "Notes", tests)
    assert module.read_text() == "mine"


def shape_and_texts(text):
    steps = [step("request", path="/", headers={text: text}, body=text), see(text, within=text)]
    tree = ast.parse(module_source(text, [named("a", steps, then=text)], "support"))
    nodes = list(ast.walk(tree))
    return [type(node) for node in nodes], [node.value for node in nodes if isinstance(node, ast.Constant)]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(['"', '"""', "'", "\\", "\n", "\r", "\0", "{who}", ", {x}", ")", "\u202e", "#"]))
)
def test_a_models_text_stays_text(parts):
    text = "x" + "".join(parts)
    shape, texts = shape_and_texts(text)
    assert shape == shape_and_texts("plain")[0] and texts.count(text) == 5
