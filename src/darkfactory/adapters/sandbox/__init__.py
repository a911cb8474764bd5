"""Where repository code runs: no credentials, no home, no factory data and no host network."""

from darkfactory.adapters.sandbox.bubblewrap import WORKSPACE
from darkfactory.adapters.sandbox.commands import Outcome, Process
from darkfactory.adapters.sandbox.launch import check_sandbox, open_sandbox
from darkfactory.adapters.sandbox.places import Mounts
from darkfactory.adapters.sandbox.proxy import Proxy
from darkfactory.adapters.sandbox.relay import LOOPBACK
from darkfactory.adapters.sandbox.sandbox import Sandbox
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.adapters.sandbox.toolchains import toolchain_fingerprint

__all__ = [
    "LOOPBACK",
    "WORKSPACE",
    "Mounts",
    "Outcome",
    "Process",
    "Proxy",
    "Sandbox",
    "SandboxSettings",
    "check_sandbox",
    "open_sandbox",
    "toolchain_fingerprint",
]
