"""Opening and closing a sandbox."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.sandbox import supervisor
from darkfactory.adapters.sandbox.bubblewrap import (
    HOME,
    SUPERVISOR,
    USER,
    WAY_OUT,
    WORKSPACE,
    Mounts,
    confine,
)
from darkfactory.adapters.sandbox.channel import PATIENCE_SECONDS, Channel, SandboxLost, hang_up
from darkfactory.adapters.sandbox.indexes import find_indexes
from darkfactory.adapters.sandbox.sandbox import Sandbox
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.adapters.sandbox.toolchains import find_toolchains
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure

_ENVIRONMENT = {
    "USER": USER,
    "LOGNAME": USER,
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "CI": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "*",
    # Output still in a buffer is lost when a command is killed.
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_update_notifier": "false",
}
_NAMESPACE_FIX = (
    "It needs unprivileged user namespaces. On Ubuntu 24.04 and later, give bwrap an AppArmor profile that"
    " allows `userns`; in a container, allow user namespaces and an unmasked /proc."
)


@contextmanager
def open_sandbox(
    settings: SandboxSettings, mounts: Mounts, env: Mapping[str, str], evidence: Evidence, stop: Stop
) -> Iterator[Sandbox]:
    """Every process started in the sandbox has ended when the block does."""
    stop.check()
    toolchains, indexes = find_toolchains(settings), find_indexes()
    python = Path(sys.executable).resolve()
    script = supervisor.__file__ if settings.kind == "none" else SUPERVISOR
    command = [str(python), "-ISB", "-Xutf8", script, str(settings.memory_mb), str(settings.processes)]
    for folder in (mounts.home, mounts.tmp):
        folder.mkdir(parents=True, exist_ok=True)

    with ExitStack() as cleanup:
        if mounts.git_dir:
            _prepare_git(mounts.tree / ".git", mounts.git_dir, settings, cleanup)
        if settings.kind == "none":
            workspace, home, tmp = (str(path.absolute()) for path in (mounts.tree, mounts.home, mounts.tmp))
            channel = cleanup.enter_context(_supervised(command, ()))
        else:
            workspace, home, tmp = WORKSPACE, HOME, "/tmp"
            libraries = [Path(sys.base_prefix, name).resolve() for name in ("lib", sys.platlibdir)]
            shown = [python, *libraries, *indexes.authorities]
            walls, descriptors = confine(mounts, toolchains, shown, cleanup)
            channel = cleanup.enter_context(_supervised([*walls, *command], descriptors))
        places = {"PATH": toolchains.search_path, "HOME": home, "TMPDIR": tmp}
        variables = {**_ENVIRONMENT, **toolchains.env, **places, **env}
        sandbox = Sandbox(Path(workspace), channel, settings, indexes, variables, evidence, stop)
        cleanup.callback(sandbox.close)
        yield sandbox


def check_sandbox(settings: SandboxSettings) -> None:
    """Raise a configuration failure that names the fix, unless a command can run."""
    if settings.kind == "none":
        return
    with tempfile.TemporaryDirectory(prefix="darkfactory-") as name:
        folder = Path(name)
        with open_sandbox(settings, Mounts(folder, folder, folder), {}, Evidence(folder), Stop()) as sandbox:
            outcome = sandbox.run("true", timeout=PATIENCE_SECONDS)
    if not outcome.ok:
        raise _cannot_start(outcome.output)


def _prepare_git(entry: Path, git_dir: Path, settings: SandboxSettings, cleanup: ExitStack) -> None:
    # A link left here by a command would lead the mount, or our write, somewhere else.
    if entry.is_symlink() or entry.is_file():
        entry.unlink()
    if settings.kind == "none":
        if entry.exists():
            entry.rmdir()
        entry.write_text(f"gitdir: {git_dir.absolute()}\n")
        cleanup.callback(entry.unlink, missing_ok=True)


@contextmanager
def _supervised(command: Sequence[str], descriptors: Sequence[int]) -> Iterator[Channel]:
    control, theirs = socket.socketpair()
    with control, tempfile.TemporaryFile() as errors:
        with theirs:
            process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=errors,
                stderr=errors,
                pass_fds=descriptors,
                # Clearing it later would not do: a process's first environment stays readable in /proc.
                env={},
                # Ctrl-C is for the factory, which then ends the sandbox in order.
                start_new_session=True,
            )
        try:
            channel = Channel(control)
            try:
                channel.new_socket().close()
            except SandboxLost:
                errors.seek(0)
                raise _cannot_start(errors.read().decode(errors="replace")) from None
            yield channel
        finally:
            hang_up(control)
            try:
                process.wait(PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _cannot_start(reason: str) -> Failure:
    denied = any(word in reason.lower() for word in ("namespace", "permission", "not permitted"))
    fix = f"{_NAMESPACE_FIX} {WAY_OUT}" if denied else WAY_OUT
    return Failure("configuration", f"The sandbox could not start: {reason.strip() or 'no answer'}\n{fix}")
