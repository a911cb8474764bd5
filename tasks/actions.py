"""The costly middle of an action, as a cached task with a persisted JSON result."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from prefect import task
from prefect.context import TaskRunContext

from darkfactory.actions.baseline import baseline_key
from darkfactory.actions.context import Context
from darkfactory.actions.handlers import handle
from darkfactory.core.actions import RunBaseline
from darkfactory.core.facts import Baselined, Fact, read_fact, write_fact


@dataclass
class _Call:
    context: Context
    ran: bool = False


# Not a parameter: Prefect would walk, copy and show all that the context holds.
_call: ContextVar[_Call] = ContextVar("call")


def _cache_key(_: TaskRunContext, parameters: dict[str, Any]) -> str:
    return str(parameters["key"])


@task(name="act", persist_result=True, result_serializer="json", cache_key_fn=_cache_key)
def _act(key: str) -> list[str]:
    """Plain JSON, so that a stored result names no class and outlives any renaming."""
    call = _call.get()
    call.ran = True
    return list(write_fact(handle(call.context)))


def perform(context: Context) -> Fact:
    action, call = context.step.action, _Call(context)
    key = f"baseline-{baseline_key(context)}" if isinstance(action, RunBaseline) else context.step.key
    act = _act.with_options(name=type(action).__name__, task_run_name=lambda: action.describe())
    _call.set(call)
    fact = read_fact(*act(key))
    if isinstance(fact, Baselined) and fact.faults and not call.ran:
        # A red baseline may have been the machine's fault, so only a green one is taken on trust.
        fact = read_fact(*act.with_options(refresh_cache=True)(key))
    return fact
