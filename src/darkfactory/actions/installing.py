"""Making a workspace ready: its dependencies, from a stored result of `setup` where one fits."""

import json
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from darkfactory.actions.context import Context
from darkfactory.actions.settings import Operator
from darkfactory.actions.workspace import Broken, Project, Workspace, check_from
from darkfactory.adapters.files import write_whole
from darkfactory.adapters.git.tree import bare, folders_of, remove
from darkfactory.adapters.mirror import Mirror, copy_into
from darkfactory.adapters.reads import ReadWatch
from darkfactory.adapters.sandbox import Sandbox, toolchain_fingerprint
from darkfactory.adapters.stop import Stop
from darkfactory.core.contract import Contract, digest
from darkfactory.core.errors import Failure
from darkfactory.core.installers import (
    is_plain_install,
    only_installs,
    setup_inputs,
    source_inputs,
    sources_read,
)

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
    listed: tuple[str, ...] = ()
    """The folders whose names it read."""
    sources: str = ""
    """The digest of both at the time."""

    def sources_in(self, files: Mapping[str, str]) -> str:
        return digest(source_inputs(self.read, self.listed, files))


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
    if not project.config.setup:
        workspace.reset(commit)
    elif project.operator.sandbox.kind == "none":
        # Without walls, setup may have changed anything, so no copy can stand in for it.
        workspace.reset(wanted)
        _set_up(workspace, None if wanted == project.base else project.hosts)
        if wanted != commit:
            workspace.checkout.reset(commit, keep=workspace.checkout.untracked())
    else:
        # With no fixed path to mount at, an environment works only where it was made.
        site = None if project.operator.sandbox.has_fixed_paths else workspace
        _check_out(workspace, commit, *_result_for(project, wanted, site))


def _result_for(project: Project, commit: str, site: Workspace | None) -> tuple[Workspace, _Made]:
    config, files = project.config, project.clone.files(commit)
    inputs = setup_inputs(config, files)
    key = digest(project.repo, config.setup, config.env, inputs, toolchain(project.operator))
    store, key = (project.work, digest(key, site.folder)) if site else (project.home.setups, key)
    if inputs == setup_inputs(config, project.clone.files(project.base)):
        layer, made = _stored(project, store, key, project.base, None, site)
        if made.sources == made.sources_in(files):
            return layer, made
    # Only what was built from a base commit is shared: a rejected commit must not reach another run.
    return _stored(project, project.work, key, commit, project.hosts, site)


def run_setup(
    workspace: Workspace, sandbox: Sandbox, commands: Iterable[str], allowed: Collection[str] | None
) -> None:
    timeout = workspace.project.policy.command_seconds
    with sandbox.registries(allowed) as proxy:
        for command in commands:
            workspace.project.begin("setup", command)
            if not (outcome := sandbox.run(command, timeout=timeout, env=proxy.env)).ok:
                problems = "\n".join(f"[{problem}]" for problem in proxy.problems)
                raise SetupBroken(check_from(command, outcome, problems))
        workspace.hosts = tuple(sorted(proxy.used))


def _set_up(workspace: Workspace, allowed: Collection[str] | None, commands: Iterable[str] = ()) -> None:
    with workspace.sandbox() as sandbox:
        run_setup(workspace, sandbox, commands or workspace.project.config.setup, allowed)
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
                    copy_into(layer.folder, site.checkout.tree)
                    copy_into(layer.folder, site.folder / "home")
                write_whole(record, json.dumps(made.model_dump()))
            made = _Made.model_validate(json.loads(record.read_text()))
            layer.folder.touch()
        sources = made.sources_in(project.clone.files(commit))
        if sources == made.sources:
            return layer, made
        key = digest(key, sources)


def _make(layer: Workspace, commit: str, allowed: Collection[str] | None) -> _Made:
    config, files = layer.project.config, layer.project.clone.files(commit)
    layer.reset(commit)
    watch = ReadWatch(layer.checkout.tree, files, scratch=layer.folder)
    listed: set[str] = set()

    def watched() -> Iterator[str]:
        for command in config.setup:
            watch.forget_listings()
            yield command
            # A package manager looks everywhere for manifests and packages, which are inputs already.
            listed.update(() if is_plain_install(command) else watch.listed())

    _set_up(layer, allowed, watched())
    opened, paths = watch.opened(), layer.checkout.untracked()
    if opened is None:
        opened = [] if only_installs(config, paths) else list(files)
    read = sources_read(config, files, opened)
    made = _Made(hosts=layer.hosts, paths=tuple(paths), read=tuple(read), listed=tuple(sorted(listed)))
    return made.model_copy(update={"sources": made.sources_in(files)})


def _check_out(workspace: Workspace, commit: str, layer: Workspace, made: _Made) -> None:
    """The workspace keeps its own copy of the layer, so the next time only what was touched is copied."""
    places = _places(layer.checkout.tree, made.paths, workspace.project.clone.files(commit))
    edition = (layer.folder / RECORD).stat().st_mtime_ns
    mirror = Mirror(layer.folder, edition, workspace.folder, {"home", *(f"tree/{path}" for path in places)})
    workspace.reset(commit, keep=mirror.reusable)
    # Where names ignore case, a commit's link can stand in for one of its folders.
    if any(folder.resolve() != folder for folder in {(workspace.checkout.tree / p).parent for p in places}):
        raise Failure("configuration", "A link and a folder differ only in case. Rename one of them.")
    mirror.restore()
    workspace.hosts = made.hosts


def _places(source: Path, made: Collection[str], files: Collection[str]) -> list[str]:
    """What setup made, as far as it fits beside a commit's files. They win, and the rest is still needed."""
    folders, places = {"", *folders_of(files)}, []
    pending = [path for path in bare(made) if posixpath.dirname(path) in folders]
    while pending:
        if (path := pending.pop()) not in folders:
            places.append(path)
        elif (source / path).is_dir() and not (source / path).is_symlink():
            pending += [f"{path}/{entry.name}" for entry in (source / path).iterdir()]
    return [path for path in places if path not in files]


def discard(layer: Path, unused_since: float) -> bool:
    """Remove a stored setup, unless somebody is making it or has just taken it up."""
    with suppress(Timeout, FileNotFoundError), _lock_of(layer).acquire(timeout=0):
        if layer.stat().st_mtime < unused_since:
            remove(layer / RECORD)
            remove(layer)
            return True
    return False


def _lock_of(layer: Path) -> FileLock:
    return FileLock(f"{layer}.lock")


@contextmanager
def _locked(folder: Path, stop: Stop) -> Iterator[None]:
    lock = _lock_of(folder)
    while not lock.is_locked:
        stop.check()
        with suppress(Timeout):
            lock.acquire(timeout=0.5)
    try:
        yield
    finally:
        lock.release()
