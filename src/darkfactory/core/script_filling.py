"""Puts values in the place of a step's {{placeholders}}."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from darkfactory.core import script_quoting as quoting
from darkfactory.core.script import Step
from darkfactory.core.script_values import PLACEHOLDER

Quoting = Callable[[str], str]

_CLOSED = re.compile(r"""(?:\\.|[^'"\\]|'[^']*'|"(?:\\.|[^"\\])*")*""", re.DOTALL)


class Slot(NamedTuple):
    name: str
    quoting: Quoting


def pieces(step: Step, field: str, text: str) -> Iterator[str | Slot]:
    """One text of a step, as what is written in it and what is left to fill."""
    position = 0
    for found in PLACEHOLDER.finditer(text):
        yield text[position : found.start()]
        literal, name = found.groups()
        if literal:
            yield (re.escape if field == "pattern" else str)(f"{{{{{name}}}}}")
        else:
            yield Slot(name, _quoting(step, field, name, text[: found.start()]))
        position = found.end()
    yield text[position:]


def filled(step: Step, values: Mapping[str, str]) -> Step:
    def fill(field: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(field, inner) for key, inner in value.items()}
        if isinstance(value, tuple):
            return tuple(fill(field, inner) for inner in value)
        if not isinstance(value, str):
            return value
        parts = pieces(step, field, value)
        return "".join(part if isinstance(part, str) else part.quoting(values[part.name]) for part in parts)

    return step.model_copy(update={field: fill(field, value) for field, value in step.given().items()})


def content_type(step: Step) -> str:
    headers = {name.lower(): value for name, value in (step.headers or {}).items()}
    return headers.get("content-type", "application/json")


def _quoting(step: Step, field: str, name: str, before: str) -> Quoting:
    match field:
        case "pattern":
            return quoting.in_pattern
        case "path":
            is_a_value = name.startswith("password.") or ("?" in before and before.endswith("="))
            return quoting.in_url if is_a_value else quoting.in_path
        case "body" if "json" in content_type(step).lower():
            return quoting.in_json
        case "body" if "urlencoded" in content_type(step).lower():
            return quoting.in_url
        case "command":
            unclosed = _CLOSED.sub("", before, count=1)[:1]
            inside = {"'": quoting.in_single_quotes, '"': quoting.in_double_quotes}
            return inside.get(unclosed, quoting.in_shell)
    return str
