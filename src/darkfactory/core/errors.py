"""The ways in which work stops short."""

from typing import Literal

Cause = Literal["transient", "quota", "configuration", "agent", "budget"]


class InputError(Exception):
    """What a person supplied cannot be used. The message names the cause and the fix."""


class Failure(Exception):
    """An action could not finish. The cause decides who pays and what happens next."""

    def __init__(self, cause: Cause, message: str, *, retry_after: float = 0) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.retry_after = retry_after
        self.progressed = False
        """Work got done before it, so it does not continue an earlier outage."""


class OverBudget(Failure):
    def __init__(self, whose: Literal["run", "task"], spent: float, ceiling: float, limit: float) -> None:
        risk = f"The next model call could cost ${ceiling:.2f}, which would pass its limit of ${limit:.2f}."
        super().__init__("budget", f"This {whose} has spent ${spent:.2f}. {risk}")
        self.whose: Literal["run", "task"] = whose


class Interrupted(Exception):
    """The work is no longer wanted, or no longer ours. It has no result and costs no attempt."""
