"""Scripts as the source of a pytest-playwright module. A model's text enters it only as a literal."""

import keyword
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from darkfactory.core.results import Scenario
from darkfactory.core.script import Script, Step, unrolled
from darkfactory.core.script_filling import Slot, pieces

_IMPORTS = {
    "fixtures": ("actor", "client", "password", "pattern", "values"),
    "gestures": ("double_click", "has_focus", "tab_to", "upload"),
    "script_quoting": (
        "in_double_quotes",
        "in_json",
        "in_path",
        "in_pattern",
        "in_shell",
        "in_single_quotes",
        "in_url",
    ),
}
_TAKEN = {"expect", "n", "range", "str", "visitor", *(name for names in _IMPORTS.values() for name in names)}
_WITHOUT_A_BROWSER = (
    "request",
    "run",
    "wait",
    "repeat",
    "clear_cookies",
    "expect_status",
    "expect_header",
    "expect_url",
    "expect_text",
    "expect_no_text",
    "expect_order",
)

# {who} is the actor, {target} the arguments that name an element, and {wanted} a text or a pattern.
_LINES = {
    "goto": "{who}.goto({path})",
    "reload": "{who}.acting().reload()",
    "back": "{who}.acting().go_back()",
    "click": "{who}.find({target}, {dialog}).click()",
    "double_click": "double_click({who}.find({target}))",
    "hover": "{who}.find({target}).hover()",
    "fill": "{who}.find({target}).fill({value})",
    "select": "{who}.find({target}).select_option({value})",
    "check": "{who}.find({target}).check()",
    "uncheck": "{who}.find({target}).uncheck()",
    "upload": "upload({who}.find({target}, hidden_too=True), {filename}, {value})",
    "tab_to": "assert tab_to({who}.find({target}))",
    "press": "{who}.find({target}, {dialog}).press({value})",
    "type": "{who}.acting().keyboard.type({value})",
    "clear_cookies": "{who}.clear_cookies()",
    "wait": "{who}.wait({seconds})",
    "request": "{who}.request({path}, {options})",
    "run": "{who}.run({command})",
    "expect_text": "{who}.expect_text({wanted}, {target})",
    "expect_no_text": "{who}.expect_no_text({wanted}, {target})",
    "expect_order": "{who}.expect_order({texts}, {target})",
    "expect_url": "{who}.expect_url({wanted})",
    "expect_status": "{who}.expect_status({status})",
    "expect_header": "{who}.expect_header({name}, {wanted})",
    "expect_dialog": "{who}.expect_dialog({wanted})",
    "expect_no_dialog": "{who}.expect_no_dialog()",
    "expect_download": "{who}.expect_download({wanted})",
    "expect_value": "{who}.expect_value({wanted}, {target})",
    "expect_checked": "expect({who}.element({target})).to_be_checked()",
    "expect_unchecked": "expect({who}.element({target})).not_to_be_checked()",
    "expect_visible": "expect({who}.element({target}).first).to_be_visible()",
    "expect_hidden": "expect({who}.any_of({target})).to_have_count(0)",
    "expect_focused": "assert has_focus({who}.element({target}))",
    "expect_enabled": "expect({who}.element({target})).to_be_enabled()",
    "expect_disabled": "expect({who}.element({target})).to_be_disabled()",
    "expect_count": "expect({who}.element({target})).to_have_count({count})",
}
_PRESS_AT_THE_FOCUS = "{who}.acting({dialog}).keyboard.press({value})"


def module_source(title: str, tests: Sequence[tuple[Scenario, Script]], support: str) -> str:
    """`support` is the name by which the module imports the package that it stands on."""
    taken: set[str] = set()
    functions = [
        _function(_identifier(f"test_{scenario.key}", taken), scenario, script) for scenario, script in tests
    ]
    used = set(re.findall(r"(?<![\w.])\w+(?=\()", "\n".join(functions))) | {"values"}
    lines = [*_docstring(f"Acceptance tests: {title}"), ""]
    if "expect" in used:
        lines += ["from playwright.sync_api import expect", ""]
    lines += [
        f"from {support}.{module} import {', '.join(needed)}"
        for module, names in _IMPORTS.items()
        if (needed := [name for name in names if name in used])
    ]
    # pytest finds a fixture by its name in the module, which a linter takes for an unused import.
    return "\n\n\n".join(["# ruff: noqa: F401, F811\n" + "\n".join(lines), *functions]) + "\n"


def _function(name: str, scenario: Scenario, script: Script) -> str:
    turns, taken = unrolled(script.steps), set(_TAKEN)
    actors = dict.fromkeys(turn.actor for turn in turns)
    variables = {actor: _identifier(actor, taken) if actor else "visitor" for actor in actors}
    has_pages = any(step.do not in _WITHOUT_A_BROWSER or step.target for step in script.steps)
    fixture = "actor" if has_pages else "client"
    body = _docstring(f"{', '.join(scenario.criteria)}\n\n{scenario}".lstrip())
    body += [f"{variable} = {fixture}()" for variable in variables.values()]
    for number, step in enumerate(script.steps, 1):
        if step.do == "repeat":
            body.append(f"for n in range(1, {(step.times or 0) + 1}):")
        else:
            turn = next(turn for turn in turns if turn.number == number)
            body.append("    " * bool(turn.round) + _statement(step, variables[turn.actor]))
    return "\n".join([f"def {name}({fixture}, values):", *(f"    {line}" if line else "" for line in body)])


def _statement(step: Step, who: str) -> str:
    fields = {field: _expression(step, field, value) for field, value in step.given().items()}

    def arguments(*names: str) -> str:
        return ", ".join(f"{name}={fields[name]}" for name in names if name in fields)

    if step.do == "click" and "value" in fields:
        fields["answer"] = fields["value"]
    literal = next((fields[name] for name in ("path", "filename", "value", "text") if name in fields), "")
    fields |= {
        "who": who,
        "target": arguments(*step.target),
        "dialog": arguments("dialog", "answer"),
        "options": arguments("method", "headers", "body"),
        "wanted": f"pattern({fields['pattern']})" if step.pattern else literal,
    }
    line = _LINES["expect_hidden" if step.do == "expect_count" and not step.count else step.do]
    if step.do == "press" and not step.target:
        line = _PRESS_AT_THE_FOCUS
    return re.sub(r", \{(\w+)\}", lambda found: found[0] if fields[found[1]] else "", line).format_map(fields)


def _expression(step: Step, field: str, value: Any) -> str:
    if isinstance(value, dict):
        entries = (f"{_literal(key)}: {_expression(step, field, inner)}" for key, inner in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, tuple):
        return f"[{', '.join(_expression(step, field, inner) for inner in value)}]"
    if not isinstance(value, str):
        return repr(value)
    parts = (
        _slot(part) if isinstance(part, Slot) else _literal(part)
        for part in pieces(step, field, value)
        if part
    )
    return " + ".join(parts) or '""'


def _slot(slot: Slot) -> str:
    source = "str(n)" if slot.name == "n" else f"values[{_literal(slot.name)}]"
    if slot.name.startswith("password."):
        source = f"password({_literal(slot.name.removeprefix('password.'))})"
    return source if slot.quoting is str else f"{slot.quoting.__name__}({source})"


def _literal(text: str) -> str:
    return repr(text) if '"' in text else f'"{"".join(_escaped(text))}"'


def _escaped(text: str) -> Iterator[str]:
    return (repr(character)[1:-1] for character in text)


def _docstring(text: str) -> list[str]:
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, 100) or [""]]
    lines = ["".join(_escaped(line)).replace('"""', r"\"\"\"") for line in lines]
    if len(lines) == 1 and not lines[0].endswith('"'):
        return [f'"""{lines[0]}"""']
    return [f'"""{lines[0]}', *lines[1:], '"""']


def _identifier(text: str, taken: set[str]) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    name = name if name.isidentifier() else f"actor_{name}"
    while name in taken or keyword.iskeyword(name):
        name += "_"
    taken.add(name)
    return name
