"""A browser script as data. The docstrings here are the tool schema that the tester reads."""

import json
import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from darkfactory.core.contract import Contract, Text

MAX_STEPS = 200

Verb = Literal[
    "goto",
    "reload",
    "back",
    "click",
    "hover",
    "fill",
    "select",
    "check",
    "uncheck",
    "upload",
    "press",
    "clear_cookies",
    "wait",
    "request",
    "expect_text",
    "expect_no_text",
    "expect_order",
    "expect_url",
    "expect_status",
    "expect_header",
    "expect_dialog",
    "expect_value",
    "expect_checked",
    "expect_unchecked",
    "expect_visible",
    "expect_hidden",
    "expect_count",
]


class _Shape(NamedTuple):
    needs: tuple[str, ...] = ()
    allows: tuple[str, ...] = ()
    target: Literal["required", "optional", "none"] = "none"


_ELEMENT = _Shape(target="required")
_ELEMENT_AND_VALUE = _Shape(("value",), target="required")
_TEXT = _Shape(("text",), target="optional")
_SHAPES: dict[Verb, _Shape] = {
    "goto": _Shape(("path",)),
    "reload": _Shape(),
    "back": _Shape(),
    "click": _Shape(allows=("dialog",), target="required"),
    "hover": _ELEMENT,
    "fill": _ELEMENT_AND_VALUE,
    "select": _ELEMENT_AND_VALUE,
    "check": _ELEMENT,
    "uncheck": _ELEMENT,
    "upload": _Shape(("filename", "value"), target="required"),
    "press": _Shape(("value",), ("dialog",), "optional"),
    "clear_cookies": _Shape(),
    "wait": _Shape(("seconds",)),
    "expect_order": _Shape(("texts",), target="optional"),
    "request": _Shape(("path",), ("method", "headers", "body")),
    "expect_text": _TEXT,
    "expect_no_text": _TEXT,
    "expect_url": _Shape(("path",)),
    "expect_status": _Shape(("status",)),
    "expect_header": _Shape(("name", "text")),
    "expect_dialog": _Shape(("text",)),
    "expect_value": _ELEMENT_AND_VALUE,
    "expect_checked": _ELEMENT,
    "expect_unchecked": _ELEMENT,
    "expect_visible": _ELEMENT,
    "expect_hidden": _ELEMENT,
    "expect_count": _Shape(("count",), target="required"),
}


class Step(Contract):
    """One action or expectation. Leave out the fields that it does not use.

    A target is one of: `role` (with `name`), `label`, `text` or `selector`; `within` narrows it.
    """

    do: Verb
    """goto, expect_url: path. request: path, and optionally method, headers, body.
    click, hover, check, uncheck, expect_checked, expect_unchecked, expect_visible, expect_hidden: a target.
    fill, select, expect_value: a target and value. upload: a target, filename and value.
    press: value, and optionally a target. expect_count: a target and count.
    expect_text, expect_no_text: text, and optionally a target or `within` to look in.
    expect_order: texts, and optionally a target. wait: seconds, only when time itself must pass.
    expect_status: status. expect_header: name and text. expect_dialog: text of the last alert or confirm.
    reload, back, clear_cookies (also clears storage): nothing.
    A request shares the browser's cookies; expectations of text, status, header and URL then read its
    response, until the next action."""
    path: str | None = None
    """Starts with "/". In expect_url, * stands for one segment, and the query counts only if given."""
    text: str | None = None
    """Visible text. Expected text may be part of a longer one; case counts, spacing does not."""
    texts: Annotated[tuple[Text, ...], Field(min_length=2)] | None = None
    """Visible texts, in the order expected."""
    seconds: Annotated[float, Field(gt=0, le=10)] | None = None
    role: str | None = None
    """ARIA role as in the page snapshot: button, link, textbox, heading, row, listitem..."""
    name: str | None = None
    """Accessible name, with `role`. In expect_header, the header's name."""
    label: str | None = None
    """A form field's label or placeholder."""
    selector: str | None = None
    """CSS, with Playwright's :has-text and :text-matches. A last resort."""
    within: str | None = None
    """Text of the row, list item, article, form or dialog that holds the target."""
    value: str | None = None
    """Text to type or expect, an option's label, a key such as Enter, or an uploaded file's content."""
    count: Annotated[int, Field(ge=0)] | None = None
    """How many visible elements match the target."""
    status: Annotated[int, Field(ge=100, le=599)] | None = None
    """HTTP status of the last page or request, after redirects."""
    dialog: Literal["accept", "dismiss"] | None = None
    """The answer to a confirm dialog that this step opens. Default: accept."""
    filename: str | None = None
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] | None = None
    """Default: GET."""
    headers: dict[str, str] | None = None
    body: str | None = None
    """Sent as application/json unless `headers` give a Content-Type."""

    @field_validator("path")
    @classmethod
    def _stays_in_the_application(cls, path: str | None) -> str | None:
        # Browsers read a backslash as a slash, and drop tabs and line breaks.
        if path is not None and not re.fullmatch(r"/(?!/)[^\\\x00-\x1f]*", path):
            raise ValueError('give a path in the application, such as "/posts?page=2", with no host')
        return path

    @field_validator("text", "role", "name", "label", "selector", "within", "filename")
    @classmethod
    def _is_not_blank(cls, text: str | None) -> str | None:
        if text is not None and not text.strip():
            raise ValueError("must not be blank; leave the field out if the step does not use it")
        return text

    @model_validator(mode="after")
    def _fits_its_verb(self) -> Self:
        shape = _SHAPES[self.do]
        given = self._given()
        if missing := [field for field in shape.needs if field not in given]:
            raise ValueError(f"{self.do} needs {' and '.join(missing)}")
        allowed = {*shape.needs, *shape.allows}
        if shape.target != "none":
            ways = [
                way for way in ("role", "label", "text", "selector") if not {way, f"{way}s"} & {*shape.needs}
            ]
            allowed |= {*ways, "name", "within"}
            chosen = [way for way in ways if way in given]
            if "name" in given and "role" not in given:
                raise ValueError("name needs a role, such as button or link; for a form field use label")
            if len(chosen) > 1 or (not chosen and shape.target == "required"):
                raise ValueError(f"{self.do} takes one target: give exactly one of {', '.join(ways)}")
        if unused := [field for field in given if field not in allowed]:
            raise ValueError(f"{self.do} does not use {' or '.join(unused)}; leave it out")
        return self

    def _given(self) -> dict[str, object]:
        return {field: value for field, value in self if field != "do" and value is not None}

    @property
    def asserts(self) -> bool:
        return self.do.startswith("expect_")

    def describe(self) -> str:
        words: list[str] = [self.do]
        for field, value in self._given().items():
            shown = json.dumps(value, ensure_ascii=False)
            words.append(f"{field}={shown if len(shown) <= 80 else shown[:79] + '…'}")
        return " ".join(words)


class Script(Contract):
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]
    """Played in a fresh browser. Starts with goto or request, and holds at least one expectation."""

    @model_validator(mode="after")
    def _proves_something(self) -> Self:
        if self.steps[0].do not in ("goto", "request"):
            raise ValueError("the first step must be goto or request: a script starts with no page open")
        if not any(step.asserts for step in self.steps):
            raise ValueError("add an expectation, such as expect_text: a script without one proves nothing")
        return self


class Played(Contract):
    passed: bool
    failed_step: int | None = None
    """Counted from 1."""
    message: str = ""
    """What was expected and what was seen."""
    page: str = ""
    """The last page: URL, status, accessibility snapshot and console errors."""
    log: str = ""
    """After a failure, the end of the application's own output."""
    screenshot: str | None = None
    """The name of a PNG in the evidence store."""
