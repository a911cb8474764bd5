"""What facts do to a run's tasks and to its integration head."""

import re
from collections.abc import Collection
from itertools import chain, count

from darkfactory.core import facts
from darkfactory.core.results import Proposal, Task, Work
from darkfactory.core.snapshot import Attempt, Snapshot, TaskState


def hear(run: Snapshot, heard: Collection[str]) -> None:
    run.heard |= set(heard)
    run.inbox = [note for note in run.inbox if note.id not in heard]


def unused(key: str, taken: Collection[str]) -> str:
    lowered = {name.lower() for name in taken}
    candidates = chain([key], (f"{key}-{number}" for number in count(2)))
    return next(name for name in candidates if name.lower() not in lowered)


def add_task(run: Snapshot, task: Task, kind: facts.TaskKind) -> TaskState:
    key = unused(task.key, [known.key for known in run.tasks])
    run.tasks.append(TaskState(task.model_copy(update={"key": key}), kind, len(run.approved)))
    return run.tasks[-1]


def start_next_task(run: Snapshot) -> None:
    waiting = next((task for task in run.tasks if task.state in ("pending", "active")), None)
    if waiting and waiting.state == "pending":
        waiting.state, waiting.base, waiting.parents = "active", run.head, (run.head,)


def open_now(run: Snapshot, task: Task) -> TaskState:
    opened = add_task(run, task, "revision")
    start_next_task(run)
    return opened


def take_work(run: Snapshot, fact: facts.Coded) -> None:
    task = run.task(fact.task)
    hear(run, fact.heard)
    task.submissions += 1
    task.blocked, task.disputes = fact.work.blocked_reason, fact.work.disputes
    for proposal in fact.work.proposals:
        if len(run.proposals) < run.policy.proposals and _gist(proposal) not in map(_gist, run.proposals):
            run.proposals.append(proposal)
    if fact.head:
        attempt = Attempt(fact.head, "agent", fact.work, left_out=fact.left_out)
        # A verdict is about a commit: handing in the same one again gets no second opinion.
        for same in (earlier for earlier in task.attempts if earlier.head == fact.head):
            attempt.reviews, attempt.waivers = dict(same.reviews), same.review_waivers
        task.attempts.append(attempt)
    elif not task.blocked:
        task.attempts.clear()
        task.state = "merged"


def _gist(proposal: Proposal) -> list[str]:
    return re.findall(r"\w+", proposal.title.casefold())


def adopt(run: Snapshot, fact: facts.Adopted) -> None:
    task = run.task(fact.task)
    if fact.ref:
        task.pushed_to = True
    else:
        task.parents = tuple(parent for parent in task.parents if parent != task.given)
        task.given = "" if fact.commit in task.parents else fact.commit
    reason = "Part of a person's own commit."
    work = Work(summary=f"Continues from {fact.commit[:12]}.", test_changes_reason=reason)
    task.attempts.append(Attempt(fact.head, "person", work))
    task.parents = (*task.parents, fact.commit)
    task.conflicts += fact.conflicts
    task.offered_commit = task.blocked = ""


def judge(run: Snapshot, fact: facts.Gated | facts.Reviewed | facts.PipelineRan) -> None:
    task = run.task(fact.task)
    if (attempt := task.last) is None or attempt.head != fact.head:
        return
    if isinstance(fact, facts.Gated):
        attempt.gate, attempt.pipeline = fact, None
        # An update goes straight to the final merge request, whose pipeline is then awaited.
        attempt.needs_pipeline = run.source.on_gitlab and task.kind != "update" and attempt.author != "merge"
    elif isinstance(fact, facts.Reviewed):
        attempt.reviews[fact.role] = fact.review
    else:
        attempt.pipeline = fact


def review_intrusion(run: Snapshot, fact: facts.Intruded) -> None:
    goal = "Someone pushed this to the integration branch. It must be sound, and leave the spec met."
    task = open_now(
        run, Task(key="pushed", title="Take in a commit that someone pushed", goal=goal, criteria=())
    )
    pushed = facts.Adopted(
        task=task.key, commit=fact.commit, head=fact.head, conflicts=fact.conflicts, ref=run.ref()
    )
    adopt(run, pushed)


def publish(run: Snapshot, fact: facts.Published) -> None:
    run.published[fact.ref] = fact.head
    task = run.task(fact.task)
    if fact.request:
        run.requests[fact.ref] = fact.request
    elif not fact.integrated:
        run.requests.pop(fact.ref, None)
    if fact.integrated:
        assert task.last and task.last.gate
        task.state = "merged"
        run.head, run.product, run.location = fact.head, task.last.gate.product, fact.location
        run.base_current = task.kind == "update"


def move_base(run: Snapshot, fact: facts.BaseObserved) -> None:
    if run.base_wanted or fact.commit != run.source.commit:
        run.baseline = None
    run.base_current, run.base_wanted = True, False
    run.source = run.source.model_copy(update={"commit": fact.commit})
    if fact.config and run.draft and not run.frozen:
        run.set_draft(run.draft.model_copy(update={"config": fact.config, "config_origin": "repository"}))
    if fact.merged == fact.commit and not run.tasks:
        run.head = fact.commit
    elif fact.merged:
        if run.active:
            run.active.state = "superseded"
        goal = f"The branch {run.source.branch} has moved on. Make its changes and this run's work together."
        title = f"Merge {run.source.branch}"
        task = add_task(run, Task(key="base-update", title=title, goal=goal, criteria=()), "update")
        task.state, task.base, task.conflicts = "active", fact.merged, fact.conflicts
        task.parents = (run.head, fact.commit)
        if not fact.conflicts:
            task.attempts.append(Attempt(fact.merged, "merge", Work(summary=title)))
