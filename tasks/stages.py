"""Entering a stage's flow."""

from collections.abc import Callable

from prefect import task
from prefect.cache_policies import NO_CACHE


@task(name="enter", task_run_name="{stage}", persist_result=False, cache_policy=NO_CACHE)
def enter(stage: str, flow: Callable[[], None]) -> None:
    """Called directly, a subflow is known by its call number, and Prefect would skip it after a resume."""
    flow()
