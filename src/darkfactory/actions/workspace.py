"""A checkout in which repository code may run."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from darkfactory.actions.context import Context
from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.tree import remove
from darkfactory.adapters.sandbox import Mounts, Outcome, Sandbox, open_sandbox
from darkfactory.core.facts import Check
from darkfactory.core.markup import clip

SHOWN_OUTPUT = 8000


class Broken(Exception):
    """A command on which everything else depends has failed."""

    def __init__(self, check: Check) -> None:
        super().__init__(f"{check.command}\n{check.output}")
        self.check = check


def ending_of(outcome: Outcome) -> str:
    if outcome.ending == "exited":
        return f"[exit code {outcome.exit_code}]"
    return f"[killed after {outcome.seconds:.0f} s: it passed its {outcome.ending} limit]"


def check_from(command: str, outcome: Outcome, more: str = "") -> Check:
    if outcome.ok:
        return Check(command=command, verdict="passed")
    output = "\n".join(filter(None, [clip(outcome.output.strip(), SHOWN_OUTPUT), ending_of(outcome), more]))
    exit_code = outcome.exit_code if outcome.ending == "exited" else None
    return Check(command=command, verdict="failed", output=output, stored=outcome.stored, exit_code=exit_code)


class Workspace:
    def __init__(self, context: Context, folder: Path) -> None:
        self.context = context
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
        context, checkout = self.context, self.checkout
        mounts = Mounts(
            checkout.tree,
            self.folder / "home",
            self.folder / "tmp",
            checkout.git_dir,
            (context.clone.objects,),
        )
        settings, env = context.operator.sandbox, context.run.config.env
        return open_sandbox(settings, mounts, env, context.home.evidence, context.stop)

    def require(self, sandbox: Sandbox, commands: Sequence[str]) -> None:
        for command in filter(None, commands):
            if not (outcome := sandbox.run(command, timeout=self.context.run.policy.command_seconds)).ok:
                raise Broken(check_from(command, outcome))

    def start_services(self, sandbox: Sandbox) -> None:
        def succeeds(command: str) -> bool:
            return sandbox.run(command, timeout=self.context.run.policy.startup_seconds).ok

        for service in self.context.run.config.services.values():
            self.launch(sandbox, service.start, partial(succeeds, service.ready))

    def launch(
        self, sandbox: Sandbox, command: str, is_up: Callable[[], bool], **env: str
    ) -> Callable[[], str]:
        """Start a long-lived process and wait for it. Returns a way to read its output."""
        patience = self.context.run.policy.startup_seconds
        process, deadline = sandbox.start(command, env=env), time.monotonic() + patience
        while not is_up():
            if process.exit_code is not None or time.monotonic() > deadline:
                code = process.exit_code
                ending = f"[not ready after {patience:.0f} s]" if code is None else f"[exit code {code}]"
                output = f"{clip(process.output().strip(), SHOWN_OUTPUT)}\n{ending}"
                raise Broken(Check(command=command, verdict="failed", output=output, exit_code=code))
            self.context.stop.sleep(0.05)
        return process.output
