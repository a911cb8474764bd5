"""Making a workspace ready: its dependencies, from a stored result of `setup` where one fits."""

import json
import os
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from darkfactory.actions.context import Context
from darkfactory.actions.workspace import Broken, Workspace, check_from
from darkfactory.adapters.sandbox import Sandbox, toolchain_fingerprint
from darkfactory.adapters.stop import Stop
from darkfactory.core.contract import digest
from darkfactory.core.errors import Failure
from darkfactory.core.installers import setup_inputs

RECORD = "made.json"
"""Written last: a stored setup without it is unfinished."""

_DROP_DOWNLOADS = "rm -rf ~/.cache/pip ~/.cache/uv ~/.npm/_cacache"


class SetupBroken(Broken):
    pass


class BaseBroken(Failure):
    """What worked in the baseline has stopped working without any change, so the cause lies outside."""

    def __init__(self, broken: Broken) -> None:
        super().__init__("transient", f"This now fails on the base commit too: {broken}")


def toolchain(context: Context) -> str:
    return digest(context.operator.sandbox, toolchain_fingerprint(context.operator.sandbox))


@contextmanager
def fresh(workspace: Workspace, commit: str) -> Iterator[Sandbox]:
    """A clean checkout of `commit`: set up, with its services running, and built."""
    install(workspace, commit)
    with workspace.sandbox() as sandbox:
        workspace.start_services(sandbox)
        workspace.require(sandbox, workspace.context.run.config.build)
        yield sandbox


def rule_out_the_machine(context: Context, broken: Broken) -> None:
    """Raises `BaseBroken` if the base commit cannot be made ready either."""
    control, base = Workspace.named(context, "control"), context.run.source.commit
    try:
        if isinstance(broken, SetupBroken):
            # The stored result would say nothing about the registries.
            control.reset(base)
            _set_up(control, allowed=None)
        else:
            with fresh(control, base):
                pass
    except Broken as too:
        raise BaseBroken(too) from None


def install(workspace: Workspace, commit: str, *, dependencies_of: str = "") -> None:
    """Check out `commit` with the result of `setup`, which runs only if no stored result fits."""
    context, run, wanted = workspace.context, workspace.context.run, dependencies_of or commit
    workspace.reset(commit)
    if not run.config.setup:
        return
    if context.operator.sandbox.kind == "none":
        # With no fixed path to mount at, an environment works only where it was made.
        workspace.reset(wanted)
        _set_up(workspace, None if wanted == run.source.commit else run.base_checks.hosts)
        if wanted != commit:
            workspace.checkout.reset(commit, keep=workspace.checkout.untracked())
        return
    inputs = setup_inputs(run.config, context.clone.files(wanted))
    key = digest(run.source.repo, run.config.setup, run.config.env, inputs, toolchain(context))[:32]
    if inputs == setup_inputs(run.config, context.clone.files(run.source.commit)):
        stored = _stored(Workspace(context, context.home.setups / key), run.source.commit, allowed=None)
    else:
        # Only what was built from a base commit is shared: a rejected commit must not reach another run.
        stored = _stored(Workspace.named(context, key), wanted, run.base_checks.hosts)
    _copy(stored, workspace)


def run_setup(
    workspace: Workspace, sandbox: Sandbox, commands: Sequence[str], allowed: Collection[str] | None
) -> None:
    timeout = workspace.context.run.policy.command_seconds
    with sandbox.registries(allowed) as proxy:
        for command in commands:
            if not (outcome := sandbox.run(command, timeout=timeout, env=proxy.env)).ok:
                raise SetupBroken(check_from(command, outcome, _refusals(proxy.refused)))
        workspace.hosts = tuple(sorted(proxy.used))


def _refusals(hosts: Collection[str]) -> str:
    if not hosts:
        return ""
    return f"[not allowed to reach {', '.join(sorted(hosts))}: the operator can add to registry_hosts]"


def _set_up(workspace: Workspace, allowed: Collection[str] | None) -> None:
    with workspace.sandbox() as sandbox:
        run_setup(workspace, sandbox, workspace.context.run.config.setup, allowed)
        sandbox.run(_DROP_DOWNLOADS, timeout=60)


def _stored(layer: Workspace, commit: str, allowed: Collection[str] | None) -> Workspace:
    record = layer.folder / RECORD
    with _locked(layer.folder, layer.context.stop):
        if not record.exists():
            layer.reset(commit)
            _set_up(layer, allowed)
            draft = record.with_suffix(".draft")
            draft.write_text(json.dumps({"hosts": layer.hosts, "paths": layer.checkout.untracked()}))
            draft.replace(record)
        layer.folder.touch()
    return layer


def _copy(layer: Workspace, workspace: Workspace) -> None:
    made = json.loads((layer.folder / RECORD).read_text())
    workspace.hosts = tuple(made["hosts"])
    _copy_into(workspace.folder, layer.folder / "home")
    for path in made["paths"]:
        target = workspace.checkout.tree / path
        # A commit can put a link where setup found a folder, and a copy would follow it out of the tree.
        inside = target.parent.is_dir() and target.parent.resolve() == target.parent
        if inside and not os.path.lexists(target):
            _copy_into(target.parent, layer.checkout.tree / path)


def _copy_into(folder: Path, source: Path) -> None:
    done = subprocess.run(
        ["cp", "-a", "--", source, folder], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise Failure("configuration", f"The result of setup could not be copied: {done.stderr[:500]}")


@contextmanager
def _locked(folder: Path, stop: Stop) -> Iterator[None]:
    lock = FileLock(f"{folder}.lock")
    while not lock.is_locked:
        stop.check()
        with suppress(Timeout):
            lock.acquire(timeout=0.5)
    try:
        yield
    finally:
        lock.release()
