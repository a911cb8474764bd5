"""Steering a run from the Prefect UI."""

from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed
from pydantic import Field

from darkfactory.actions.home import Home
from darkfactory.actions.people import direct
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Directed
from darkfactory.flows.bulletin import refused, tell


@flow(name="steer", flow_run_name="Steering {run_id}", persist_result=False)
def steer(
    run_id: Annotated[str, Field(title="Run", description="Its id, or the whole name of its flow run.")],
    instruction: Annotated[str, Field(title="Instruction", description="It cannot change an approved spec.")],
    name: Annotated[str, Field(title="Your name")],
) -> State[Any]:
    """Gives the agent that is working on a run a new instruction."""
    home = Home()
    try:
        home.adopt(load_operator())
        found = home.ledger.find(run_id.strip().partition(" ")[0])
        direct(home, found, Directed(verb="steer", by=name, text=instruction))
    except InputError as error:
        return refused(error)
    tell(message := f"The instruction for {found} is recorded.")
    return Completed(message=message)
