"""A checkout in which repository code may run."""

import socket
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

from darkfactory.actions.context import Context
from darkfactory.actions.home import Home
from darkfactory.actions.settings import Operator
from darkfactory.adapters.backoff import Backoff
from darkfactory.adapters.git.checkout import Checkout
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.tree import remove
from darkfactory.adapters.sandbox import LOOPBACK, Mounts, Outcome, Process, Sandbox, open_sandbox
from darkfactory.adapters.sandbox.bubblewrap import around_git
from darkfactory.adapters.stop import Stop
from darkfactory.core import services
from darkfactory.core.checks import Check
from darkfactory.core.config import Config, port_variable
from darkfactory.core.errors import Failure
from darkfactory.core.markup import clip
from darkfactory.core.policy import Policy
from darkfactory.core.remedies import Phase

SHOWN_OUTPUT = 8000


class Broken(Exception):
    """A command on which everything else depends has failed."""

    def __init__(self, check: Check) -> None:
        super().__init__(f"{check.command}\n{check.output}")
        self.check = check

    def adding(self, line: str) -> "Broken":
        return Broken(self.check.model_copy(update={"output": f"{self.check.output}\n{line}"}))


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


@dataclass(frozen=True)
class Project:
    """All that it takes to set up, check and start a repository's commits, in a run or outside one."""

    home: Home
    operator: Operator
    policy: Policy
    config: Config
    clone: Clone
    stop: Stop
    repo: str
    """Setup results are shared by all who give the same name here."""
    base: str
    """The commit whose setup is trusted with any host."""
    hosts: tuple[str, ...]
    """Those that the setup of any other commit may reach."""
    work: Path
    begin: Callable[[Phase, str], None] = lambda phase, what: None
    """Is told of each command before it starts."""

    @classmethod
    def of(cls, context: Context) -> "Project":
        run = context.run
        return cls(
            home=context.home,
            operator=context.operator,
            policy=run.policy,
            config=run.config,
            clone=context.clone,
            stop=context.stop,
            repo=run.source.repo,
            base=run.source.commit,
            hosts=run.baseline.hosts if run.baseline else (),
            work=context.home.work(run.id),
        )


class Workspace:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project = project
        self.folder = folder
        # Only a service outlives a command, and so can change the tree while git reads it.
        exposed = project.config.services and project.operator.sandbox.has_fixed_paths
        walls = around_git(folder.resolve(), project.clone.objects) if exposed else ()
        self.checkout = Checkout(project.clone, folder, walls)
        self.hosts: tuple[str, ...] = ()
        """The hosts that setup reached."""
        self.env: dict[str, str] = {}
        """The configuration's variables in the sandbox that was opened last."""

    @classmethod
    def named(cls, context: Context, name: str) -> "Workspace":
        project = Project.of(context)
        return cls(project, project.work / name)

    def reset(self, commit: str, keep: Collection[str] = ()) -> None:
        """`keep` names what stays as it is, from the folder: `home`, or untracked paths under `tree/`."""
        for name in {"home", "tmp"}.difference(keep):
            remove(self.folder / name)
            (self.folder / name).mkdir(parents=True)
        self.checkout.reset(commit, keep=[path.removeprefix("tree/") for path in keep if "/" in path])

    def sandbox(self) -> AbstractContextManager[Sandbox]:
        project, checkout = self.project, self.checkout
        mounts = Mounts(
            checkout.tree,
            self.folder / "home",
            self.folder / "tmp",
            checkout.git_dir,
            (project.clone.objects,),
            private=(project.home.path,),
        )
        self.env = services.environment(
            project.config, _free_ports(len(services.ports_wanted(project.config)))
        )
        return open_sandbox(project.operator.sandbox, mounts, self.env, project.home.evidence, project.stop)

    def build(self, sandbox: Sandbox) -> None:
        for command in self.project.config.build:
            self.project.begin("build", command)
            if not (outcome := sandbox.run(command, timeout=self.project.policy.command_seconds)).ok:
                raise Broken(check_from(command, outcome))

    def start_services(self, sandbox: Sandbox) -> None:
        for name in self.project.config.services:
            self._start_service(sandbox, name)

    def _start_service(self, sandbox: Sandbox, name: str) -> None:
        project, service, answer = self.project, self.project.config.services[name], ""
        start, ready = services.commands_of(name, service)
        shown = service.start or f"{service.kind} (services.{name})"

        def is_up() -> bool:
            nonlocal answer
            outcome = sandbox.run(ready, timeout=project.policy.startup_seconds, store=False)
            answer = f"{clip(outcome.output.strip(), 500)} {ending_of(outcome)}".strip()
            return outcome.ok

        project.begin("service", shown)
        if project.operator.sandbox.shares_loopback and is_up():
            raise _already_up(name)
        try:
            self.await_start(sandbox.start(start), shown, is_up)
        except Broken as broken:
            if broken.check.exit_code is not None:
                raise
            raise broken.adding(f"`ready` last said: {answer}") from None

    def await_start(self, process: Process, command: str, is_up: Callable[[], bool]) -> None:
        patience = self.project.policy.startup_seconds
        backoff = Backoff(self.project.stop.sleep, 0.05, 0.5, growth=1.2)
        while not is_up():
            if process.exit_code is not None or backoff.waited > patience:
                raise not_up(process, command, patience)
            backoff.pause()


def not_up(process: Process, command: str, waited: float = 0) -> Broken:
    code = process.exit_code
    ending = f"[not ready after {waited:.0f} s]" if code is None else f"[exit code {code}]"
    output = f"{clip(process.output().strip(), SHOWN_OUTPUT)}\n{ending}"
    return Broken(Check(command=command, verdict="failed", output=output, exit_code=code))


def _already_up(service: str) -> Failure:
    """Going on would let the tests loose on another run's database, or on the operator's own."""
    return Failure(
        "configuration",
        f"The service {service} answers before it is started: this sandbox shares the machine's ports, and"
        f" something else has that one. Stop it, or write ${port_variable(service)} in place of the"
        " port's number in darkfactory.toml, which gives each sandbox a free one.",
    )


def _free_ports(count: int) -> list[int]:
    """Free on this machine, for a sandbox that has no loopback of its own."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]
