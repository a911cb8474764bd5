"""A run's story in its log, and its spec and evidence as artifacts."""

import logging
from contextlib import suppress
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactCreate
from prefect.exceptions import PrefectException

from darkfactory.actions.settings import Home
from darkfactory.core import facts
from darkfactory.core.markup import inert, printable
from darkfactory.core.spec import Spec
from darkfactory.core.story import narrate


class Bulletin:
    def __init__(
        self,
        home: Home,
        run_id: str,
        flow_run_id: UUID,
        logger: logging.Logger | logging.LoggerAdapter[logging.Logger],
    ) -> None:
        self._home, self._run_id, self._flow_run_id, self._logger = home, run_id, flow_run_id, logger

    def show(self, line: str) -> None:
        self._logger.info("%s", printable(line))

    def announce(self, fact: facts.Fact) -> None:
        if line := narrate(fact):
            self.show(line)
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
            key=f"{self._run_id}-{name}",
            type="markdown",
            description=description,
            data=inert(markdown),
            flow_run_id=self._flow_run_id,
        )
        # The ledger has it, and a missing copy is no reason to stop work.
        with suppress(PrefectException), get_client(sync_client=True) as client:
            client.create_artifact(artifact)
