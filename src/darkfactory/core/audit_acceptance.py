"""The audit's own account of acceptance: which scenarios hold for which tree, under the approved spec."""

from collections.abc import Iterator

from darkfactory.core import facts
from darkfactory.core.audit_tasks import Breach, free_key
from darkfactory.core.drafts import Draft
from darkfactory.core.policy import Policy

_APPLICATION = "application"


class AcceptanceBook:
    def __init__(self) -> None:
        self._draft: Draft | None = None
        self._scenarios: dict[str, set[str]] = {}
        """The criteria that each covers."""
        self._unobservable: set[str] = set()
        self._passed: dict[tuple[str, str], bool] = {}
        """By tree and scenario."""
        self._waived: set[tuple[str, str]] = set()
        self._fixes = self._retries = 0

    def approve(self, draft: Draft) -> None:
        """Scenarios outlast an amendment that leaves their criteria alone. Their results never do."""
        kept = draft.spec.unchanged_since(self._draft.spec) if self._draft else set()
        self._scenarios = {key: criteria for key, criteria in self._scenarios.items() if criteria <= kept}
        self._unobservable &= kept
        self._draft, self._passed, self._waived = draft, {}, set()

    def take(
        self, fact: facts.Fact, asking: facts.Asked | None, policy: Policy, product: str
    ) -> Iterator[Breach]:
        match fact:
            case facts.ScenariosWritten():
                self._unobservable |= fact.written.unobservable.keys()
                for scenario in fact.written.scenarios:
                    key = free_key(scenario.key, [_APPLICATION, *self._scenarios])
                    self._scenarios[key] = set(scenario.criteria)
            case facts.Scripted():
                self._passed[fact.product, fact.scenario] = fact.played.passed
            case facts.Replayed():
                self._passed |= {(fact.product, key): played.passed for key, played in fact.played.items()}
            case facts.Opened(kind="fix"):
                self._fixes += 1
                if self._fixes > policy.uat_fixes * (1 + self._retries):
                    yield 7, "A fix was opened after the fixes were spent."
            case facts.Decided() if asking and asking.topic in ("uat", "dispute"):
                self._retries += fact.choice == "retry"
                if fact.choice == "waive":
                    self._waived |= {(product, key) for key in fact.waived}
                elif fact.choice == "correct":
                    self._passed = {at: held for at, held in self._passed.items() if at[1] not in fact.waived}

    def complete_for(self, product: str) -> Iterator[Breach]:
        if not (self._draft and self._draft.config.uat) or (product, _APPLICATION) in self._waived:
            return
        covered = self._unobservable.union(*self._scenarios.values())
        for criterion in self._draft.spec.criteria:
            if criterion.id not in covered:
                yield 11, f"No scenario covers {criterion.id}."
        for key in self._scenarios:
            if not self._passed.get((product, key)) and (product, key) not in self._waived:
                yield 11, f"The scenario {key} has not passed on this tree, under this spec."
