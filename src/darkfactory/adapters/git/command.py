"""The one way in which the control plane starts git."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from darkfactory.adapters.minder import minder
from darkfactory.core import markup
from darkfactory.core.errors import Failure

_INSTALL = "Install git 2.38 or newer."
_REMOTE = ("fetch", "ls-remote", "push")
_QUICK_SECONDS = 3
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "core.fsync": "objects,reference",  # what the ledger names must outlive a power cut
    "core.fsyncMethod": "batch",
    "commit.gpgSign": "false",
    "push.gpgSign": "false",
    "push.followTags": "false",
    "push.recurseSubmodules": "no",
    "fetch.recurseSubmodules": "no",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "protocol.version": "2",
    "protocol.ext.allow": "never",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}
_VARIABLES = {
    "LC_ALL": "C.UTF-8",
    "LANGUAGE": "C",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_AUTHOR_NAME": "Dark Factory",
    "GIT_AUTHOR_EMAIL": "factory@darkfactory.invalid",
    "GIT_COMMITTER_NAME": "Dark Factory",
    "GIT_COMMITTER_EMAIL": "factory@darkfactory.invalid",
}
_ISOLATION = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
# These say where a person's settings are and how to reach their server, never which repository to use.
_PERSONAL = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_SSH", "GIT_SSL_")
_TRANSIENT = re.compile(
    r"could not resolve (host|proxy)|(failed|unable|couldn't) (to )?connect|timed out|too slow"
    r"|connection (refused|reset|closed)|network is unreachable|no route to host|empty reply"
    r"|hung up unexpectedly|early EOF|unexpected disconnect|not our ref|(returned error:|HTTP) (429|5\d\d)"
    r"|\.lock': File exists|temporarily unavailable|cannot allocate memory",
    re.IGNORECASE,
)


def text(output: bytes) -> str:
    """Output for a reader. Bytes that are not UTF-8 stay distinct, as `\\xe9`."""
    return output.decode(errors="backslashreplace")


def printable(path: str) -> str:
    return text(os.fsencode(path))


def listed(names: Collection[str], most: int = 20) -> str:
    return markup.listed([printable(name) for name in sorted(names)], most)


def split(output: bytes) -> list[str]:
    """NUL-terminated names, as the file system spells them."""
    return os.fsdecode(output).split("\0")[:-1]


def join(names: Collection[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def ref_safe(name: str) -> str:
    """`name` with whatever git forbids in a ref percent-encoded."""
    forbidden = r"[^A-Za-z0-9_./-]|(?<![A-Za-z0-9_-])[./]|[./]$|\.(?=lock)"
    return re.sub(forbidden, lambda found: "".join(f"%{byte:02X}" for byte in os.fsencode(found[0])), name)


def failure(command: str, status: int, complaint: bytes) -> Failure:
    if status < 0:
        return Failure("transient", f"git {command} ran out of time or was stopped.")
    words = text(complaint).strip()
    return Failure("transient" if _TRANSIENT.search(words) else "configuration", f"git {command}: {words}")


@dataclass(frozen=True)
class Git:
    """Git in one folder, with hooks, prompts and signing off.

    It sees no configuration but the repository's. `personal` adds the operator's own, which their
    credentials, proxies and line endings need.
    """

    folder: Path = Path("/")
    personal: bool = False
    variables: Mapping[str, str | Path] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    walls: Sequence[str] = ()
    """A command that confines it."""

    def using(self, **variables: str | Path) -> Self:
        return replace(self, variables={**self.variables, **variables})

    def run(self, *args: str, stdin: bytes = b"", ok: Collection[int] = (0,), seconds: float = 600) -> bytes:
        done = self.attempt(*args, stdin=stdin, seconds=seconds)
        if done.returncode not in ok:
            raise failure(args[0], done.returncode, done.stderr)
        return done.stdout

    def line(self, *args: str, stdin: bytes = b"", ok: Collection[int] = (0,)) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    def attempt(
        self, *args: str, stdin: bytes = b"", seconds: float = 600
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command whose refusal is an answer. Being cut short is never one."""
        with self.start(*args, seconds=seconds) as process:
            output, complaint = (
                _transfer(process, stdin) if args[0] in _REMOTE else process.communicate(stdin)
            )
        if process.returncode < 0:
            raise failure(args[0], process.returncode, complaint)
        return subprocess.CompletedProcess(args, process.returncode, output, complaint)

    @contextmanager
    def start(self, *args: str, seconds: float = 600) -> Iterator[subprocess.Popen[bytes]]:
        """A running git, ended with its children after `seconds` or when the block is left."""
        if args[0] in ("push", "update-ref"):
            minder().before_write()
        try:
            process = subprocess.Popen(
                [*self.walls, "git", "-C", self.folder, *args],
                env=self._environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # leaves ssh no terminal to prompt on
            )
        except FileNotFoundError:
            raise Failure("configuration", f"git was not found. {_INSTALL}") from None
        except OSError as error:
            raise Failure("transient", f"git could not start: {error}") from error
        deadline = threading.Timer(seconds, _end, [process])
        deadline.daemon = True
        with process:
            deadline.start()
            try:
                yield process
            finally:
                deadline.cancel()
                _end(process)

    def _environment(self) -> dict[str, str | Path]:
        environment: dict[str, str | Path] = {"PATH": os.environ.get("PATH", os.defpath)}
        if self.personal:
            environment |= {
                name: value
                for name, value in os.environ.items()
                if not name.startswith("GIT_") or name.startswith(_PERSONAL)
            }
        else:
            environment |= _ISOLATION
        settings = {**_SETTINGS, **self.settings}
        for number, (key, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return {**environment, "GIT_CONFIG_COUNT": str(len(settings)), **_VARIABLES, **self.variables}


OPERATOR = Git(personal=True)
"""Reaches other repositories with the operator's own credentials."""


def require_git() -> str:
    """Git's version, if it is new enough to merge without a work tree."""
    version = Git().line("version").removeprefix("git version ")
    if [int(number) for number in re.findall(r"\d+", version)[:2]] < [2, 38]:
        raise Failure("configuration", f"git {version} is too old. {_INSTALL}")
    return version


def _transfer(process: subprocess.Popen[bytes], stdin: bytes) -> tuple[bytes, bytes]:
    """A quick one is left to finish, so that its effect is recorded even if it is no longer wanted."""
    while True:
        try:
            return process.communicate(stdin, timeout=_QUICK_SECONDS)
        except subprocess.TimeoutExpired:
            stdin = b""
        minder().while_waiting()


def _end(process: subprocess.Popen[bytes]) -> None:
    # SIGTERM comes first because git removes its lock files on it.
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(2)
