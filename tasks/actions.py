"""The costly middle of an action, as a cached task with a persisted JSON result."""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from prefect import task
from prefect.client.schemas.objects import State
from prefect.context import TaskRunContext
from prefect.states import Failed

from darkfactory.actions.baseline import baseline_key
from darkfactory.actions.context import Context
from darkfactory.actions.handlers import handle
from darkfactory.core.actions import RunBaseline
from darkfactory.core.errors import Failure, Interrupted
from darkfactory.core.facts import Baselined, Fact, read_fact, write_fact

SHARED_RESULTS = "dark-factory-results/default"
"""The block that is saved with the deployments, if there is a storage."""


@dataclass
class _Call:
    context: Context
    outcome: Fact | Exception | None = None
    """None until the handler has run. Whatever Prefect then makes of it, this is what happened."""


# Not a parameter: Prefect would walk, copy and show all that the context holds.
_call: ContextVar[_Call] = ContextVar("call")


def _cache_key(_: TaskRunContext, parameters: dict[str, Any]) -> str:
    return str(parameters["key"])


@task(name="act", persist_result=True, result_serializer="json", cache_key_fn=_cache_key)
def _act(key: str) -> list[str] | State[Any]:
    """Plain JSON, so that a stored result names no class and outlives any renaming."""
    call = _call.get()
    try:
        call.outcome = handle(call.context)
    except Exception as error:
        # A failed state is never cached. Raising would store the exception, secrets and all.
        call.outcome = error
        if isinstance(error, Interrupted):
            return Failed(name="Interrupted", message="The work was no longer wanted.")
        return Failed(message=call.context.masker.mask(str(error)))
    return list(write_fact(call.outcome))


def perform(context: Context) -> Fact:
    action, call = context.step.action, _Call(context)
    key = f"baseline-{baseline_key(context)}" if isinstance(action, RunBaseline) else context.step.key
    act = partial(_act.with_options, name=type(action).__name__, task_run_name=lambda: action.describe())
    if context.home.storage:
        act = partial(act, result_storage=SHARED_RESULTS)
    _call.set(call)
    trouble = None
    # The second round is for a stored result that a crash cut short, or that cannot be trusted.
    for refresh in (False, True):
        try:
            stored = act(refresh_cache=refresh)(key)
            if call.outcome is None and isinstance(stored, list) and _is_reusable(fact := read_fact(*stored)):
                return fact
        except Exception as error:
            trouble = error
        if isinstance(call.outcome, Exception):
            raise call.outcome
        if call.outcome is not None:
            return call.outcome
    raise Failure("transient", f"Prefect could not start the task: {trouble}")


def _is_reusable(fact: Fact) -> bool:
    """A red baseline may have been the machine's fault, so only a green one is taken on trust."""
    return not (isinstance(fact, Baselined) and fact.faults)
