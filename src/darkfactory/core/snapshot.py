"""A run as its facts describe it. Built by `fold`, read by everything else."""

from dataclasses import dataclass, field
from typing import Literal

from darkfactory.core.checks import Check
from darkfactory.core.config import Config
from darkfactory.core.drafts import Draft
from darkfactory.core.facts import (
    Asked,
    Baselined,
    Event,
    Failed,
    Gated,
    Landing,
    PipelineRan,
    Requested,
    Scripted,
    TaskKind,
)
from darkfactory.core.markup import one_line
from darkfactory.core.policy import Policy, Reviewer
from darkfactory.core.results import Proposal, Question, Review, Scenario, Task, Work
from darkfactory.core.script import Played
from darkfactory.core.sources import Issue, MergeRequest, Source
from darkfactory.core.spec import Spec


@dataclass(frozen=True)
class Note:
    """Something to tell an agent. Its id makes sure that it is told once."""

    id: str
    text: str


@dataclass(frozen=True)
class Answer:
    question: str
    answer: str
    by: str


@dataclass(frozen=True)
class Waiver:
    what: str
    commit: str
    reason: str
    by: str


@dataclass
class Attempt:
    head: str
    author: Literal["agent", "person", "merge"]
    work: Work
    gate: Gated | None = None
    reviews: dict[Reviewer, Review] = field(default_factory=dict)
    waivers: dict[str, Waiver] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    needs_pipeline: bool = False
    pipeline: PipelineRan | None = None

    @property
    def review_waivers(self) -> dict[str, Waiver]:
        """Those that outlast another run of the gate, which numbers its faults anew."""
        return {
            name: waiver for name, waiver in self.waivers.items() if not name.startswith(("gate-", "ci-"))
        }


@dataclass
class TaskState:
    task: Task
    kind: TaskKind
    version: int = 0
    """Of the spec that it was opened under."""
    state: Literal["pending", "active", "merged", "superseded"] = "pending"
    base: str = ""
    """What its diff is taken against."""
    parents: tuple[str, ...] = ()
    """What its next commit is built on. An attempt replaces the last, so rejected work leaves no history."""
    given: str = ""
    """The parent that a person gave at an escalation. The next one that they give replaces it."""
    pushed_to: bool = False
    """Someone added a commit to its published ref."""
    conflicts: tuple[str, ...] = ()
    attempts: list[Attempt] = field(default_factory=list)
    submissions: int = 0
    extensions: int = 0
    budget_extensions: int = 0
    blocked: str = ""
    disputes: tuple[str, ...] = ()
    """The scenarios that its coder holds to be wrong."""
    offered_commit: str = ""
    shelved: bool = False

    @property
    def key(self) -> str:
        return self.task.key

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def head(self) -> str:
        return self.last.head if self.last else self.base


@dataclass
class Progress:
    """The history of one action."""

    tries: int = 0
    starts: int = 0
    """Reservations of the current try. More than one means that a process died."""
    failures: list[tuple[float, Failed]] = field(default_factory=list)
    """Since a person last said to retry."""
    guidance: list[Note] = field(default_factory=list)


@dataclass
class Acceptance:
    """UAT evidence for one spec and one product tree."""

    played: dict[str, Played] = field(default_factory=dict)
    flaky: dict[str, Played] = field(default_factory=dict)
    failures: dict[str, Played] = field(default_factory=dict)
    """The first play that failed, by the script's digest."""
    lacking: dict[str, str] = field(default_factory=dict)
    """The test data that is missing, by scenario."""
    down: Check | None = None
    waivers: dict[str, Waiver] = field(default_factory=dict)
    fix_ordered: bool = False


@dataclass
class Snapshot:
    id: str
    requested: Requested
    source: Source
    events: list[Event] = field(default_factory=list)
    admitted: bool = False
    policy: Policy = field(default_factory=Policy)
    outcome: Literal["merged", "rejected", "cancelled"] | None = None
    progress: dict[str, Progress] = field(default_factory=dict)
    asking: Asked | None = None
    askings: int = 0
    inbox: list[Note] = field(default_factory=list)
    """What people said that no agent has answered yet."""
    heard: set[str] = field(default_factory=set)
    budget_extensions: int = 0

    title: str = ""
    sections: dict[str, str] = field(default_factory=dict)
    questions: tuple[Question, ...] = ()
    answers: list[Answer] = field(default_factory=list)
    draft: Draft | None = None
    spec_digest: str = ""
    """That of `draft`, which nearly every key holds and which is slow to compute."""
    last_shown: Spec | None = None
    approved: list[Draft] = field(default_factory=list)
    frozen: bool = False
    trusted_setup: set[str] = field(default_factory=set)
    baseline: Baselined | None = None
    baselines: int = 0
    waived_checks: dict[str, Waiver] = field(default_factory=dict)
    linked: dict[str, str] = field(default_factory=dict)

    planned: bool = False
    plan_blocked: str = ""
    scenarios: dict[str, Scenario] = field(default_factory=dict)
    unobservable: dict[str, str] = field(default_factory=dict)

    tasks: list[TaskState] = field(default_factory=list)
    head: str = ""
    """The integration head: the base plus every merged task."""
    product: str = ""
    published: dict[str, str] = field(default_factory=dict)
    """The commit that the factory last put on each ref."""
    location: str = ""
    authorised: set[tuple[str, str]] = field(default_factory=set)
    proposals: list[Proposal] = field(default_factory=list)

    scripts: dict[str, Scripted] = field(default_factory=dict)
    rulings: list[str] = field(default_factory=list)
    """How people corrected and reclassified scenarios."""
    retests: int = 0
    evidence: dict[tuple[str, int, str], Acceptance] = field(default_factory=dict)
    uat_extensions: int = 0
    late_fixes: dict[str, int] = field(default_factory=dict)
    """How many tasks the last checks, and the final pipeline, have each opened."""

    base_current: bool = False
    base_wanted: bool = False
    merge_approved: str = ""
    landing: Landing | None = None
    landing_begun: bool = False
    """A try at it has not been seen to end. One that failed may have had its effect."""
    landings: int = 0

    merge_token: bool = False
    requests: dict[str, MergeRequest] = field(default_factory=dict)
    """By source branch."""
    posted: dict[str, str] = field(default_factory=dict)
    final_pipeline: PipelineRan | None = None
    shifts: int = 0

    @property
    def issue(self) -> Issue | None:
        return self.requested.issue

    @property
    def cap_usd(self) -> float:
        return self.policy.run_usd * (1 + self.budget_extensions)

    @property
    def uses_gitlab(self) -> bool:
        return self.source.on_gitlab or self.issue is not None

    @property
    def final_request(self) -> MergeRequest | None:
        return self.requests.get(self.ref())

    def commit_message(self, title: str, summary: str) -> str:
        fields = {
            "title": title,
            "summary": summary,
            "run": self.id,
            "issue": self.issue.iid if self.issue else "",
        }
        return f"{self.policy.commit_template.format_map(fields).strip()}\n\nDark-Factory-Run: {self.id}"

    def set_draft(self, draft: Draft) -> None:
        self.draft, self.spec_digest = draft, draft.digest

    @property
    def spec_draft(self) -> Draft:
        assert self.draft is not None
        return self.draft

    @property
    def spec(self) -> Spec:
        return self.spec_draft.spec

    @property
    def config(self) -> Config:
        return self.spec_draft.config

    @property
    def base_checks(self) -> Baselined:
        assert self.baseline is not None
        return self.baseline

    @property
    def active(self) -> TaskState | None:
        return next((task for task in self.tasks if task.state == "active"), None)

    @property
    def acceptance(self) -> Acceptance:
        return self.acceptance_of(self.product)

    def acceptance_of(self, product: str) -> Acceptance:
        return self.evidence.setdefault((self.spec_digest, len(self.approved), product), Acceptance())

    @property
    def integrated(self) -> list[tuple[TaskState, Attempt]]:
        """The tasks that added a commit to the integration head, each with the attempt that did."""
        return [(task, task.last) for task in self.tasks if task.state == "merged" and task.last]

    @property
    def last_gate(self) -> Gated | None:
        """That of the integration head."""
        return next((last.gate for _, last in reversed(self.integrated)), None)

    def task(self, key: str) -> TaskState:
        return next(task for task in self.tasks if task.key == key)

    def ref(self, task: TaskState | None = None) -> str:
        """The name under which a task, or else the integration head, is published."""
        template = self.policy.gitlab.branch_template if self.source.on_gitlab else "{run}/{name}"
        name = f"task-{task.key}" if task else "integration"
        return template.format(run=self.id, name=name, issue=self.issue.iid if self.issue else 0)

    @property
    def approvers(self) -> tuple[str, ...]:
        return self.policy.gitlab.approvers_of(self.source.repo, self.source.project)

    @property
    def heading(self) -> str:
        text = self.title or self.requested.request or self.requested.document
        return one_line(text[:200])[:80]
