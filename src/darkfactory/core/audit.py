"""The invariants, checked from a run's facts alone.

This is a second opinion on the reducer, so it keeps its own books and shares none of its logic.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from darkfactory.core import facts
from darkfactory.core.audit_acceptance import AcceptanceBook
from darkfactory.core.audit_tasks import Breach, TaskBook
from darkfactory.core.drafts import Draft
from darkfactory.core.facts import Event
from darkfactory.core.policy import Policy

_BUILDING = frozenset({
    "MakePlan", "WriteScenarios", "StartLinked", "Code", "Adopt", "Gate", "Publish", "Judge", "Integrate",
    "WriteScript", "Replay", "CheckAll", "Land",
})  # fmt: skip
_BUILT = facts.Planned | facts.ScenariosWritten | facts.Opened | facts.Coded | facts.Gated | facts.Reviewed
_RESULTS = _BUILT | facts.Refined | facts.Published | facts.Scripted | facts.Replayed | facts.BaseObserved


@dataclass(frozen=True)
class Violation:
    invariant: int
    """As numbered in docs/architecture.md."""
    fact: int
    message: str


def audit(events: Iterable[Event]) -> list[Violation]:
    auditor = Auditor()
    return [violation for event in events for violation in auditor.feed(event)]


class Auditor:
    """Takes one run's events in order."""

    def __init__(self) -> None:
        self._number = self._epoch = 0
        self._policy = Policy()
        self._tasks, self._acceptance = TaskBook(), AcceptanceBook()
        self._draft: Draft | None = None
        self._shown: Draft | None = None
        self._asking: facts.Asked | None = None
        self._frozen = self._ended = self._planned = self._questions = False
        self._turned_at = 0
        """When a person last ended the run or amended its spec."""
        self._reserved: dict[str, tuple[int, str]] = {}
        self._finished: set[str] = set()
        self._stuck: set[str] = set()
        self._instructed = self._base_seen = self._offered = False
        self._approved_head: str | None = None

    def feed(self, event: Event, epoch: int | None = None) -> list[Violation]:
        """`epoch` is that of the lease under which it was written, if any."""
        began, _ = self._reserved.get(event.slot, (event.number, ""))
        # An effect is recorded even if a person turned the run while it was happening.
        late = began < self._turned_at and not isinstance(event.fact, facts.Started)
        breaches = [
            *self._order(event, epoch),
            *self._reservations(event),
            *self._spec(event),
            *self._people(event),
            *self._scope(event.fact),
            *self._tasks.take(event.fact, self._asking, self._policy, late=late),
            *self._acceptance.take(event.fact, self._asking, self._policy, self._tasks.product),
            *self._landing(event),
        ]
        self._note_asking(event.fact)
        return [Violation(invariant, event.number, message) for invariant, message in breaches]

    def _order(self, event: Event, epoch: int | None) -> Iterator[Breach]:
        if event.number != self._number + 1:
            yield 12, f"Fact {self._number + 1} was expected here."
        if isinstance(event.fact, facts.Requested) != (self._number == 0):
            yield 12, "A record starts with its request, and holds only one."
        if epoch is not None and epoch < self._epoch:
            yield 5, f"It was written under lease {epoch}, after lease {self._epoch} had written."
        self._number, self._epoch = event.number, max(self._epoch, epoch or 0)

    def _reservations(self, event: Event) -> Iterator[Breach]:
        fact, slot = event.fact, event.slot
        if isinstance(fact, facts.Started):
            if fact.key in self._finished:
                yield 5, f"{fact.key} was started again after it had finished."
            if self._reserved.get(slot, (0, fact.key))[1] != fact.key:
                yield 5, f"{slot} was taken up again under another key."
            # The question about a failure may itself be waiting for the posting that failed.
            if slot in self._stuck and not (self._asking and slot.startswith("Post-")):
                yield 7, f"{slot} had stopped for a person, and went on without one."
            if self._ended:
                yield 9, "An action was started after the run had ended."
            self._reserved[slot] = event.number, fact.key
        elif slot in self._reserved:
            self._finished.add(self._reserved.pop(slot)[1])
            if isinstance(fact, facts.Failed) and fact.cause not in ("transient", "quota"):
                self._stuck.add(slot)
        elif (slot or isinstance(fact, _RESULTS)) and not isinstance(fact, facts.Asked | facts.Opened):
            yield 5, f"{type(fact).__name__} is the result of no reserved action."

    def _spec(self, event: Event) -> Iterator[Breach]:
        fact = event.fact
        building = isinstance(fact, facts.Started) and event.slot.partition("-")[0] in _BUILDING
        if (building or isinstance(fact, _BUILT)) and not self._frozen:
            yield 1, "Work was done without an approved spec."
        match fact:
            case facts.Admitted() | facts.Refined():
                if fact.draft and self._frozen:
                    yield 1, "The spec changed after its approval."
                self._draft = fact.draft or self._draft
                if isinstance(fact, facts.Admitted):
                    self._policy = fact.policy
                else:
                    self._questions = bool(fact.questions)
            case facts.BaseObserved() if fact.config and self._draft and not self._frozen:
                self._draft = self._draft.model_copy(update={"config": fact.config})
            case facts.Asked(topic="spec"):
                self._shown = self._draft
                if self._draft is None or self._draft.spec.open_items or self._questions:
                    yield 1, "A spec was offered for approval with an item open."

    def _people(self, event: Event) -> Iterator[Breach]:
        fact, asking = event.fact, self._asking
        if not isinstance(fact, facts.Decided | facts.Directed):
            return
        word = fact.verb if isinstance(fact, facts.Directed) else fact.choice
        if isinstance(fact, facts.Decided):
            if asking is None or asking.id != fact.asking or fact.choice not in asking.choices:
                yield 9, f"{fact.by} decided {fact.choice}, which was not on offer."
                self._asking = None
                return
            if fact.via == "reconciler" and (asking.topic, word) != ("landing", "retry"):
                yield 9, f"The reconciler decided {word}, which only a person may."
            if word == "approve":
                yield from self._approve(asking)
        self._stuck.clear()
        self._questions &= word != "answer"
        self._instructed |= word != "approve"
        if word in ("amend", "steer"):
            self._approved_head = None
        if word in ("amend", "cancel", "close", "reject"):
            self._turned_at, self._frozen, self._ended = event.number, False, word != "amend"
            self._tasks.drop_unfinished()

    def _approve(self, asking: facts.Asked) -> Iterator[Breach]:
        if asking.topic == "merge":
            self._approved_head = asking.subject
        elif asking.topic == "spec" and self._draft:
            if self._draft != self._shown:
                yield 1, "The spec changed between being shown and being approved."
            self._frozen, self._planned, self._instructed = True, False, False
            self._tasks.on_gitlab = self._draft.source.on_gitlab
            self._acceptance.approve(self._draft)

    def _scope(self, fact: facts.Fact) -> Iterator[Breach]:
        match fact:
            case facts.Planned() if not fact.plan.blocked_reason:
                if self._planned:
                    yield 9, "A second plan added work to one approved spec."
                self._planned = True
            case facts.Opened(kind="revision" | "planned") if not self._instructed:
                yield 9, f"No person asked for the task {fact.task.key}."
            case facts.Linked() if self._draft:
                if others := fact.runs.keys() - {link.repository for link in self._draft.linked}:
                    yield 9, f"No person approved a run for {', '.join(sorted(others))}."

    def _landing(self, event: Event) -> Iterator[Breach]:
        match fact := event.fact:
            case facts.BaseObserved():
                self._base_seen = True
            case facts.Shifted() | facts.Landing(outcome="base_moved"):
                self._base_seen = False
            case facts.Asked(topic="merge"):
                self._offered = True
                yield from self._is_ready(fact.subject)
            case facts.Started() if event.slot.startswith("Land-"):
                yield from self._may_land()
            case facts.Landing(outcome="landed"):
                self._ended = True
                if event.slot:
                    yield from self._may_land()
                elif fact.verified and not self._offered:
                    yield 10, "What was merged in GitLab is called verified, but was never ready."

    def _may_land(self) -> Iterator[Breach]:
        if self._approved_head is None:
            yield 10, "No person approved the merge."
        else:
            yield from self._is_ready(self._approved_head)

    def _is_ready(self, head: str) -> Iterator[Breach]:
        if not self._base_seen:
            yield 10, "The base branch was not observed first."
        yield from self._tasks.complete_at(head)
        yield from self._acceptance.complete_for(self._tasks.product)

    def _note_asking(self, fact: facts.Fact) -> None:
        if isinstance(fact, facts.Asked):
            self._asking = fact
        elif isinstance(fact, facts.Decided | facts.Directed | facts.Shifted):
            self._asking = None
