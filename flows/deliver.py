"""The driver flow: it takes a run's lease, works until a person is needed, then suspends with a form."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import httpx
from prefect import flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import Pause
from prefect.runtime import flow_run as current
from prefect.states import Completed, Failed
from pydantic import Field
from sqlmodel import col

from darkfactory.actions.executor import Driver, Host
from darkfactory.actions.home import Home
from darkfactory.actions.intake import Submission, new_run_id, prepare
from darkfactory.actions.operator_checks import check_operator
from darkfactory.actions.queue import take_turn
from darkfactory.actions.settings import Operator
from darkfactory.actions.team import check_worker
from darkfactory.adapters.issues import is_issue_url
from darkfactory.blocks.settings import load_operator
from darkfactory.core import briefing
from darkfactory.core.errors import Failure, InputError, Interrupted
from darkfactory.flows import flow_runs
from darkfactory.flows.bulletin import Bulletin, refused, tell
from darkfactory.flows.form_text import form_text
from darkfactory.flows.forms import record_replies, suspend_with_form
from darkfactory.flows.outages import is_outage, plainly
from darkfactory.flows.stages import drive
from darkfactory.ledger.leases import Lease, is_held
from darkfactory.ledger.spending import usual_cost
from darkfactory.ledger.tables import RunRow
from darkfactory.tasks.actions import perform

RETRY_SECONDS = 30
_PAUSES = (0, 2, 8, 30)
"""Between tries to put a flow run off, in seconds."""

_REQUEST = Field(
    title="Request",
    description="What you want, in your own words, or a GitLab issue's URL. It may be vague: you will be "
    "asked questions, and nothing is built before you approve a spec. Needed unless you give a spec below.",
)
_REPO = Field(
    title="Repository",
    description="A git URL, or a full path on the factory's machine. For several, one on each line.",
)
_BASE = Field(title="Base branch", description="The branch to merge into. Empty means the current one.")
_SPEC = Field(title="Spec", description="The text of a spec or of any other document, if you have one.")
_URGENCY = Field(title="Urgency", description="If runs must queue, the higher number goes first.")


@flow(name="deliver", persist_result=False)
def deliver(
    *,
    request: Annotated[str, _REQUEST] = "",
    repo: Annotated[str, _REPO],
    base: Annotated[str, _BASE] = "",
    spec: Annotated[str, _SPEC] = "",
    urgency: Annotated[int, _URGENCY] = 0,
) -> State[Any]:
    """Takes a request to a merged change. When it is Suspended, choose Resume in its menu to see the form."""
    repos = [line.strip() for line in repo.splitlines() if line.strip()]
    submission = Submission(
        request, repos, base.strip() or None, spec if spec.strip() else None, urgency=urgency
    )
    home, flow_run_id = Home(), UUID(current.id)
    with get_client(sync_client=True) as client:
        try:
            return _deliver(client, home, submission, client.read_flow_run(flow_run_id))
        except httpx.HTTPError as error:
            if not is_outage(error):
                raise
            return _give_way(client, home, flow_run_id, f"Prefect could not be used: {plainly(error)}.")


def _deliver(client: SyncPrefectClient, home: Home, submission: Submission, flow_run: FlowRun) -> State[Any]:
    try:
        check_worker(home)
        operator = load_operator()
        home.adopt(operator)
        run_id = _find_or_create(home, operator, submission, flow_run)
    except (InputError, Failure) as error:
        return refused(error)
    return _Delivery(client, home, operator, run_id, flow_run.id).go_on()


def _give_way(client: SyncPrefectClient, home: Home, flow_run_id: UUID, problem: str) -> State[Any]:
    """The sweep tries a run again. A request from the UI that is no run yet has only its flow run."""
    tell(problem, logging.WARNING)
    if home.ledger.rows(col(RunRow.flow_run_id) == str(flow_run_id)):
        return Failed(name="Interrupted", message=f"{problem} No work is lost.")
    for pause in _PAUSES:
        time.sleep(pause)
        with suppress(httpx.HTTPError):
            later = flow_runs.awaiting_retry(time.time() + RETRY_SECONDS)
            client.set_flow_run_state(flow_run_id, later)
            raise Pause(state=later)
    return Failed(name="Interrupted", message=f"{problem} Nothing was started. Retry this flow run.")


def _find_or_create(home: Home, operator: Operator, submission: Submission, flow_run: FlowRun) -> str:
    if continued := flow_run.labels.get(flow_runs.RUN_LABEL):
        return home.ledger.find(str(continued))
    # A resumed flow starts from the top, and must find the run that it made before.
    run_id = new_run_id(str(flow_run.id))
    if not home.ledger.exists(run_id):
        for repo in submission.repos or ([] if is_issue_url(submission.request) else [""]):
            if ":" not in repo and not repo.startswith("~") and not Path(repo).is_absolute():
                raise InputError("Give the repository as a full path, such as /srv/shop, or as a git URL.")
        requested = prepare(home, submission)
        check_operator(operator)
        home.ledger.create(run_id, requested, str(flow_run.id))
    return run_id


class _Delivery:
    """What one process does for a run."""

    def __init__(
        self, client: SyncPrefectClient, home: Home, operator: Operator, run_id: str, flow_run_id: UUID
    ) -> None:
        self._client, self._home, self._operator = client, home, operator
        self._run_id, self._flow_run_id = run_id, flow_run_id
        self._bulletin = Bulletin(client, home, run_id, flow_run_id)

    def go_on(self) -> State[Any]:
        ledger, bulletin = self._home.ledger, self._bulletin
        # A form counts even if its flow run was replaced while it was open.
        problems = record_replies(self._client, self._home, self._run_id, self._flow_run_id)
        for problem in problems:
            bulletin.show(f"A form decided nothing: {problem}", logging.WARNING)
        if successor := self._successor():
            return Completed(name="Replaced", message=f"The run goes on in flow run {successor.id}.")
        ledger.change(self._run_id, flow_run_id=str(self._flow_run_id))
        self._rename()
        host = Host(bulletin.show, bulletin.announce, perform)
        try:
            lease = self._take_turn()
            with bulletin.kept_current():
                drive(Driver(self._home, lease, self._operator, host), self._run_id)
        except Interrupted:
            return Completed(name="Replaced", message="Another flow run has taken this run over.")
        self._rename()
        run = ledger.snapshot(self._run_id)
        if run.outcome:
            bulletin.sign_off(run.outcome)
            return flow_runs.ending(run.outcome)
        if run.asking:
            spending = briefing.spending(run, ledger.cost(run.id), usual_cost(ledger.database))
            text = form_text(run, spending, bulletin.pages_for(run), " ".join(problems))
            suspend_with_form(self._client, self._flow_run_id, run, text)
        raise self._park()

    def _successor(self) -> FlowRun | None:
        """Somebody may retry a flow run that crashed, while another has long been at work in its place."""
        known = self._home.ledger.row(self._run_id).flow_run_id
        others = [UUID(known)] if known and known != str(self._flow_run_id) else []
        found = flow_runs.read(self._client, others)
        return next((other for other in found if other.state and not other.state.is_final()), None)

    def _rename(self) -> None:
        name = flow_runs.name_for(self._home.ledger.snapshot(self._run_id))
        self._client.set_flow_run_name(self._flow_run_id, name)

    def _take_turn(self) -> Lease:
        ledger, limit = self._home.ledger, self._operator.policy.concurrent_runs
        if lease := take_turn(ledger, self._run_id, limit, str(self._flow_run_id)):
            return lease
        if is_held(ledger.row(self._run_id)):
            # It was woken twice. The process that came first sets the state.
            raise Pause
        raise self._park()

    def _park(self) -> Pause:
        state = flow_runs.parked(self._home.ledger.row(self._run_id))
        self._bulletin.show(state.message or "")
        self._client.set_flow_run_state(self._flow_run_id, state)
        return Pause(state=state)
