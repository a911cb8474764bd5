"""The operator's choices about the sandbox. A repository can change none of them."""

import platform
from typing import Literal

from pydantic import PositiveInt, SecretStr, field_validator

from darkfactory.adapters.sandbox.logins import Registry, parse_registries
from darkfactory.core.contract import Contract, Text

Walls = Literal["bubblewrap", "sandbox-runtime", "none"]


def on_linux() -> bool:
    return platform.system() == "Linux"


class SandboxSettings(Contract):
    kind: Literal["auto", Walls] = "auto"
    """By default bubblewrap on Linux, and sandbox-runtime on macOS. With "none", repository code can reach
    every file and network that the factory's user can."""
    toolchains: tuple[Text, ...] = ()
    """Extra folders of this machine that commands may read. A `bin` folder in one joins the PATH."""
    registry_hosts: tuple[Text, ...] = ()
    """Hosts that setup may reach besides those it used at the base commit."""
    registries: SecretStr | None = None
    """Private registries, separated by spaces: https://USER:PASSWORD@HOST/PATH or https://:TOKEN@HOST/PATH.
    Setup may download what lies under them, and never sees the login."""
    memory_mb: PositiveInt = 8192
    """The most memory that one command and its children may hold."""
    processes: PositiveInt = 1024
    """The most processes that one command may have at once."""

    @field_validator("registries")
    @classmethod
    def _readable(cls, registries: SecretStr | None) -> SecretStr | None:
        parse_registries(registries.get_secret_value() if registries else "")
        return registries

    @property
    def walls(self) -> Walls:
        if self.kind == "auto":
            return "bubblewrap" if on_linux() else "sandbox-runtime"
        return self.kind

    @property
    def has_fixed_paths(self) -> bool:
        """Whether every checkout appears at one path, so that an environment made in one works in all."""
        return self.walls == "bubblewrap"

    @property
    def shares_loopback(self) -> bool:
        """Whether a port inside is the machine's own, and so every other sandbox's too."""
        return self.walls == "none" or not on_linux()

    def private_registries(self) -> tuple[Registry, ...]:
        return parse_registries(self.registries.get_secret_value() if self.registries else "")

    def secrets(self) -> list[str]:
        return [secret for registry in self.private_registries() for secret in registry.secrets]
