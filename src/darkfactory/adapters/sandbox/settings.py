"""The operator's choices about the sandbox. A repository can change none of them."""

from typing import Literal

from pydantic import PositiveInt

from darkfactory.core.contract import Contract, Text


class SandboxSettings(Contract):
    kind: Literal["bubblewrap", "none"] = "bubblewrap"
    """With "none", repository code can reach every file and network that the factory's user can."""
    toolchains: tuple[Text, ...] = ()
    """Extra folders of this machine that commands may read. A `bin` folder in one joins the PATH."""
    registry_hosts: tuple[Text, ...] = ()
    """Hosts that setup may reach besides those it used at the base commit."""
    memory_mb: PositiveInt = 8192
    """The most memory that one command and its children may hold."""
    processes: PositiveInt = 1024
    """The most processes that one command may have at once."""
