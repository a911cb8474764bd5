"""A run's story in its log, and its spec and evidence as artifacts."""

import logging
from typing import Any
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from prefect.states import Failed

from darkfactory.actions.settings import Home
from darkfactory.core import facts
from darkfactory.core.markup import inert, printable
from darkfactory.core.spec import Spec
from darkfactory.core.story import narrate

# Apart from Prefect's loggers, whose account of the machinery would bury the story.
_story = logging.getLogger("darkfactory.run")
_story.setLevel(logging.INFO)
_story.addHandler(APILogHandler())
_story.propagate = False


def tell(line: str, level: int = logging.INFO, flow_run_id: UUID | None = None) -> None:
    """Write to the log of the current flow run, and of the one that is given."""
    context = FlowRunContext.get()
    current = context.flow_run.id if context and context.flow_run else None
    for each in {flow_run_id, current} - {None}:
        _story.log(level, "%s", printable(line), extra={"flow_run_id": each})


def refused(error: Exception) -> State[Any]:
    """The UI opens on the log, and keeps a state's message out of sight."""
    tell(str(error), logging.ERROR)
    return Failed(name="Refused", message=printable(str(error)))


def artifact_key(run_id: str, name: str) -> str:
    return f"{run_id}-{name}"


class Bulletin:
    def __init__(self, home: Home, run_id: str, flow_run_id: UUID) -> None:
        self._home, self._run_id, self._flow_run_id = home, run_id, flow_run_id

    def show(self, line: str, level: int = logging.INFO) -> None:
        tell(line, level, self._flow_run_id)

    def announce(self, fact: facts.Fact) -> None:
        if line := narrate(fact):
            self.show(line, logging.WARNING if isinstance(fact, facts.Failed) else logging.INFO)
        match fact:
            case facts.Drafted():
                run = self._home.ledger.snapshot(self._run_id)
                draft = Spec(
                    title=run.title, sections=run.sections, requirements=(), criteria=(), open_items=()
                )
                self._publish("spec", "The spec, still being written", draft.markdown)
            case facts.Refined() | facts.Admitted() if fact.draft:
                self._publish("spec", f"The spec, digest {fact.draft.digest[:12]}", fact.draft.spec.markdown)
            case facts.Asked(topic="merge"):
                self._publish("evidence", "The evidence for the final merge", fact.text)

    def _publish(self, name: str, description: str, markdown: str) -> None:
        artifact = ArtifactCreate(
            key=artifact_key(self._run_id, name),
            type="markdown",
            description=description,
            data=inert(markdown),
            flow_run_id=self._flow_run_id,
        )
        try:
            with get_client(sync_client=True) as client:
                client.create_artifact(artifact)
        except Exception as error:  # the ledger has it, and a missing copy is no reason to stop work
            self.show(f"Prefect did not take the {name} as an artifact: {error}", logging.WARNING)
