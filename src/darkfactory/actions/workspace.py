"""A checkout in which repository code may run, with its dependencies installed."""

import json
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from darkfactory.actions.context import Context
from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.tree import remove
from darkfactory.adapters.sandbox import Mounts, Outcome, Sandbox, open_sandbox, toolchain_fingerprint
from darkfactory.core.contract import digest
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Check
from darkfactory.core.installers import setup_inputs
from darkfactory.core.markup import clip

SHOWN_OUTPUT = 8000
_DROP_DOWNLOADS = "rm -rf ~/.cache/pip ~/.cache/uv ~/.npm/_cacache"


class Broken(Exception):
    """A command on which everything else depends has failed."""

    def __init__(self, check: Check) -> None:
        self.check = check


class SetupBroken(Broken):
    pass


def ending_of(outcome: Outcome) -> str:
    if outcome.ending == "exited":
        return f"[exit code {outcome.exit_code}]"
    return f"[killed after {outcome.seconds:.0f} s: it passed its {outcome.ending} limit]"


def check_from(command: str, outcome: Outcome, more: str = "") -> Check:
    if outcome.ok:
        return Check(command=command, verdict="passed")
    output = "\n".join(filter(None, [clip(outcome.output.strip(), SHOWN_OUTPUT), ending_of(outcome), more]))
    return Check(command=command, verdict="failed", output=output, stored=outcome.stored)


class Workspace:
    def __init__(self, context: Context, folder: Path) -> None:
        self._context = context
        self.folder = folder
        self.checkout = Checkout(context.clone, folder)
        self.hosts: tuple[str, ...] = ()
        """The hosts that setup reached."""

    @classmethod
    def named(cls, context: Context, name: str) -> "Workspace":
        return cls(context, context.home.work(context.run.id) / name)

    def reset(self, commit: str) -> None:
        for name in ("home", "tmp"):
            remove(self.folder / name)
            (self.folder / name).mkdir(parents=True)
        self.checkout.reset(commit)

    def sandbox(self) -> AbstractContextManager[Sandbox]:
        context, checkout = self._context, self.checkout
        mounts = Mounts(
            checkout.tree,
            self.folder / "home",
            self.folder / "tmp",
            checkout.git_dir,
            (context.clone.objects,),
        )
        settings, env = context.operator.sandbox, context.run.config.env
        return open_sandbox(settings, mounts, env, context.home.evidence, context.stop)

    @contextmanager
    def fresh(self, commit: str) -> Iterator[Sandbox]:
        """A clean checkout of `commit`: set up, with its services running, and built."""
        self.reset(commit)
        self.install(commit)
        with self.sandbox() as sandbox:
            self.start_services(sandbox)
            self.require(sandbox, self._context.run.config.build)
            yield sandbox

    def require(self, sandbox: Sandbox, commands: Sequence[str]) -> None:
        for command in filter(None, commands):
            if not (outcome := sandbox.run(command, timeout=self._context.run.policy.command_seconds)).ok:
                raise Broken(check_from(command, outcome))

    def start_services(self, sandbox: Sandbox) -> None:
        def succeeds(command: str) -> bool:
            return sandbox.run(command, timeout=self._context.run.policy.startup_seconds).ok

        for service in self._context.run.config.services.values():
            self.launch(sandbox, service.start, partial(succeeds, service.ready))

    def launch(
        self, sandbox: Sandbox, command: str, is_up: Callable[[], bool], **env: str
    ) -> Callable[[], str]:
        """Start a long-lived process and wait for it. Returns a way to read its output."""
        patience = self._context.run.policy.startup_seconds
        process, deadline = sandbox.start(command, env=env), time.monotonic() + patience
        while not is_up():
            if process.exit_code is not None or time.monotonic() > deadline:
                code = process.exit_code
                ending = f"[not ready after {patience:.0f} s]" if code is None else f"[exit code {code}]"
                output = f"{clip(process.output().strip(), SHOWN_OUTPUT)}\n{ending}"
                raise Broken(Check(command=command, verdict="failed", output=output))
            self._context.stop.sleep(0.05)
        return process.output

    def run_setup(self, sandbox: Sandbox, commands: Sequence[str], allowed: Collection[str] | None) -> None:
        with sandbox.registries(allowed) as proxy:
            for command in commands:
                outcome = sandbox.run(
                    command, timeout=self._context.run.policy.command_seconds, env=proxy.env
                )
                if not outcome.ok:
                    refused = ", ".join(sorted(proxy.refused))
                    more = f"[not allowed to reach {refused}: the operator can add registry hosts]" * bool(
                        refused
                    )
                    raise SetupBroken(check_from(command, outcome, more))
            self.hosts = tuple(sorted(proxy.used))

    def install(self, commit: str) -> None:
        """Put in the result of `setup` for `commit`, running it only if no earlier result fits."""
        context, run = self._context, self._context.run
        if not run.config.setup:
            return
        inputs, at_base = (
            setup_inputs(run.config, context.clone.files(c)) for c in (commit, run.source.commit)
        )
        allowed = None if inputs == at_base else run.base_checks.hosts
        if context.operator.sandbox.kind == "none":
            # With no fixed path to mount at, an environment works only where it was made.
            with self.sandbox() as sandbox:
                self.run_setup(sandbox, run.config.setup, allowed)
            return
        key = digest(run.source.repo, run.config.setup, run.config.env, inputs, toolchain(context))[:32]
        # Only what was built from a base commit is shared: a rejected commit must not reach another run.
        shared = inputs == at_base
        layer = Workspace(context, (context.home.setups if shared else context.home.work(run.id)) / key)
        with self._locked(layer.folder):
            layer.build_once(run.source.commit if shared else commit, allowed)
        self._copy(layer)

    def build_once(self, commit: str, allowed: Collection[str] | None) -> None:
        record = self.folder / "made.json"
        if not record.exists():
            self.reset(commit)
            with self.sandbox() as sandbox:
                self.run_setup(sandbox, self._context.run.config.setup, allowed)
                sandbox.run(_DROP_DOWNLOADS, timeout=60)
            draft = record.with_suffix(".draft")
            draft.write_text(json.dumps({"hosts": self.hosts, "paths": self.checkout.untracked()}))
            draft.replace(record)
        self.folder.touch()

    def _copy(self, layer: "Workspace") -> None:
        made = json.loads((layer.folder / "made.json").read_text())
        self.hosts = tuple(made["hosts"])
        copies = [(layer.folder / "home", self.folder)]
        for path in made["paths"]:
            target = self.checkout.tree / path
            # A commit can put a link where setup found a folder, and a copy would follow it out of the tree.
            if target.parent.resolve() == target.parent and not target.exists() and not target.is_symlink():
                copies += [(layer.checkout.tree / path, target.parent)] if target.parent.is_dir() else []
        for source, folder in copies:
            done = subprocess.run(
                ["cp", "-a", "--", source, folder], capture_output=True, text=True, errors="replace"
            )
            if done.returncode:
                raise Failure(
                    "configuration", f"The result of setup could not be copied: {done.stderr[:500]}"
                )

    @contextmanager
    def _locked(self, folder: Path) -> Iterator[None]:
        lock = FileLock(f"{folder}.lock")
        while not lock.is_locked:
            self._context.stop.check()
            with suppress(Timeout):
                lock.acquire(timeout=0.5)
        try:
            yield
        finally:
            lock.release()


def toolchain(context: Context) -> str:
    return digest(context.operator.sandbox, toolchain_fingerprint(context.operator.sandbox))
