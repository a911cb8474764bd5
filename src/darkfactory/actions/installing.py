"""Making a workspace ready: its dependencies, from a stored result of `setup` where one fits."""

import json
import os
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from darkfactory.actions.context import Context
from darkfactory.actions.settings import Operator
from darkfactory.actions.workspace import Broken, Project, Workspace, check_from
from darkfactory.adapters.files import write_whole
from darkfactory.adapters.git.tree import remove
from darkfactory.adapters.reads import ReadWatch
from darkfactory.adapters.sandbox import Sandbox, toolchain_fingerprint
from darkfactory.adapters.stop import Stop
from darkfactory.core.contract import Contract, digest
from darkfactory.core.errors import Failure
from darkfactory.core.installers import only_installs, setup_inputs, source_inputs, sources_read

RECORD = "made.json"
"""Written last: a stored setup without it is unfinished."""

_DROP_DOWNLOADS = (
    "rm -rf ~/.cache/pip ~/.cache/uv ~/.cache/pypoetry/{artifacts,cache} ~/.cache/yarn ~/.npm/_cacache"
)


class _Made(Contract):
    """The record of a stored setup."""

    hosts: tuple[str, ...]
    paths: tuple[str, ...]
    read: tuple[str, ...]
    """The source files that it read, besides the inputs in its key."""
    sources: str
    """Their digest at the time."""


class SetupBroken(Broken):
    pass


class BaseBroken(Failure):
    """What worked in the baseline has stopped working without any change, so the cause lies outside."""

    def __init__(self, broken: Broken) -> None:
        super().__init__("transient", f"This now fails on the base commit too: {broken}")


def toolchain(operator: Operator) -> str:
    return digest(operator.sandbox, toolchain_fingerprint(operator.sandbox))


@contextmanager
def fresh(workspace: Workspace, commit: str) -> Iterator[Sandbox]:
    """A clean checkout of `commit`: set up, with its services running, and built."""
    install(workspace, commit)
    with workspace.sandbox() as sandbox:
        workspace.start_services(sandbox)
        workspace.build(sandbox)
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
    project, wanted = workspace.project, dependencies_of or commit
    workspace.reset(commit)
    if not project.config.setup:
        return
    if project.operator.sandbox.kind == "none":
        # Without walls, setup may have changed anything, so no copy can stand in for it.
        workspace.reset(wanted)
        _set_up(workspace, None if wanted == project.base else project.hosts)
        if wanted != commit:
            workspace.checkout.reset(commit, keep=workspace.checkout.untracked())
        return
    # With no fixed path to mount at, an environment works only where it was made.
    site = None if project.operator.sandbox.has_fixed_paths else workspace
    layer, made = _result_for(project, wanted, site)
    if site:
        workspace.reset(commit)
    _copy(layer, made, workspace)


def _result_for(project: Project, commit: str, site: Workspace | None) -> tuple[Workspace, _Made]:
    config, files = project.config, project.clone.files(commit)
    inputs = setup_inputs(config, files)
    key = digest(project.repo, config.setup, config.env, inputs, toolchain(project.operator))
    store, key = (project.work, digest(key, site.folder)) if site else (project.home.setups, key)
    if inputs == setup_inputs(config, project.clone.files(project.base)):
        layer, made = _stored(project, store, key, project.base, None, site)
        if made.sources == digest(source_inputs(made.read, files)):
            return layer, made
    # Only what was built from a base commit is shared: a rejected commit must not reach another run.
    return _stored(project, project.work, key, commit, project.hosts, site)


def run_setup(
    workspace: Workspace, sandbox: Sandbox, commands: Sequence[str], allowed: Collection[str] | None
) -> None:
    timeout = workspace.project.policy.command_seconds
    with sandbox.registries(allowed) as proxy:
        for command in commands:
            workspace.project.begin("setup", command)
            if not (outcome := sandbox.run(command, timeout=timeout, env=proxy.env)).ok:
                problems = "\n".join(f"[{problem}]" for problem in proxy.problems)
                raise SetupBroken(check_from(command, outcome, problems))
        workspace.hosts = tuple(sorted(proxy.used))


def _set_up(workspace: Workspace, allowed: Collection[str] | None) -> None:
    with workspace.sandbox() as sandbox:
        run_setup(workspace, sandbox, workspace.project.config.setup, allowed)
        sandbox.run(_DROP_DOWNLOADS, timeout=60)


def _stored(
    project: Project,
    store: Path,
    key: str,
    commit: str,
    allowed: Collection[str] | None,
    site: Workspace | None,
) -> tuple[Workspace, _Made]:
    """Which sources setup reads is known only afterwards, so a result that does not fit names the next."""
    while True:
        layer = Workspace(project, store / key[:32])
        record = layer.folder / RECORD
        with _locked(layer.folder, project.stop):
            if not record.exists():
                remove(layer.folder)
                made = _make(site or layer, commit, allowed)
                if site:
                    layer.folder.mkdir(parents=True)
                    _copy_into(layer.folder, site.checkout.tree)
                    _copy_into(layer.folder, site.folder / "home")
                write_whole(record, json.dumps(made.model_dump()))
            made = _Made.model_validate(json.loads(record.read_text()))
            layer.folder.touch()
        sources = digest(source_inputs(made.read, project.clone.files(commit)))
        if sources == made.sources:
            return layer, made
        key = digest(key, sources)


def _make(layer: Workspace, commit: str, allowed: Collection[str] | None) -> _Made:
    config, files = layer.project.config, layer.project.clone.files(commit)
    layer.reset(commit)
    watch = ReadWatch(layer.checkout.tree, files, scratch=layer.folder)
    _set_up(layer, allowed)
    opened, paths = watch.opened(), layer.checkout.untracked()
    if opened is None:
        opened = [] if only_installs(config, paths) else list(files)
    read = sources_read(config, files, opened)
    sources = digest(source_inputs(read, files))
    return _Made(hosts=layer.hosts, paths=tuple(paths), read=tuple(read), sources=sources)


def _copy(layer: Workspace, made: _Made, workspace: Workspace) -> None:
    workspace.hosts = made.hosts
    _copy_into(workspace.folder, layer.folder / "home")
    for path in made.paths:
        target = workspace.checkout.tree / path
        # A commit can put a link where setup found a folder, and a copy would follow it out of the tree.
        if target.parent.is_dir() and target.parent.resolve() == target.parent:
            _fill(target, layer.checkout.tree / path)


def _fill(target: Path, source: Path) -> None:
    """A commit can add files to a folder that setup made. They win, and the rest is still needed."""
    if not os.path.lexists(target):
        _copy_into(target.parent, source)
    elif all(path.is_dir() and not path.is_symlink() for path in (target, source)):
        for entry in source.iterdir():
            _fill(target / entry.name, entry)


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
