"""Sending the outbox through Prefect's notification blocks, apart from all that moves a run."""

import logging
import time
from collections.abc import Iterator
from functools import cached_property
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.settings import get_current_settings

from darkfactory.actions.home import Home
from darkfactory.actions.links import run_link
from darkfactory.actions.team import team_of
from darkfactory.blocks.inventory import notifiers
from darkfactory.blocks.settings import load_operator
from darkfactory.core.notices import message, occasion
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.flows import flow_runs
from darkfactory.flows.bulletin import tell
from darkfactory.flows.forms import shows_form
from darkfactory.flows.sending import Undelivered, load, send
from darkfactory.ledger import notices
from darkfactory.ledger.tables import NoticeRow

RETRY_SECONDS = (10, 60, 600, 3600)
SENDING_SECONDS = 180
"""After this long, whoever claimed a notice is taken for dead."""
FORM_SECONDS = 120
"""How long a notice waits for the form that it points to."""
MAY_REPEAT = "You may have had this message already: the factory stopped while it was sending it."


def notify(home: Home) -> list[str]:
    """Returns what went wrong."""
    if not notices.due(home.ledger.database):
        return []
    with get_client(sync_client=True) as client:
        return list(_Post(client, home).go())


class _Post:
    def __init__(self, client: SyncPrefectClient, home: Home) -> None:
        self._client, self._home = client, home
        self._ledger, self._database = home.ledger, home.ledger.database

    def go(self) -> Iterator[str]:
        for notice in notices.due(self._database):
            if not notice.block:
                notices.address(self._database, notice, self._blocks)
        for notice in notices.due(self._database):
            if notice.block and (problem := self._deliver(notice)):
                line = f"The notification through {notice.block} {problem}"
                if flow_run_id := self._ledger.row(notice.run_id).flow_run_id:
                    tell(line, logging.WARNING, UUID(flow_run_id))
                yield f"{notice.run_id}: {line}"
            if notice.occasion == "end":
                self._ledger.forget(notice.run_id)

    @cached_property
    def _blocks(self) -> list[str]:
        return [*notifiers(self._client), *load_operator().policy.notify]

    def _deliver(self, notice: NoticeRow) -> str:
        abandoned = notice.state == "sending"
        if abandoned and notice.tries > len(RETRY_SECONDS):
            noticed = notices.move(self._database, notice, "unknown")
            return "may not have arrived: its process died. It is not sent again." if noticed else ""
        run = self._ledger.snapshot(notice.run_id)
        if occasion(run, next_actions(run, time.time())) != notice.occasion:
            notices.move(self._database, notice, "overtaken")
            return ""
        if self._awaits_form(run) or not (
            claimed := notices.move(self._database, notice, "sending", SENDING_SECONDS)
        ):
            return ""
        try:
            subject, body = message(run, self._ledger.cost(run.id), self._link(run.id))
            send(load(notice.block), subject, f"{body}\n{MAY_REPEAT}" if abandoned else body)
        except Undelivered as failure:
            return self._put_back(claimed, failure)
        notices.move(self._database, claimed, "sent")
        return ""

    def _put_back(self, claimed: NoticeRow, failure: Undelivered) -> str:
        if failure.certain and claimed.tries <= len(RETRY_SECONDS):
            notices.move(self._database, claimed, "due", wait := RETRY_SECONDS[claimed.tries - 1])
            return f"failed: {failure}. It is tried again in {wait} seconds."
        notices.move(self._database, claimed, "failed" if failure.certain else "unknown")
        return f"{'failed' if failure.certain else 'may not have arrived'}: {failure}. It is not sent again."

    def _awaits_form(self, run: Snapshot) -> bool:
        if run.asking is None or time.time() > run.events[-1].at + FORM_SECONDS:
            return False
        flow_run_id = self._ledger.row(run.id).flow_run_id
        found = flow_runs.read(self._client, [UUID(flow_run_id)] if flow_run_id else [])
        return not any(each.state and shows_form(each.state, run.asking) for each in found)

    def _link(self, run_id: str) -> str:
        flow_run_id = self._ledger.row(run_id).flow_run_id
        return run_link(team_of(self._home), get_current_settings().ui_url, flow_run_id)
