"""Opening and closing a sandbox."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.sandbox import bubblewrap, inside, runtime
from darkfactory.adapters.sandbox.bubblewrap import GIVEN, HOME, INSIDE, USER, WORKSPACE
from darkfactory.adapters.sandbox.channel import PATIENCE_SECONDS, Channel, SandboxLost, hang_up
from darkfactory.adapters.sandbox.indexes import find_indexes
from darkfactory.adapters.sandbox.places import Mounts, Places
from darkfactory.adapters.sandbox.refusals import cannot_start
from darkfactory.adapters.sandbox.sandbox import Sandbox
from darkfactory.adapters.sandbox.settings import SandboxSettings, on_linux
from darkfactory.adapters.sandbox.toolchains import find_toolchains
from darkfactory.adapters.scratch import Scratch
from darkfactory.adapters.stop import Stop

_ENVIRONMENT = {
    "USER": USER,
    "LOGNAME": USER,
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


@contextmanager
def open_sandbox(
    settings: SandboxSettings, mounts: Mounts, env: Mapping[str, str], evidence: Evidence, stop: Stop
) -> Iterator[Sandbox]:
    """Every process started in the sandbox has ended when the block does."""
    stop.check()
    toolchains, indexes = find_toolchains(settings), find_indexes(settings.private_registries())
    if settings.kind != "none":
        for folder in mounts.private:
            toolchains.require_unseen(folder.resolve())
    command, needed = _supervisor(settings)
    shown = [*needed, *indexes.authorities]
    for folder in (mounts.home, mounts.tmp):
        folder.mkdir(parents=True, exist_ok=True)

    with ExitStack() as cleanup:
        given = cleanup.enter_context(Scratch()).path
        if mounts.git_dir:
            _prepare_git(mounts.tree / ".git", mounts.git_dir, settings, cleanup)
        walls: list[str] = []
        descriptors: list[int] = []
        if settings.has_fixed_paths:
            places = Places(Path(WORKSPACE), Path(HOME), Path("/tmp"), Path(GIVEN), given)
            walls, descriptors = bubblewrap.confine(mounts, toolchains, shown, given, cleanup)
        else:
            # Programs make Unix sockets in $TMPDIR, and a socket's path may have only 104 bytes.
            (given / "tmp").symlink_to(mounts.tmp.resolve())
            places = Places(mounts.tree.resolve(), mounts.home.resolve(), given / "tmp", given, given)
        if settings.walls == "sandbox-runtime":
            toolchains.relink(given / "bin")
            walls = runtime.confine(mounts, toolchains, shown, given)
        channel = cleanup.enter_context(_supervised([*walls, *command], descriptors, given))
        own = {"PATH": toolchains.search_path, "HOME": str(places.home), "TMPDIR": str(places.tmp)}
        language = {"LANG": "C.UTF-8" if on_linux() else "en_US.UTF-8"}
        variables = {**_ENVIRONMENT, **language, **toolchains.env, **own, **env}
        sandbox = Sandbox(places, channel, settings, indexes, variables, evidence, stop)
        cleanup.callback(sandbox.close)
        yield sandbox


def _supervisor(settings: SandboxSettings) -> tuple[list[str], list[Path]]:
    """The command that starts it, and what that must be able to read."""
    python, code = Path(sys.executable).resolve(), Path(inside.__path__[0]).resolve()
    parts = ("lib", sys.platlibdir, *(() if on_linux() else ("Python", "Resources")))
    needed = [python, *(Path(sys.base_prefix, part).resolve() for part in parts)]
    if settings.has_fixed_paths:
        code = Path(INSIDE)
    else:
        needed.append(code)
    command = [
        str(python),
        "-ISB",
        "-Xutf8",
        f"{code}/start.py",
        str(settings.memory_mb),
        str(settings.processes),
    ]
    if on_linux():
        return command, needed
    import psutil

    package = Path(psutil.__file__).resolve()
    return [*command, str(package)], [*needed, package.parent]


def check_sandbox(settings: SandboxSettings) -> None:
    """Raise a configuration failure that names the fix, unless a command can run."""
    if settings.kind == "none":
        return
    with Scratch() as scratch:
        folder = scratch.path
        with open_sandbox(settings, Mounts(folder, folder, folder), {}, Evidence(folder), Stop()) as sandbox:
            outcome = sandbox.run("true", timeout=PATIENCE_SECONDS)
    if not outcome.ok:
        raise cannot_start(outcome.output)


def _prepare_git(entry: Path, git_dir: Path, settings: SandboxSettings, cleanup: ExitStack) -> None:
    # A link left here by a command would lead the mount, or our write, somewhere else.
    if entry.is_symlink() or entry.is_file():
        entry.unlink()
    if not settings.has_fixed_paths:
        if entry.exists():
            entry.rmdir()
        entry.write_text(f"gitdir: {git_dir.resolve()}\n")
        cleanup.callback(entry.unlink, missing_ok=True)


@contextmanager
def _supervised(command: Sequence[str], descriptors: Sequence[int], folder: Path) -> Iterator[Channel]:
    control, theirs = socket.socketpair()
    with control, tempfile.TemporaryFile() as errors:
        with theirs:
            process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=errors,
                stderr=errors,
                cwd=folder,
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
                raise cannot_start(errors.read().decode(errors="replace")) from None
            yield channel
        finally:
            hang_up(control)
            # A wait with a timeout polls, and would oversleep by as long as the end takes.
            deadline = threading.Timer(PATIENCE_SECONDS, os.killpg, [process.pid, signal.SIGKILL])
            deadline.daemon = True
            deadline.start()
            process.wait()
            deadline.cancel()
