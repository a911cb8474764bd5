"""An acceptance script as data. The docstrings here are the tool schema that the tester reads."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from darkfactory.core import script_values
from darkfactory.core.contract import Contract, Text
from darkfactory.core.script_verbs import SHAPES, Verb

MAX_STEPS = 200
MAX_PLAYED = 1000


class Step(Contract):
    """Leave out unused fields. A target is one of `role` (with `name`), `label`, `text` or `selector`.

    In any text: {{unique}} is new for each play, {{password.ACTOR}} an account's password,
    {{n}} the round of a repeat, and {{x}} what a pattern's (?P<x>...) captured.
    """

    do: Verb
    """goto, expect_url: path. request (shares cookies): path [method headers body]. run: command.
    click, double_click, hover, check, uncheck, tab_to (by keyboard), expect_checked, expect_unchecked,
    expect_visible, expect_hidden, expect_focused, expect_enabled, expect_disabled: target.
    fill, select, expect_value: target value. upload: target filename value. expect_count: target count.
    press: value [target]. type (at the focus): value. expect_text, expect_no_text: text [target].
    expect_order: texts [target]. expect_status: status. expect_header: name text.
    expect_dialog (that the last action opened): text. expect_download: filename.
    repeat: times [count of next steps]. wait (only if time must pass): seconds.
    reload, back, clear_cookies, expect_no_dialog: nothing.
    After request, run or expect_download, expectations read that response, output or file."""
    actor: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    """Who does this and the later steps. Each has a browser of their own, and must sign in."""
    path: str | None = None
    """Starts with "/". In expect_url, * is one segment, and the query counts only if given."""
    text: str | None = None
    """Visible text. Expected text may be part of a longer one; case counts, spacing does not."""
    pattern: str | None = None
    """A Python regex to search for, in place of the expected text, path, value or filename."""
    texts: Annotated[tuple[Text, ...], Field(min_length=2)] | None = None
    role: str | None = None
    """As in the page snapshot."""
    name: str | None = None
    """An exact match is taken first, or else whole words in any case."""
    label: str | None = None
    """A field's label or placeholder."""
    selector: str | None = None
    """CSS. A last resort."""
    within: str | None = None
    """Text of the row, item, article, form or dialog to look in."""
    value: str | None = None
    """Text, an option's label, a key (Enter, Shift+Tab), a file's text or data: URL, a prompt's answer."""
    count: Annotated[int, Field(ge=0)] | None = None
    times: Annotated[int, Field(ge=2, le=100)] | None = None
    seconds: Annotated[float, Field(gt=0, le=10)] | None = None
    status: Annotated[int, Field(ge=0, le=599)] | None = None
    """HTTP status after redirects, or exit code."""
    dialog: Literal["accept", "dismiss"] | None = None
    """For a dialog that this click or press opens. Default: accept."""
    filename: str | None = None
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] | None = None
    headers: dict[str, str] | None = None
    """An Authorization of "Basic name:password" is encoded for you."""
    body: str | None = None
    """JSON, unless `headers` give a Content-Type."""
    command: str | None = None

    @field_validator("path")
    @classmethod
    def _stays_in_the_application(cls, path: str | None) -> str | None:
        # Browsers read a backslash as a slash, and drop tabs and line breaks.
        if path is not None and not re.fullmatch(r"/(?!/)[^\\\x00-\x1f]*", path):
            raise ValueError('give a path in the application, such as "/posts?page=2", with no host')
        return path

    @field_validator("text", "role", "name", "label", "selector", "within", "filename", "command")
    @classmethod
    def _is_not_blank(cls, text: str | None) -> str | None:
        if text is not None and not text.strip():
            raise ValueError("must not be blank; leave the field out if the step does not use it")
        return text

    @field_validator("pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            script_values.check_pattern(pattern)
        return pattern

    @model_validator(mode="after")
    def _fits_its_verb(self) -> Self:
        shape, given = SHAPES[self.do], self.given()
        needs = (*shape.needs[:-1], "pattern") if shape.or_pattern and "pattern" in given else shape.needs
        if missing := [field for field in needs if field not in given]:
            raise ValueError(f"{self.do} needs {' and '.join(missing)}")
        allowed = {*needs, *shape.allows, "actor"}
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
            beside = " beside a pattern" if set(unused) & set(shape.needs) else ""
            raise ValueError(f"{self.do} does not use {' or '.join(unused)}{beside}; leave it out")
        if self.expects_absence and self.captures:
            raise ValueError("nothing can be captured from text that is absent")
        return self

    def given(self) -> dict[str, object]:
        return {field: value for field, value in self if field != "do" and value is not None}

    @property
    def target(self) -> dict[str, str]:
        """The fields that say which element is meant."""
        shape = SHAPES[self.do]
        ways = ("role", "name", "label", "text", "selector", "within") if shape.target != "none" else ()
        return {way: getattr(self, way) for way in ways if way not in shape.needs and getattr(self, way)}

    @property
    def asserts(self) -> bool:
        return self.do.startswith("expect_")

    @property
    def expects_absence(self) -> bool:
        counts_none = self.do == "expect_count" and self.count == 0
        return counts_none or self.do in ("expect_no_text", "expect_hidden", "expect_no_dialog")

    @property
    def captures(self) -> list[str]:
        return script_values.groups(self.pattern) if self.pattern else []

    @property
    def placeholders(self) -> list[str]:
        return script_values.names_in(self.given())

    def describe(self) -> str:
        words: list[str] = [self.do]
        for field, value in self.given().items():
            shown = json.dumps(value, ensure_ascii=False)
            words.append(f"{field}={shown if len(shown) <= 80 else shown[:79] + '…'}")
        return " ".join(words)


class Turn(NamedTuple):
    """A step as it is played: `number` counts written steps from 1, and `round` is 0 outside a repeat."""

    number: int
    step: Step
    actor: str
    round: int = 0


def unrolled(steps: Sequence[Step], actor: str = "") -> list[Turn]:
    """With every repeat written out. Raises `ValueError` for one that makes no sense."""
    turns: list[Turn] = []
    index = 0
    while index < len(steps):
        step, rounds, length = steps[index], range(1), 1
        if step.do == "repeat":
            actor, rounds = step.actor or actor, range(1, (step.times or 0) + 1)
            index, length = index + 1, 1 if step.count is None else step.count
        body = list(enumerate(steps[index : index + length], index + 1))
        if not 0 < length == len(body) or any(each.do == "repeat" for _, each in body):
            raise ValueError(f"step {index}: repeat needs `count` steps after it, none of them a repeat")
        opener = actor
        for round_ in rounds:
            actor = opener
            for number, each in body:
                actor = each.actor or actor
                turns.append(Turn(number, each, actor, round_))
        index += length
    if len(turns) > MAX_PLAYED:
        raise ValueError(f"the repeats make {len(turns)} steps; at most {MAX_PLAYED} are played")
    return turns


def accounts_in(steps: Sequence[Step]) -> set[str]:
    names = (name for step in steps for name in step.placeholders)
    return {name.removeprefix("password.") for name in names if name.startswith("password.")}


class Script(Contract):
    steps: Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]
    """Starts with goto, request or run, and holds at least one expectation."""

    @model_validator(mode="after")
    def _proves_something(self) -> Self:
        turns = unrolled(self.steps)
        if turns[0].step.do not in ("goto", "request", "run"):
            raise ValueError("the first step must be goto, request or run: a script starts with no page open")
        if not any(step.asserts for step in self.steps):
            raise ValueError("add an expectation, such as expect_text: a script without one proves nothing")
        known = {"unique"}
        for number, step, _, round_ in turns:
            for name in step.placeholders:
                if not (name in known or name.startswith("password.") or (name == "n" and round_)):
                    raise ValueError(f"step {number}: {script_values.unknown(name)}")
            known.update(step.captures)
        return self

    @property
    def accounts(self) -> set[str]:
        """The actors whose passwords it uses."""
        return accounts_in(self.steps)


class Shot(Contract):
    """A page on the way, at the moment when it met what was expected of it."""

    screenshot: str
    steps: tuple[int, ...]
    """The expectations that held, counted from 1."""
    actor: str = ""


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
    earlier: tuple[Shot, ...] = ()
    trace: str | None = None
    """The name of a Playwright trace in the evidence store."""
    errors: tuple[str, ...] = ()
    """Console and network errors. A request that was blocked is not one."""
    lost: bool = False
    """An action could not be done. False if an expectation failed, or the application itself did."""
