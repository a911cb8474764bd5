"""A head that passed the gate is published, reviewed and merged into the integration branch."""

from darkfactory.core import askings
from darkfactory.core.actions import Action, AwaitPipeline, Integrate, Judge, Publish
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.verdicts import awaits_pipeline, merge_gate, missing_reviews, unauthorised


def review(run: Snapshot) -> list[Action]:
    if (task := run.active) is None:
        return []
    assert task.last
    if paths := unauthorised(run, task.last):
        return [askings.protected(run, task, paths)]
    if merge_gate(task.last) == "approve":
        return [Integrate(task.key, task.head)]
    if run.published.get(run.ref(task)) != task.head:
        return [Publish(task.key, task.head)]
    judges: list[Action] = [Judge(task.key, task.head, role) for role in missing_reviews(task.last)]
    return [*judges, AwaitPipeline(task.key, task.head)] if awaits_pipeline(task.last) else judges
