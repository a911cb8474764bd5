"""The audit's own account of a run's tasks: their order, their verdicts and their attempts."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import get_args

from darkfactory.core import facts
from darkfactory.core.policy import Policy, Reviewer

Breach = tuple[int, str]
"""The number of an invariant, and what is wrong."""


def free_key(key: str, taken: Collection[str]) -> str:
    """The name that later facts use for a task or a scenario whose key may have been used before."""
    names = (key if number == 1 else f"{key}-{number}" for number in count(1))
    return next(name for name in names if name.lower() not in map(str.lower, taken))


@dataclass
class _Commit:
    head: str
    by_agent: bool = False
    clean_merge: bool = False
    """It holds nothing new, so it needs no review."""
    gate: facts.Gated | None = None
    verdicts: dict[str, dict[str, bool]] = field(default_factory=dict)
    """By judge: each objection's id, and whether the agent is to blame."""
    waived: set[str] = field(default_factory=set)

    def judge(self, judge: str, blames: Sequence[bool]) -> None:
        self.verdicts[judge] = {f"{judge}-{number}": blame for number, blame in enumerate(blames, 1)}

    def objections(self, *, waived_too: bool = False) -> dict[str, bool]:
        every = {name: blame for verdict in self.verdicts.values() for name, blame in verdict.items()}
        return {name: blame for name, blame in every.items() if waived_too or name not in self.waived}


@dataclass
class _Task:
    key: str
    kind: str
    commits: list[_Commit] = field(default_factory=list)
    blocked: bool = False
    retries: int = 0
    ruled_on: bool = False
    """A person upheld its dispute, which may have left it nothing to do."""

    def rejections(self, *, waived_too: bool = False) -> int:
        own = [commit for commit in self.commits if commit.by_agent]
        return sum(any(commit.objections(waived_too=waived_too).values()) for commit in own)

    def attempts(self, policy: Policy) -> int:
        return policy.conflict_attempts if self.kind == "update" else policy.attempts


class TaskBook:
    def __init__(self) -> None:
        self.on_gitlab = False
        self.product = ""
        self._head: str | None = None
        self._tasks: dict[str, _Task] = {}
        self._line: list[_Task] = []
        """The unfinished ones, the active one first."""
        self._authorised: set[tuple[str, str]] = set()
        self._final_pipeline: str | None = None
        self._checks_owed = False

    def drop_unfinished(self) -> None:
        self._line = [task for task in self._line if task.kind == "update"]

    def complete_at(self, head: str) -> Iterator[Breach]:
        for task in self._line:
            yield 10, f"The task {task.key} is not finished."
        if self._checks_owed:
            yield 8, "Some checks have not run on the integration head."
        if self._head not in (None, head):
            yield 10, f"{head[:12]} is not the integration head."
        if self.on_gitlab and self._final_pipeline != head:
            yield 8, "The final pipeline has not passed."

    def take(
        self, fact: facts.Fact, asking: facts.Asked | None, policy: Policy, *, late: bool
    ) -> Iterator[Breach]:
        match fact:
            case facts.Planned():
                for task in fact.plan.tasks:
                    self._open(task.key, "planned")
            case facts.Opened():
                self._open(fact.task.key, fact.kind)
            case facts.Intruded():
                self._open("pushed", "revision").commits.append(_Commit(fact.head))
            case facts.BaseObserved() if fact.merged and self._tasks:
                self._line = self._line[1:]
                update = self._open("base-update", "update")
                update.commits += [] if fact.conflicts else [_Commit(fact.merged, clean_merge=True)]
            case facts.PipelineRan(task=""):
                self._final_pipeline = None if fact.faults else fact.head
                self._hold_against_head("ci-fix", "ci", fact)
            case facts.CheckedAll():
                self._checks_owed &= bool(fact.faults) or fact.head != self._head
                self._hold_against_head("check-fix", "gate", fact)
            case facts.Shelved() if self._line and self._line[0].key == fact.task and self._line[0].ruled_on:
                del self._line[0]
            case facts.Asked(topic="task") if self._line:
                yield from _charged_fairly(self._line[0], policy)
            case facts.Decided() if asking:
                yield from self._decide(fact, asking)
            case (
                facts.Coded() | facts.Adopted() | facts.Gated() | facts.Reviewed() | facts.PipelineRan()
                | facts.Published()
            ):  # fmt: skip
                if (known := self._tasks.get(fact.task)) is None:
                    yield 9, f"The task {fact.task} was never planned or opened."
                    return
                if not late:
                    yield from self._in_turn(known)
                yield from self._work(known, fact, policy)

    def _open(self, key: str, kind: str) -> _Task:
        task = _Task(free_key(key, self._tasks), kind)
        self._tasks[task.key] = task
        self._line.append(task)
        return task

    def _finish(self, task: _Task) -> None:
        self._line = [other for other in self._line if other is not task]

    def _in_turn(self, task: _Task) -> Iterator[Breach]:
        task.ruled_on = False
        if not self._line or self._line[0] is not task:
            yield (
                2,
                f"{task.key} was worked on while {self._line[0].key if self._line else 'none'} was active.",
            )

    def _hold_against_head(self, key: str, judge: str, fact: facts.PipelineRan | facts.CheckedAll) -> None:
        if fact.faults and fact.head == self._head and not self._line:
            commit = _Commit(fact.head, clean_merge=True, verdicts={"gate": {}})
            commit.judge(judge, [not fault.for_person for fault in fact.faults])
            self._open(key, "ci").commits.append(commit)

    def _decide(self, decision: facts.Decided, asking: facts.Asked) -> Iterator[Breach]:
        if (asking.topic, decision.choice) == ("merge", "revise"):
            # It is named after the number of the asking, which ends the asking's id.
            self._open(f"revision-{asking.id.removesuffix('-merge').rpartition('-')[2]}", "revision")
        if decision.choice == "waive" and not (
            decision.text.strip() and {*decision.waived} <= {*asking.waivable}
        ):
            yield 3, "A waiver needs a reason, and can name only what was on offer."
        if not self._line:
            return
        task = self._line[0]
        task.retries += decision.choice == "retry" and asking.topic in ("task", "dispute")
        task.ruled_on |= asking.topic == "dispute" and bool(decision.waived)
        for commit in (last for last in task.commits[-1:] if last.head == asking.subject):
            if (asking.topic, decision.choice) == ("task", "waive"):
                commit.waived |= set(decision.waived)
            elif (asking.topic, decision.choice) == ("protected", "approve") and commit.gate:
                self._authorised |= set(commit.gate.protected.items())

    def _work(self, task: _Task, fact: facts.Fact, policy: Policy) -> Iterator[Breach]:
        match fact:
            case facts.Coded():
                if task.rejections() >= task.attempts(policy) * (1 + task.retries):
                    yield 7, f"{task.key} went on after its attempts were spent."
                self._take_work(task, fact)
            case facts.Adopted():
                task.commits.append(_Commit(fact.head))
            case facts.Gated() | facts.Reviewed() | facts.PipelineRan():
                for commit in (last for last in task.commits[-1:] if last.head == fact.head):
                    yield from _take_verdict(commit, fact)
            case facts.Published():
                yield from self._publish(task, fact)

    def _take_work(self, task: _Task, fact: facts.Coded) -> None:
        task.blocked = bool(fact.work.blocked_reason)
        if fact.head:
            commit = _Commit(fact.head, by_agent=True)
            for same in (earlier for earlier in task.commits if earlier.head == fact.head):
                commit.verdicts = {
                    judge: same.verdicts[judge] for judge in _REVIEWS if judge in same.verdicts
                }
                commit.waived = {name for name in same.waived if name.startswith(_REVIEWS)}
            task.commits.append(commit)
        elif not task.blocked:
            self._finish(task)

    def _publish(self, task: _Task, fact: facts.Published) -> Iterator[Breach]:
        commit = task.commits[-1] if task.commits else _Commit("")
        if commit.gate and not set(commit.gate.protected.items()) <= self._authorised:
            yield 4, f"{task.key} pushed protected files that no person allowed."
        if not fact.integrated:
            return
        # GitLab's merge methods make a commit of their own, with the same tree.
        if fact.head != commit.head and not self.on_gitlab:
            yield 3, f"{task.key} merged {fact.head[:12]}, which is not its head."
        judges = ["gate", *(() if commit.clean_merge else _REVIEWS)]
        judges += ["ci"] if self.on_gitlab and task.kind != "update" and not commit.clean_merge else []
        if missing := [judge for judge in judges if judge not in commit.verdicts]:
            yield 8, f"{task.key} merged with no verdict on its head from: {', '.join(missing)}."
        if standing := commit.objections():
            yield 3, f"{task.key} merged against {', '.join(standing)}."
        if commit.clean_merge and "ci" in commit.verdicts:
            self._final_pipeline = fact.head  # its failure was waived
        self._checks_owed = bool(commit.gate and commit.gate.skipped)
        self._head, self.product = fact.head, commit.gate.product if commit.gate else self.product
        self._finish(task)


_REVIEWS = tuple(role.removesuffix("_reviewer") for role in get_args(Reviewer))


def _take_verdict(
    commit: _Commit, fact: facts.Gated | facts.Reviewed | facts.PipelineRan
) -> Iterator[Breach]:
    if isinstance(fact, facts.Reviewed):
        serious = [True for finding in fact.review.findings if finding.severity != "minor"]
        commit.judge(fact.role.removesuffix("_reviewer"), serious)
        return
    if isinstance(fact, facts.Gated):
        commit.gate = fact
        commit.verdicts.pop("ci", None)
        commit.waived = {name for name in commit.waived if name.startswith(_REVIEWS)}
        for check in fact.checks:
            cut_off = check.exit_code is None and check.verdict == "passed"
            if cut_off or (check.verdict == "failed" and not fact.faults):
                yield 8, f"The gate let `{check.command}` pass, which failed or never finished."
    judge = "gate" if isinstance(fact, facts.Gated) else "ci"
    commit.judge(judge, [not fault.for_person for fault in fact.faults])


def _charged_fairly(task: _Task, policy: Policy) -> Iterator[Breach]:
    standing = task.commits[-1].objections() if task.commits else {}
    if task.blocked or task.kind == "ci" or (standing and not any(standing.values())):
        return
    if (rejected := task.rejections(waived_too=True)) < task.attempts(policy):
        yield 6, f"{task.key} was out of attempts after only {rejected} failures of its agent."
