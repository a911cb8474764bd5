"""Sending the outbox through Prefect's notification blocks, apart from all that moves a run."""

import logging
import re
import time
from collections.abc import Iterator
from functools import cached_property
from uuid import UUID

import httpx
from prefect.blocks.abstract import NotificationBlock, NotificationError
from prefect.blocks.core import Block
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.settings import get_current_settings

from darkfactory.actions.home import Home
from darkfactory.actions.team import team_of
from darkfactory.blocks.settings import load_operator
from darkfactory.core.notices import message, occasion
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.flows import flow_runs
from darkfactory.flows.bulletin import tell
from darkfactory.flows.forms import shows_form
from darkfactory.ledger import notices
from darkfactory.ledger.tables import NoticeRow

BLOCK_NAME = "darkfactory"
RETRY_SECONDS = (10, 60, 600, 3600)
SENDING_SECONDS = 600
"""After this long, whoever claimed a notice is taken for dead."""
FORM_SECONDS = 120
"""How long a notice waits for the form that it points to."""


class _Undelivered(Exception):
    """In our own words: a library's would quote the address, which is often the secret."""

    def __init__(self, why: str, *, certain: bool = True) -> None:
        super().__init__(why)
        self.certain = certain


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
        wanted = {"name": {"any_": [BLOCK_NAME]}}
        query = {"block_documents": wanted, "block_schemas": {"block_capabilities": {"all_": ["notify"]}}}
        found = self._client.request("POST", "/block_documents/filter", json=query).json()
        return [
            *(f"{each['block_type']['slug']}/{BLOCK_NAME}" for each in found),
            *load_operator().policy.notify,
        ]

    def _deliver(self, notice: NoticeRow) -> str:
        if notice.state == "sending":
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
            _send(notice.block, *message(run, self._ledger.cost(run.id), self._link(run.id)))
        except _Undelivered as failure:
            if failure.certain and notice.tries < len(RETRY_SECONDS):
                notices.move(self._database, claimed, "due", wait := RETRY_SECONDS[notice.tries])
                return f"failed: {failure}. It is tried again in {wait} seconds."
            notices.move(self._database, claimed, "failed" if failure.certain else "unknown")
            return (
                f"{'failed' if failure.certain else 'may not have arrived'}: {failure}. It is not sent again."
            )
        notices.move(self._database, claimed, "sent")
        return ""

    def _awaits_form(self, run: Snapshot) -> bool:
        if run.asking is None or time.time() > run.events[-1].at + FORM_SECONDS:
            return False
        flow_run_id = self._ledger.row(run.id).flow_run_id
        found = flow_runs.read(self._client, [UUID(flow_run_id)] if flow_run_id else [])
        return not any(each.state and shows_form(each.state, run.asking) for each in found)

    def _link(self, run_id: str) -> str:
        ui = team.url if (team := team_of(self._home)) else f"{get_current_settings().ui_url}/v2"
        flow_run_id = self._ledger.row(run_id).flow_run_id
        return f"{ui}/runs/flow-run/{flow_run_id}" if flow_run_id else f"{ui}/runs"


def _send(slug: str, subject: str, body: str) -> None:
    try:
        block = Block.load(slug)
    except Exception as error:
        raise _Undelivered(
            f"the block is missing or wrong ({type(error).__name__}). See Blocks in the UI"
        ) from None
    if not isinstance(block, NotificationBlock):
        raise _Undelivered("that is not a notification block. Correct `notify` in the policy")
    try:
        with block.raise_on_failure():
            block.notify(body, subject)  # type: ignore[unused-coroutine]
    except httpx.HTTPStatusError as error:
        raise _Undelivered(f"the service answered {error.response.status_code}") from None
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise _Undelivered("the service could not be reached") from None
    except Exception as error:
        # Apprise, which most blocks use, gives only its log.
        if isinstance(error, NotificationError) and (status := re.search(r"error=(\d{3})", error.log)):
            raise _Undelivered(f"the service answered {status[1]}") from None
        raise _Undelivered(f"no answer came ({type(error).__name__})", certain=False) from None
