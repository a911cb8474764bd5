"""Steering a run from the Prefect UI."""

from typing import Annotated, Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed
from pydantic import Field

from darkfactory.actions.people import direct
from darkfactory.actions.settings import Home
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Directed


@flow(name="steer", persist_result=False)
def steer(
    run_id: Annotated[str, Field(title="Run", description="Its id, which starts its flow run's name.")],
    instruction: Annotated[str, Field(title="Instruction", description="It cannot change an approved spec.")],
    name: Annotated[str, Field(title="Your name")],
) -> State[Any]:
    """Gives the agent that is working on a run a new instruction."""
    home = Home()
    try:
        direct(home, home.ledger.find(run_id.strip()), Directed(verb="steer", by=name, text=instruction))
    except InputError as error:
        return Failed(message=str(error))
    return Completed(message="The instruction is recorded.")
