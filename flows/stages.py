"""One flow for each stage. Each executes actions until the reducer names another stage."""

from contextvars import ContextVar
from typing import get_args

from prefect import Flow, flow

from darkfactory.actions.executor import Driver
from darkfactory.core.actions import Stage
from darkfactory.core.progress import DOING
from darkfactory.tasks.stages import enter

_driver: ContextVar[Driver] = ContextVar("driver")


def _stage_flow(stage: Stage) -> Flow[[str], None]:
    @flow(name=stage, persist_result=False)
    def work(run_id: str) -> None:
        _driver.get().work_through(stage)

    return work


STAGES = {stage: _stage_flow(stage) for stage in get_args(Stage)}


def drive(driver: Driver, run_id: str) -> None:
    _driver.set(driver)
    driver.drive(lambda stage: enter(STAGES[stage], run_id, DOING[stage]))
