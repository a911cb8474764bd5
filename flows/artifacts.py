"""A run's artifacts. Each has one place in its flow run, and is written only when it has changed."""

import json
import time
from functools import cached_property
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate

from darkfactory.actions.home import Home
from darkfactory.actions.links import artifact_link
from darkfactory.actions.report.page import as_markdown, whole_diff
from darkfactory.actions.report.pictures import highlights
from darkfactory.actions.team import team_of
from darkfactory.core import progress
from darkfactory.core.markup import clip, fenced, inert, inline, one_line
from darkfactory.core.reducer import next_actions
from darkfactory.core.reflow import reflowed
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.spec import Spec

DIFF_CHARACTERS = 200_000
PAGE_COLUMNS = 80


class Artifacts:
    def __init__(self, client: SyncPrefectClient, home: Home, run_id: str, flow_run_id: UUID) -> None:
        self._client, self._home, self._run_id, self._flow_run_id = client, home, run_id, flow_run_id
        self._shown: dict[str, tuple[str, Any]] = {}

    def refresh(self) -> None:
        run = self._home.ledger.snapshot(self._run_id)
        agenda = next_actions(run, time.time())
        if run.tasks:
            self._put("tasks", "table", "The tasks, in order", json.dumps(_task_table(run)))
        if run.draft:
            self._spec(run)
        elif run.sections:
            draft = Spec(title=run.title, sections=run.sections, requirements=(), criteria=(), open_items=())
            self._page("spec", "The spec, still being written", draft.markdown)
        if run.outcome == "merged":
            self._evidence(run)
        # Last, so that it vouches for the rest.
        headline = inline(progress.headline(run, agenda))
        self._put("progress", "progress", headline, float(progress.percent(run, agenda.stage)))

    def lag_behind(self, outcome: str) -> bool:
        key = f"{self._run_id}-progress"
        return key in self._ids and self._shown[key][0] != outcome.capitalize()

    def for_asking(self, run: Snapshot) -> dict[str, str]:
        """Publishes what the open asking rests on. Returns the pages' addresses, by what to call them."""
        assert run.asking
        pages = {}
        if run.asking.topic == "merge":
            pages["evidence"] = self._evidence(run)
            diff = whole_diff(self._home, run)
            about = f"The change, {run.source.commit[:12]} to {run.head[:12]}"
            pages["diff"] = self._page("diff", about, fenced(clip(diff, DIFF_CHARACTERS), "diff"))
        elif run.asking.topic not in ("questions", "spec"):
            pages["details"] = self._page("details", inline(run.asking.title), run.asking.text)
        if run.draft:
            pages["spec"] = self._spec(run)
        if run.asking.topic in ("merge", "uat", "dispute"):
            pages |= self._screenshots(run)
        team = team_of(self._home)
        return {name: artifact_link(team, str(found)) for name, found in pages.items()}

    def _screenshots(self, run: Snapshot) -> dict[str, UUID]:
        """Each is inside its artifact, because the UI cannot reach the evidence store."""
        return {
            f"screenshot of {inline(key)}": self._put(
                f"screenshot-{number}",
                "image",
                inline(f"{key}, at commit {run.head[:12]}. {picture.caption}"),
                f"data:image/png;base64,{picture.data}",
            )
            for number, (key, picture) in enumerate(highlights(run, self._home.evidence).items(), 1)
        }

    def _spec(self, run: Snapshot) -> UUID:
        return self._page("spec", f"The spec, digest {run.spec_draft.digest[:12]}", run.spec.markdown)

    def _evidence(self, run: Snapshot) -> UUID:
        return self._page("evidence", "The evidence for the final merge", as_markdown(self._home, run))

    def _page(self, name: str, description: str, markdown: str) -> UUID:
        return self._put(name, "markdown", description, inert(reflowed(markdown, PAGE_COLUMNS)))

    @cached_property
    def _ids(self) -> dict[str, UUID]:
        """Those that earlier processes of this flow run made."""
        ours = filters.ArtifactFilter(flow_run_id=filters.ArtifactFilterFlowRunId(any_=[self._flow_run_id]))
        found = self._client.read_artifacts(artifact_filter=ours)
        self._shown = {each.key or "": (each.description or "", each.data) for each in found}
        return {each.key or "": each.id for each in found}

    def _put(self, name: str, kind: str, description: str, data: Any) -> UUID:
        key, description = f"{self._run_id}-{name}", inert(description)
        if key not in self._ids:
            made = ArtifactCreate(
                key=key, type=kind, description=description, data=data, flow_run_id=self._flow_run_id
            )
            self._ids[key] = self._client.create_artifact(made).id
        elif self._shown[key] != (description, data):
            self._client.update_artifact(self._ids[key], ArtifactUpdate(description=description, data=data))
        self._shown[key] = (description, data)
        return self._ids[key]


def _task_table(run: Snapshot) -> list[dict[str, str | int]]:
    return [
        {
            "Task": task.key,
            "State": progress.standing(run, task),
            "Tries": len(task.attempts),
            "Title": inert(one_line(task.task.title)),
            "Commit": task.head[:12] if task.last else "",
        }
        for task in run.tasks
    ]
