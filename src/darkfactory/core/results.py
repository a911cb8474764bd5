"""What agents hand in. The docstrings are part of the tool schemas that a model reads."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from darkfactory.core.contract import Contract, Text
from darkfactory.core.markup import one_line

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$")]
Texts = Annotated[
    tuple[Text, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Reason = Annotated[str, BeforeValidator(lambda value: value or ""), StringConstraints(strip_whitespace=True)]
Line = Annotated[Text, StringConstraints(max_length=500), AfterValidator(one_line)]
"""Shown in a list or a form, where a second line could pose as another entry."""


class Question(Contract):
    text: Line
    context: Annotated[Reason, StringConstraints(max_length=1000), AfterValidator(one_line)] = ""
    """Why the repository cannot settle it, in a sentence."""
    options: tuple[Line, ...] = Field(min_length=2, max_length=5)
    """Concrete, short alternatives. The form adds a free answer itself."""
    recommended: Line
    """One of the options, word for word."""

    @model_validator(mode="after")
    def _closed(self) -> Self:
        if self.recommended not in self.options:
            raise ValueError("recommended must repeat one of the options word for word")
        if repeated := duplicates(self.options):
            raise ValueError(f"options repeat: {', '.join(repeated)}")
        return self

    def read_answer(self, typed: str) -> str:
        """An option's own text wins over its number: the options may be numbers themselves."""
        typed = typed.strip()
        numbered = {str(index): option for index, option in enumerate(self.options, 1)}
        return typed if typed in self.options else numbered.get(typed, typed)


class Task(Contract):
    key: Key
    title: Line
    """The commit subject: imperative, under 70 characters."""
    goal: Text
    non_goals: Texts = ()
    files: Texts = ()
    """The files to change, and those to read first. The coder is shown them at once."""
    criteria: Texts
    """Ids of the acceptance criteria that it serves."""
    tests: Texts = ()
    """Behaviours to cover with tests."""
    verify: Texts = ()
    """Commands that must exit 0 once it is done, besides the repository's checks."""
    artifacts: Texts = ()
    """Paths or globs that must then exist."""
    guardrails: Texts = ()


class Plan(Contract):
    tasks: tuple[Task, ...]
    blocked_reason: Reason = ""
    """With no tasks: why the spec cannot be planned."""

    def problems(self, criteria: Collection[str], met: Collection[str], most: int) -> list[str]:
        """`met` are the criteria that work already merged has served."""
        if not self.tasks:
            if self.blocked_reason or (met and set(criteria) <= set(met)):
                return []
            return ["No tasks: give some, or a concrete blocked_reason."]
        problems = _coverage(self.tasks, criteria, met, "task")
        if self.blocked_reason:
            problems.append("Give tasks or a blocked_reason, not both.")
        if len(self.tasks) > most:
            problems.append(f"Too many tasks: {len(self.tasks)}, and the limit is {most}.")
        return problems


class Proposal(Contract):
    title: Annotated[Text, StringConstraints(max_length=200)]
    reason: str = ""


class Work(Contract):
    summary: Text
    """The commit body: what the whole task changes and why, also after rework."""
    # Every call pays for a description. The prompt explains these, or the message that calls for one.
    test_changes_reason: Reason = ""
    include: Texts = ()
    proposals: tuple[
        Annotated[Proposal, BeforeValidator(lambda item: {"title": item} if isinstance(item, str) else item)],
        ...,
    ] = ()
    blocked_reason: Reason = ""
    disputes: Texts = ()


class Finding(Contract):
    severity: Literal["blocking", "major", "minor"]
    path: str
    line: int | None = None
    message: Text
    """What goes wrong, when, and how to fix it."""

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"[{self.severity}] {place}: {self.message}"


class Review(Contract):
    verdict: Literal["pass", "fail"]
    findings: tuple[Finding, ...]

    @model_validator(mode="after")
    def _reasoned(self) -> Self:
        if self.verdict == "fail" and not self.serious:
            raise ValueError("a fail needs a blocking or major finding; with only minor ones, pass")
        return self

    @property
    def serious(self) -> list[Finding]:
        """These block the merge whatever the verdict says."""
        return [finding for finding in self.findings if finding.severity != "minor"]

    @property
    def minor(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "minor"]


class Scenario(Contract):
    key: Key
    criteria: Texts
    kind: Literal["new", "regression"]
    given: Text
    when: Text
    then: Text

    def __str__(self) -> str:
        return f"Given {self.given}\nWhen {self.when}\nThen {self.then}"


class Scenarios(Contract):
    scenarios: tuple[Scenario, ...] = Field(max_length=100)
    unobservable: dict[str, Text] = Field(default_factory=dict)
    """Criteria that no user, HTTP client or command can observe: id to reason."""

    def problems(self, criteria: Collection[str], met: Collection[str]) -> list[str]:
        """`met` are the criteria whose scenarios stand from an earlier version of the spec."""
        problems = _coverage(self.scenarios, criteria, {*met, *self.unobservable}, "scenario")
        again = [each.key for each in self.scenarios if each.criteria and set(each.criteria) <= set(met)]
        if again := again + [name for name in self.unobservable if name in met]:
            problems.append(
                f"Leave out what is only about criteria that you were not given: {', '.join(again)}."
            )
        if unknown := [name for name in self.unobservable if name not in criteria]:
            problems.append(f"Unknown criteria: {', '.join(unknown)}.")
        return problems


def duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _coverage(
    items: Collection[Task | Scenario], criteria: Collection[str], met: Collection[str], noun: str
) -> list[str]:
    covered = {name for item in items for name in item.criteria}
    faults = {
        f"Duplicate {noun} keys": duplicates(item.key.lower() for item in items),
        "Unknown criteria": sorted(covered - set(criteria)),
        f"Criteria that no {noun} covers": [name for name in criteria if name not in {*covered, *met}],
    }
    return [f"{fault}: {', '.join(names)}." for fault, names in faults.items() if names]
