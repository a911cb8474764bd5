"""One request, or one diff, put to a model through the real line."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from bench.quality.case import Bug, Case
from darkfactory.actions.executor import Driver, Host
from darkfactory.actions.settings import Operator
from darkfactory.core.actions import Stage
from darkfactory.core.facts import Reviewed
from darkfactory.core.policy import REVIEWERS
from darkfactory.core.results import Finding
from darkfactory.ledger.leases import acquire
from tests.support.cast import SECTIONS, Cast, plan, submit, task
from tests.support.model_server import ModelServer
from tests.support.repos import git, make_repo
from tests.support.world import World

MOST_DECISIONS = 10


@dataclass(frozen=True)
class Trial:
    kind: str
    name: str
    success: bool | None
    """None if the model gave no verdict, which is neither a catch nor a clean pass."""
    note: str
    usd: float
    seconds: float


class _StageOver(Exception):
    pass


def deliver(case: Case, operator: Operator, folder: Path) -> Trial:
    """A person takes every recommendation and approves, and helps with nothing."""
    world, started = _world(case, operator, folder).start(request=case.request), time.monotonic()
    for _ in range(MOST_DECISIONS):
        asking = world.settle().asking
        if asking is None or asking.topic not in ("questions", "spec", "merge"):
            break
        answers = tuple(question.recommended for question in asking.questions)
        world.decide(asking.choices[0], answers=answers)
    seconds, passed, note = time.monotonic() - started, False, _where_it_stopped(world)
    if world.run.outcome == "merged":
        git(folder, "clone", "--quiet", world.repo, "tree")
        passed = case.passes_hidden_tests(folder)
        note = f"merged, and the hidden tests {'pass' if passed else 'fail'}"
    return Trial("request", case.name, passed, note, world.home.ledger.cost(world.id), seconds)


def review(case: Case, bug: Bug | None, operator: Operator, folder: Path) -> Trial:
    """A scripted coder hands in the diff, and only the reviewers are the operator's model."""
    cast = Cast()
    cast.will("planner", plan(task("change", title="Make the requested change", goal=case.request)))
    cast.will("coder", submit(case.solved(bug)))
    world = _world(case, operator, folder).start(request="", spec=_spec(case))
    with ModelServer(cast) as scripted:
        stand_in = Operator(operator.policy, operator.sandbox, scripted.access)
        _drive(world, stand_in, "refine")
        world.decide("approve")
        _drive(world, stand_in, "plan", "implement")
    spent, started = world.home.ledger.cost(world.id), time.monotonic()
    _drive(world, operator, "review")

    reviews = {fact.role: fact.review for fact in world.facts(Reviewed)}
    findings = [(role, finding) for role, each in reviews.items() for finding in each.serious]
    success = is_right(bug, [finding for _, finding in findings])
    note = "; ".join(f"{role}: {finding}" for role, finding in findings) or "no serious finding"
    if len(reviews) < len(REVIEWERS):
        success, note = None, _where_it_stopped(world)
    kind, name = ("bug", f"{case.name}: {bug.name}") if bug else ("sound diff", case.name)
    return Trial(
        kind, name, success, note, world.home.ledger.cost(world.id) - spent, time.monotonic() - started
    )


def is_right(bug: Bug | None, serious: Sequence[Finding]) -> bool:
    return any(Path(finding.path).name == bug.path for finding in serious) if bug else not serious


def _world(case: Case, operator: Operator, folder: Path) -> World:
    world = World(folder, None, SimpleNamespace(access=operator.model))
    world.policy, world.sandbox = operator.policy, operator.sandbox
    world.repo = make_repo(folder / case.name, case.repository)
    return world


def _drive(world: World, operator: Operator, *stages: Stage) -> None:
    """Until the run must wait, or reaches another stage."""

    def enter(stage: Stage) -> None:
        if stage not in stages:
            raise _StageOver
        driver.work_through(stage)

    lease = acquire(world.home.ledger.database, world.id)
    driver = Driver(world.home, lease, operator, Host(world.shown.append, world.shown.append))
    with suppress(_StageOver):
        driver.drive(enter)


def _where_it_stopped(world: World) -> str:
    asking = world.run.asking
    return (
        f"{asking.title}: {asking.text}" if asking else f"stopped, {world.status.waiting_for or 'in a delay'}"
    )


def _spec(case: Case) -> str:
    request = " ".join(case.request.split())
    sections = SECTIONS | {
        "Goal": request,
        "As-Is Baseline": "- [missing] The repository cannot do this yet.",
        "Scope": "The request, with tests.",
        "Non-Goals": "Anything else.",
        "Functional Requirements": f"- FR-1: {request}",
        "Acceptance Criteria": "- AC-1 (FR-1): Given any input, when it is called, then FR-1 holds.",
        "UAT": "None: this is a library.",
    }
    return "\n\n".join(
        [f"# Extend {case.name}", *(f"## {name}\n\n{text}" for name, text in sections.items())]
    )
