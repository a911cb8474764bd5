"""What the tester's tools take. The tester of a program is shown only the steps that need no page."""

from typing import Annotated, Literal, get_args

from pydantic import Field, WithJsonSchema

from darkfactory.agents.tools import schema_of
from darkfactory.core.contract import Contract, Text
from darkfactory.core.results import Reason
from darkfactory.core.script import MAX_STEPS, Script, Step

ProgramVerb = Literal[
    "run", "repeat", "wait", "expect_text", "expect_no_text", "expect_order", "expect_status"
]
PROGRAM_VERBS = get_args(ProgramVerb)
_Steps = Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]


class _ProgramStep(Contract):
    """Leave out unused fields.

    In any text: {{unique}} is new for each play, {{password.NAME}} an account's password,
    {{n}} the round of a repeat, and {{x}} what a pattern's (?P<x>...) captured.
    """

    do: ProgramVerb
    """run: command. expect_text, expect_no_text: text. expect_order: texts. expect_status: status.
    repeat: times [count of next steps]. wait (only if time must pass): seconds."""
    command: str | None = None
    text: str | None = None
    """May be part of a longer one; case counts, spacing does not."""
    pattern: str | None = None
    """A Python regex to search for, in place of the text."""
    texts: tuple[str, ...] | None = None
    status: int | None = None
    """The exit code."""
    times: int | None = None
    count: int | None = None
    seconds: float | None = None


class Trial(Contract):
    # The schema of a step is long, and submit_script already shows it.
    steps: Annotated[_Steps, WithJsonSchema({"type": "array", "items": {"type": "object"}})]


class Browse(Trial):
    screenshot: bool = False
    """Only when the page's text cannot tell you."""


class Submission(Script):
    defect: Reason = ""
    """Only if the application is wrong: what you did, expected and saw."""
    unchecked: Reason = ""
    """Any part of `then` that no step can check. The final approver is told."""
    held_before: Reason = ""
    """Only after you are told that it passes without the change: why no script could tell them apart."""


class ProgramSubmission(Submission):
    steps: Annotated[_Steps, WithJsonSchema({"type": "array", "items": schema_of(_ProgramStep)})]
    """Starts with run, and holds at least one expectation."""


class Lack(Contract):
    what: Text
    """The account or data, and why you cannot create it."""
