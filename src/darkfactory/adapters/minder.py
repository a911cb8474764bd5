"""How git and GitLab's client, which all steps share, hear from the executor about the present one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Minder(NamedTuple):
    """Each raises `Interrupted`, which leaves the step as a crash would."""

    before_write: Callable[[], None] = lambda: None
    """If another driver has taken the run."""
    while_waiting: Callable[[], None] = lambda: None
    """If the step is no longer wanted."""


_minder: ContextVar[Minder] = ContextVar("minder")


def minder() -> Minder:
    return _minder.get(Minder())


@contextmanager
def minded_by(chosen: Minder) -> Iterator[None]:
    token = _minder.set(chosen)
    try:
        yield
    finally:
        _minder.reset(token)
