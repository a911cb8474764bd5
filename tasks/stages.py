"""Entering a stage's flow."""

from collections.abc import Callable

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.transactions import Transaction


@task(name="enter", task_run_name="{doing}", persist_result=False, cache_policy=NO_CACHE)
def enter(doing: str, flow: Callable[[], None]) -> None:
    """Called directly, a subflow is known by its call number, and Prefect would skip it after a resume."""
    # Inside this task's transaction, no result would be stored before the stage ends, and none if one failed.
    outer = Transaction.__var__.set(None)  # type: ignore[arg-type]
    try:
        flow()
    finally:
        Transaction.__var__.reset(outer)
