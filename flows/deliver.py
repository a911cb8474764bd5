"""The driver flow: it takes a run's lease, works until a person is needed, then suspends with a form."""

from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from prefect import flow, get_run_logger
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import State
from prefect.flow_runs import suspend_flow_run
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed, Failed
from pydantic import Field

from darkfactory.actions.executor import Driver, Host
from darkfactory.actions.housekeeping import whose_turn
from darkfactory.actions.intake import Submission, check_operator, new_run_id, prepare
from darkfactory.actions.settings import Home, Operator
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import Failure, InputError, Interrupted
from darkfactory.core.facts import Asked
from darkfactory.flows.artifacts import Bulletin
from darkfactory.flows.forms import form_for, record_replies
from darkfactory.flows.stages import drive
from darkfactory.ledger.leases import acquire
from darkfactory.tasks.actions import perform


@flow(name="deliver", persist_result=False)
def deliver(
    request: Annotated[str, Field(title="Request", description="What you want, in your own words.")] = "",
    repo: Annotated[str, Field(title="Repository", description="A full path, or a git URL.")] = "",
    base: Annotated[str, Field(title="Base branch", description="Empty means its current branch.")] = "",
    spec: Annotated[str, Field(title="Spec", description="A spec or any document, if you have one.")] = "",
    urgency: Annotated[int, Field(title="Urgency", description="Higher goes first in a queue.")] = 0,
    run_id: Annotated[str, Field(title="Run", description="Leave empty: it continues an earlier run.")] = "",
) -> State[Any]:
    """Takes a request to a merged change. When it is Suspended, choose Resume in its menu to see the form."""
    home, flow_run_id = Home(), UUID(flow_run.id)
    try:
        operator = load_operator()
        if run_id:
            run_id = home.ledger.find(run_id)
        else:
            repos = [line.strip() for line in repo.splitlines() if line.strip()]
            submission = Submission(request, repos, base.strip() or None, spec or None, urgency=urgency)
            run_id = _create(home, operator, submission, flow_run_id)
    except (InputError, Failure) as error:
        return Failed(message=str(error))
    with get_client(sync_client=True) as client:
        return _continue(client, home, operator, run_id, flow_run_id)


def _create(home: Home, operator: Operator, submission: Submission, flow_run_id: UUID) -> str:
    """A resumed flow starts from the top, and must find the run that it made before."""
    run_id = new_run_id(str(flow_run_id))
    if not home.ledger.exists(run_id):
        for repo in submission.repos or [""]:
            if ":" not in repo and not Path(repo).expanduser().is_absolute():
                raise InputError("Give the repository as a full path, such as /srv/shop, or as a git URL.")
        requested = prepare(home, submission)
        check_operator(operator)
        home.ledger.create(run_id, requested, str(flow_run_id))
    return run_id


def _continue(
    client: SyncPrefectClient, home: Home, operator: Operator, run_id: str, flow_run_id: UUID
) -> State[Any]:
    bulletin = Bulletin(home, run_id, flow_run_id, get_run_logger())
    client.update_flow_run(flow_run_id, name=f"{run_id} {home.ledger.snapshot(run_id).heading}")
    problems = record_replies(client, home, run_id, flow_run_id)
    for problem in problems:
        bulletin.show(f"A form decided nothing: {problem}")
    run = home.ledger.snapshot(run_id)
    turns = [row.id for row in whose_turn(home, operator.policy.concurrent_runs)]
    if not (run.asking or run.outcome or run_id in turns):
        return Completed(name="Queued", message="It is not this run's turn. It goes on in a later flow run.")
    if (lease := acquire(home.ledger.database, run_id, str(flow_run_id))) is None:
        return Completed(name="Skipped", message="Another flow run is driving this run.")
    try:
        drive(Driver(home, lease, operator, Host(bulletin.show, bulletin.announce, perform)), run_id)
    except Interrupted:
        return Completed(name="Replaced", message="Another flow run has taken this run over.")
    latest = home.ledger.snapshot(run_id)
    if latest.asking:
        problem = " ".join(problems) if latest.asking == run.asking else ""
        _suspend(client, flow_run_id, latest.asking, home.ledger.cost(run_id), problem)
    return ending(latest.outcome)


def _suspend(client: SyncPrefectClient, flow_run_id: UUID, asking: Asked, cost: float, problem: str) -> None:
    # A key that has been used replays its old answer, so asking again needs a new one.
    used = client.read_flow_run(flow_run_id).empirical_policy.pause_keys or set()
    repeats = sum(key.startswith(asking.id) for key in used)
    key = f"{asking.id}-{repeats + 1}" if repeats else asking.id
    suspend_flow_run(wait_for_input=form_for(asking, cost, problem), key=key)


def ending(outcome: str | None) -> State[Any]:
    if outcome == "cancelled":
        return Cancelled(message="The run was cancelled.")
    if outcome:
        return Completed(message=f"The run was {outcome}.")
    return Completed(name="Waiting", message="It is waiting to try again, in a later flow run.")
