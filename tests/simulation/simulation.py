"""One seeded run of the production reducer, among crashes, late and repeated events, outages and pushes.

The invariants are checked after every fact. Then the faults stop, and the run must reach its end.
"""

import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from darkfactory.core import facts
from darkfactory.core.actions import Land, Record, Step
from darkfactory.core.audit import Auditor, Violation
from darkfactory.core.decisions import check_decision, check_direction
from darkfactory.core.errors import InputError, Interrupted
from darkfactory.core.facts import NAMING, Decided, Directed, Failed, Requested, Started
from darkfactory.core.policy import GitLabPolicy, Policy
from darkfactory.core.reducer import is_landing, next_actions
from darkfactory.core.sources import GITLAB, Source
from darkfactory.core.verdicts import attempts_spent
from tests.simulation.agents import Agents
from tests.simulation.forge import Forge
from tests.simulation.records import InMemory
from tests.simulation.repository import Repository

PROGRESS = 0
"""Stands in for an invariant's number when a run is stuck, or never ends."""
CALM_MOVES = 1500
TOMORROW = 10**10
"""Later than any clock, so that no backoff has to be sat out."""

# Small budgets, so that runs exhaust them. With the first deadline, any second outage asks a person.
POLICIES = [
    Policy(
        attempts=n, conflict_attempts=n, uat_fixes=n, outage_seconds=wait, gitlab=GitLabPolicy(base_updates=n)
    )
    for n in (1, 2)
    for wait in (1e-9, 10**6)
]
FAILURES = [
    *(
        Failed(cause=cause, message="No.")
        for cause in ("transient", "transient", "quota", "configuration", "agent")
    ),
    Failed(cause="budget", message="No.", exhausted="run"),
]


class Broken(Exception):
    def __init__(self, violation):
        super().__init__(f"Invariant {violation.invariant}, fact {violation.fact}: {violation.message}")
        self.invariant = violation.invariant


class Dice(random.Random):
    malice = 1.0

    def bad(self, chance):
        return self.random() < chance * self.malice


@dataclass(eq=False)
class Work:
    step: Step
    lease: object
    result: object
    """Its effect has happened, but anything may come between that and recording it."""


@cache
def _method(action):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", action.__name__).lower()


class Simulation:
    def __init__(self, seed, record=InMemory):
        self.dice, self.repository, self.counts = Dice(seed), Repository(), Counter()
        self.dice.malice = self.dice.choice([0.3, 1, 1.5])
        self.agents = Agents(self.dice, self.repository)
        self.forge = Forge(self.dice, self.repository, self.dice.choice(POLICIES))
        repo = f"{GITLAB * (self.dice.random() < 0.3)}/shop"
        source = Source(repo=repo, name="shop", branch="main", commit=self.repository.base)
        self.record = record(f"run{seed}", Requested(request="Archive notes", sources=(source,)))
        self.auditor, self.lease = Auditor(), self.record.take_over()
        self.auditor.feed(self.run.events[0])
        self.working, self.decisions, self.agenda = [], [], next_actions(self.run, TOMORROW)
        self.doubtful_landing = False

    @property
    def run(self):
        return self.record.run

    def play(self):
        for _ in range(self.dice.randrange(20, 200)):
            if not self.run.outcome:
                # The moment of landing is short, and a fault there is costly.
                self._disturb() if self.dice.bad(0.4 if self.forge.landed else 0.08) else self._move()
        self.dice.malice = 0
        for _ in range(CALM_MOVES):
            if self.run.outcome and not self.working:
                return self._conclude()
            self._move()
        raise self._broken(PROGRESS, "It did not end once the faults had stopped.")

    def _conclude(self):
        run = self.run
        if run.outcome == "merged" and self.forge.landed != run.head:
            raise self._broken(10, "It is called merged, but its head did not land.")
        if run.outcome != "merged" and self.forge.landed and not self.doubtful_landing:
            raise self._broken(10, f"Its head landed, but it is called {run.outcome}.")
        for _, fault in self.record.faults():
            raise self._broken(12, fault)
        return self.counts + Counter({run.outcome: 1, "facts": len(run.events)})

    def _broken(self, invariant, message):
        return Broken(Violation(invariant, len(self.run.events), message))

    def _append(self, fact, *, slot="", lease=None, check=lambda _: None):
        epoch = self.record.append(fact, len(self.run.events), slot, lease, check)
        run = self.run
        if lease and lease != self.lease:
            raise self._broken(5, "A driver that had lost its lease wrote to the record.")
        if run.events[-1].fact != fact:
            raise self._broken(12, "A fact was stored with a change.")
        for violation in self.auditor.feed(run.events[-1], epoch):
            raise Broken(violation)
        if task := run.active:
            earned = sum(each.author == "agent" and each.head in self.agents.blamed for each in task.attempts)
            if not isinstance(fact, Started) and attempts_spent(task) > earned:
                raise self._broken(6, "An attempt was charged for what the agent did not do.")
        self.agenda = next_actions(run, TOMORROW)

    def _move(self):
        """The driver starts its next steps together, once the last have ended."""
        own = [work for work in self.working if work.lease == self.lease]
        if self.working and (own or self.dice.random() < 0.3 or self.run.outcome):
            self._continue(self.dice.choice(self.working))
        elif self.run.asking and (not self.agenda.steps or self.dice.bad(0.3)):
            self._decide()
        elif self.agenda.steps:
            for step in self.agenda.steps:
                with suppress(Interrupted):
                    self._start(step)
        else:
            raise self._broken(PROGRESS, "It has nothing to do, and is asking nobody.")

    def _wanted(self, step, _):
        if not self.agenda.wants(step.key):
            raise Interrupted

    def _start(self, step):
        action, lease = step.action, self.lease
        first = action.fact if isinstance(action, Record) else Started(key=step.key, doing="")
        self._append(first, slot=step.slot, lease=lease, check=partial(self._wanted, step))
        if isinstance(action, Record):
            return
        handler = getattr(self.agents if action.costly else self.forge, _method(type(action)))
        self.working.append(Work(step, lease, self._outcome(handler, action)))

    def _outcome(self, handler, action):
        if self.dice.bad(0.04):
            self.counts["outages"] += 1
            return self.dice.choice(FAILURES)
        if isinstance(action, Land) and not self.repository.contains(action.head, action.base):
            raise self._broken(10, "It tried to land a head that lacks the base.")
        result = handler(self.run, action)
        if not action.costly and self.dice.bad(0.3 if isinstance(action, Land) else 0.03):
            self.counts["replies lost after their effect"] += 1
            return FAILURES[0]
        return result

    def _continue(self, work):
        self.working.remove(work)
        step = work.step
        check = partial(self._wanted, step) if step.action.costly else lambda _: None
        try:
            self._append(work.result, slot=step.slot, lease=work.lease, check=check)
        except Interrupted:
            self.counts["late results refused"] += 1

    def _decide(self):
        asking, dice = self.run.asking, self.dice
        choice = next(each for each in ("answer", "approve", "retry") if each in asking.choices)
        if dice.bad(0.4):
            choice = dice.choice([each for each in asking.choices if each != "reject" or dice.bad(0.2)])
        details = {"text": "Because." * (choice != "retry" or dice.bad(0.5))}
        if choice in NAMING:
            details["waived"] = tuple(dice.sample(asking.waivable, dice.randint(1, len(asking.waivable))))
        if (choice, asking.topic) == ("retry", "task") and dice.bad(0.3):
            details["commit"] = self.repository.commit(self.run.active.head)
        if choice != "retry":
            self._note_doubt()
        answers = ("This",) * len(asking.questions)
        self.decisions.append(
            Decided(asking=asking.id, choice=choice, by="Pat", via="cli", answers=answers, **details)
        )
        self._submit(self.decisions[-1])

    def _note_doubt(self):
        """The question says that the merge may have happened, so what follows is the person's own doing."""
        self.doubtful_landing |= bool(self.run.asking and self.run.asking.subject.startswith("Land-"))

    def _submit(self, decision):
        with suppress(InputError):
            self._append(decision, check=lambda run: check_decision(run, decision))

    def _disturb(self):
        ways = [self._crash] * 3 + [self._repeat_a_decision, self._direct, self._push, self._move_the_base]
        self.dice.choice(ways)()

    def _crash(self):
        """Its work either dies with it or, if it only froze, is handed in late."""
        self.counts["crashes"] += 1
        self.lease = self.record.take_over()
        self.working = [work for work in self.working if self.dice.random() < 0.5]

    def _repeat_a_decision(self):
        if self.decisions:
            self.counts["repeated decisions"] += 1
            self._submit(self.dice.choice(self.decisions))

    def _direct(self):
        verb = self.dice.choice(["steer"] * 4 + ["amend", "retry"] * 2 + ["cancel"])
        direction = Directed(verb=verb, by="Pat", text="Otherwise.")
        self._note_doubt()
        with suppress(InputError):
            self._append(
                direction, check=lambda run: check_direction(run, direction, landing=is_landing(run))
            )
            self.counts["directions"] += 1

    def _push(self):
        if refs := self.repository.refs:
            self.counts["foreign pushes"] += 1
            ref = self.dice.choice(list(refs))
            refs[ref] = self.repository.commit(refs[ref])
            self._notice_shift()

    def _move_the_base(self):
        self.counts["foreign pushes"] += 1
        self.repository.base = self.repository.commit(self.repository.base)
        self._notice_shift()

    def _notice_shift(self):
        run = self.run
        if run.final_request and run.asking and run.asking.topic in ("merge", "landing"):
            self._append(facts.Shifted())
