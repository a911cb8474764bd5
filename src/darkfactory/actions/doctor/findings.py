"""What a check finds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from darkfactory.core.errors import Failure, InputError

State = Literal["ok", "warning", "failed"]
Seen = Iterable[tuple[State, str]]
"""What a check yields. Unless the state is ok, the text names the fix."""


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    message: str


def examine(check: str, look: Callable[[], Seen]) -> Iterator[Finding]:
    """The errors that would stop a run already name their fix, so a check may simply let one through."""
    try:
        for state, message in look():
            yield Finding(check, state, message)
    except (InputError, Failure) as error:
        yield Finding(check, "failed", str(error))
    except OSError as error:
        yield Finding(check, "failed", f"{error}. Check that this user may use it.")
    except Exception as error:  # the other checks still have something to say
        yield Finding(check, "failed", f"The check itself failed, with {error!r}. Try it again.")
