"""Everything that the ledger can say about a run. Stored as JSON: a changed shape needs a migration."""

import json
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import Field

from darkfactory.core.checks import Check, Fault
from darkfactory.core.claims import Claim, Excuse
from darkfactory.core.config import Config
from darkfactory.core.contract import Contract
from darkfactory.core.drafts import Draft
from darkfactory.core.errors import Cause
from darkfactory.core.policy import Policy, Reviewer
from darkfactory.core.results import Plan, Question, Review, Scenarios, Task, Work
from darkfactory.core.script import Played, Script
from darkfactory.core.sources import Issue, MergeRequest, Source
from darkfactory.core.spec import Spec

Topic = Literal[
    "questions",
    "setup",
    "baseline",
    "spec",
    "plan",
    "protected",
    "task",
    "uat",
    "dispute",
    "failure",
    "merge",
    "landing",
    "moving",
]
Choice = Literal["answer", "approve", "revise", "retry", "correct", "reclassify", "waive", "amend", "reject"]
NAMING: tuple[Choice, ...] = ("correct", "reclassify", "waive")
"""The choices that name the findings or scenarios that they are about."""
OnBase = Literal["failed", "passed", "untried"]
TaskKind = Literal["planned", "fix", "revision", "update", "docs"]


class Requested(Contract):
    request: str
    issue: Issue | None = None
    document: str = ""
    """A document that is not a spec in our own form. It goes whole to the requirements agent."""
    background: str = ""
    """For a linked run: the approved change that it belongs with."""
    spec: Spec | None = None
    notices: tuple[str, ...] = ()
    sources: tuple[Source, ...]
    """The most relevant first."""
    config: Config | None = None
    urgency: int = 0
    parent: str | None = None


class Admitted(Contract):
    policy: Policy
    merge_token: bool = False
    """Whether the operator gave a credential that may merge in GitLab."""
    draft: Draft | None = None


class Started(Contract):
    """The reservation of an action."""

    key: str
    doing: str


class Failed(Contract):
    cause: Cause
    message: str
    retry_after: float = 0
    exhausted: Literal["run", "task"] | None = None
    """The lifetime budget that ran out, if one did."""
    progressed: bool = False
    """Work got done before it, so it does not continue an earlier outage."""


class CreditRestored(Contract):
    """A probe found that the key for which the run was waiting works again."""


class Said(Contract):
    text: str


class Drafted(Contract):
    title: str
    sections: dict[str, str]


class Refined(Contract):
    heard: tuple[str, ...]
    """The ids of the notes that this result answers."""
    questions: tuple[Question, ...] = ()
    draft: Draft | None = None


class Baselined(Contract):
    broken: Check | None = None
    """A setup, service or build command that failed, so that no check ran."""
    checks: tuple[Check, ...] = ()
    application: Check | None = None
    hosts: tuple[str, ...] = ()
    dirtied: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()

    @property
    def obstacles(self) -> list[Check]:
        """Failures that would hide any new ones."""
        red = [check for check in self.checks if check.verdict == "failed" and not check.comparable]
        return [self.broken] if self.broken else red

    @property
    def faults(self) -> list[Check]:
        ran = (self.broken, *self.checks, self.application)
        return [check for check in ran if check and check.verdict == "failed"]


class Linked(Contract):
    runs: dict[str, str]
    """Run ids, by repository."""


class Planned(Contract):
    heard: tuple[str, ...]
    plan: Plan


class ScenariosWritten(Contract):
    written: Scenarios


class Opened(Contract):
    task: Task
    kind: TaskKind


class Coded(Contract):
    task: str
    heard: tuple[str, ...]
    work: Work
    head: str | None
    """None when the work is blocked, or when the documentation needed no change."""
    left_out: tuple[str, ...] = ()
    """Files in the workspace that turned out to be written by the checks, and so are not in `head`."""
    unverifiable: tuple[Excuse, ...] = ()


class Adopted(Contract):
    """A person's commit became part of the task."""

    task: str
    commit: str
    head: str
    conflicts: tuple[str, ...] = ()
    ref: str | None = None
    """The published ref on which the commit was found. None if it came with a decision."""


class Gated(Contract):
    task: str
    head: str
    faults: tuple[Fault, ...]
    checks: tuple[Check, ...]
    weakened: tuple[str, ...]
    protected: dict[str, str]
    """Names the content of each changed protected path, in every commit that would be pushed."""
    protected_diff: str
    product: str
    """Names the tree, less the documentation."""
    size: str
    skipped: tuple[str, ...] = ()
    """The checks that are left until handoff, because this task cannot be blamed for them."""
    claims: tuple[Claim, ...] = ()
    """The paths and commands that the run has added to the documentation, up to this head."""


class CheckedAll(Contract):
    """The checks that the last task skipped have run on the integration head."""

    head: str
    faults: tuple[Fault, ...]
    checks: tuple[Check, ...]


class Published(Contract):
    task: str
    ref: str
    head: str
    location: str
    integrated: bool
    request: MergeRequest | None = None


class PipelineRan(Contract):
    task: str
    """Empty for the final merge request."""
    head: str
    id: int | None = None
    """None when the project's rules start no pipeline for this commit."""
    url: str = ""
    faults: tuple[Fault, ...] = ()


class Posted(Contract):
    key: str
    digest: str
    final_request: MergeRequest | None = None


class Shifted(Contract):
    """The base or the integration branch moved while the final merge was waiting."""


class Intruded(Contract):
    """Someone else's commit is on the integration branch."""

    commit: str
    head: str
    conflicts: tuple[str, ...] = ()


class Reviewed(Contract):
    task: str
    head: str
    role: Reviewer
    review: Review


class Shelved(Contract):
    task: str


class Scripted(Contract):
    scenario: str
    product: str
    script: Script
    defect: str
    unchecked: str = ""
    held_before: str = ""
    on_base: OnBase = "untried"
    played: Played
    flaky: Played | None = None


class Untestable(Contract):
    scenario: str
    product: str
    lacking: str


class PlayFailed(Contract):
    """No verdict. It is recorded at once, so that a restart cannot hide that a script is flaky."""

    scenario: str
    product: str
    script: str
    """Its digest."""
    played: Played


class Replayed(Contract):
    product: str
    played: dict[str, Played]
    flaky: dict[str, Played] = Field(default_factory=dict)
    """For each script that both failed and passed, a play that failed."""


class AppDown(Contract):
    product: str
    check: Check


class BaseObserved(Contract):
    commit: str
    merged: str | None = None
    """The integration head with the new base merged in, conflict markers and all."""
    conflicts: tuple[str, ...] = ()
    config: Config | None = None
    """The repository's configuration as it is now, while the spec is not yet frozen."""


class Landing(Contract):
    outcome: Literal["landed", "base_moved", "blocked"]
    detail: str = ""
    """The landed commit, or what is in the way."""
    verified: bool = True
    by: str = ""
    """Who merged it, if that was done in GitLab."""


class Restored(Contract):
    """A published ref that someone had deleted was made again."""

    ref: str
    head: str


class Tidied(Contract):
    """After the end: unmerged work is saved, and the run's branches and merge requests are cleared away."""

    outcome: Literal["done", "given_up"]
    """Given up if the forge refused for days, so that some may be left."""


class Asked(Contract):
    id: str
    topic: Topic
    subject: str
    """The spec digest, head or action to which the decision is bound."""
    title: str
    text: str
    choices: tuple[Choice, ...]
    questions: tuple[Question, ...] = ()
    waivable: tuple[str, ...] = ()
    """What a decision can name."""


class Decided(Contract):
    asking: str
    choice: Choice
    by: str
    """Verified only when it came through GitLab."""
    via: Literal["cli", "form", "gitlab", "reconciler"]
    origin: str = ""
    """The comment that it was read from."""
    text: str = ""
    answers: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    commit: str = ""

    @property
    def signature(self) -> str:
        return f"{self.by}, verified by GitLab" if self.via == "gitlab" else self.by


class Directed(Contract):
    """A person's word that answers no asking."""

    verb: Literal["steer", "amend", "cancel", "close", "retry"]
    by: str
    origin: str = ""
    text: str = ""


Fact = (
    Requested | Admitted | Started | Failed | Said | Drafted | Refined | Baselined | Linked | Planned
    | ScenariosWritten | Opened | Coded | Adopted | Gated | Published | Reviewed | Shelved | Scripted
    | Replayed | AppDown | BaseObserved | Landing | Asked | Decided | Directed
    | PipelineRan | Posted | Shifted | Intruded | Untestable
    | CreditRestored | Tidied | Restored | CheckedAll | PlayFailed
)  # fmt: skip
_KINDS: dict[str, type[Fact]] = {kind.__name__: kind for kind in get_args(Fact)}


def write_fact(fact: Fact) -> tuple[str, str]:
    # File names and program output need not be valid Unicode, which pydantic's encoder refuses.
    body = json.dumps(fact.model_dump(), ensure_ascii=False)
    return type(fact).__name__, body.encode(errors="replace").decode()


def read_fact(kind: str, body: str) -> Fact:
    return _KINDS[kind].model_validate_json(body)


@dataclass(frozen=True)
class Event:
    number: int
    at: float
    slot: str
    """The action that the fact belongs to, if any."""
    fact: Fact
