"""A bug for each invariant, to show that the simulation would notice. Each changes one line."""

import inspect
import textwrap
from contextlib import contextmanager
from typing import NamedTuple

from darkfactory.core import decisions, facts, fold_tasks, reducer, verdicts
from darkfactory.core.rules import accept, hand_off, implement, refine, review
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger.leases import Lease
from tests.simulation.simulation import PROGRESS


class Bug(NamedTuple):
    invariant: int
    effect: str
    function: object
    old: str
    new: str
    needs_ledger: bool = False


BUGS = [
    Bug(1, "work starts without approval", refine.refine, "or [askings.spec(run)]", ""),
    Bug(2, "tasks run backwards", fold_tasks.start_next_task, "in run.tasks", "in run.tasks[::-1]"),
    Bug(3, "a pass hides a major finding", verdicts.objections, "if role in attempt.reviews",
        "if role in attempt.reviews and attempt.reviews[role].verdict == 'fail'"),
    Bug(4, "protected files are pushed unasked", review.review, "unauthorised(run, task.last)", "[]"),
    Bug(5, "a restart changes a key", reducer._step, ".tries}", ".tries}-{len(run.events) // 40}"),
    Bug(5, "an old lease can write", Lease.fence, "raise LeaseLost", "pass", needs_ledger=True),
    Bug(6, "a broken check spends an attempt", verdicts.attempts_spent, " and not needs_person(attempt)", ""),
    Bug(7, "attempts never run out", implement.implement, ">= attempts_allowed(run, task)", ">= 99"),
    Bug(8, "a missing review passes", verdicts.merge_gate, "if missing_reviews(attempt)", "if False"),
    Bug(9, "a proposal becomes work", accept.accept, "if run.inbox:", "if run.inbox or run.proposals:"),
    Bug(10, "nobody approves the merge", hand_off.hand_off, "run.merge_approved != run.head", "False"),
    Bug(10, "a change that has landed can be cancelled", reducer.is_landing, "run.landing_begun", "False"),
    Bug(11, "evidence outlasts the product", Snapshot.acceptance_of, ", product)", ")"),
    Bug(12, "text is cut when it is stored", facts.write_fact, "return type(fact).__name__, body",
        "return type(fact).__name__, body.replace('Done.', 'Done')", needs_ledger=True),
    Bug(PROGRESS, "a retry changes nothing", decisions._retry, "run.landing = None", "pass"),
]  # fmt: skip


@contextmanager
def planted(bug):
    source, scope = textwrap.dedent(inspect.getsource(bug.function)), dict(bug.function.__globals__)
    assert bug.old in source, f"{bug.function.__name__} has changed, so the bug needs another place"
    exec(source.replace(bug.old, bug.new), scope)
    sound, bug.function.__code__ = bug.function.__code__, scope[bug.function.__name__].__code__
    try:
        yield
    finally:
        bug.function.__code__ = sound
