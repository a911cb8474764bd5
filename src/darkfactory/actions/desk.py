"""The workspace in which the coder or the documenter works. It outlives a restart on any machine."""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from functools import cached_property

from darkfactory.actions.checkpoints import ENTRY_FIELD, Checkpoint, attempt_of, bundles_of, latest_checkpoint
from darkfactory.actions.context import Context
from darkfactory.actions.installing import BaseBroken, install, run_setup
from darkfactory.actions.saving import CODER_WORKSPACE, Occupancy
from darkfactory.actions.workspace import Broken, Workspace, ending_of
from darkfactory.adapters.git.tree import bare, folders_of, strays, within
from darkfactory.adapters.sandbox import Sandbox
from darkfactory.agents.editing import WorkTree
from darkfactory.agents.tools import Refused
from darkfactory.core.guides import documentation
from darkfactory.core.installers import MANIFESTS, is_plain_install
from darkfactory.core.patterns import matching
from darkfactory.core.snapshot import TaskState
from darkfactory.ledger.conversations import Entry


class Desk:
    def __init__(self, context: Context, task: TaskState, stack: ExitStack) -> None:
        self.context, self.task = context, task
        self._run, self._stack = context.run, stack
        self._workspace = Workspace.named(context, CODER_WORKSPACE)
        self.tree = WorkTree(self._workspace.checkout)
        self._occupancy = Occupancy(self._workspace.folder, task)
        self._warning = ""
        self._saved = latest_checkpoint(context.home, context.run, task)
        self._touched = True
        """Perhaps, since the last checkpoint."""
        self.written = self._occupancy.written or set()
        """The paths that the agent has changed on purpose, as far as is known."""
        if self._occupancy.written is None or (self._saved and self._saved.site != self._occupancy.site):
            self._prepare()

    def _prepare(self) -> None:
        self._occupancy.vacate()
        self._install()
        if self._saved:
            self._workspace.checkout.lay_out(self._saved.commit)
        self.written = set(self._saved.written if self._saved else ())
        self._remember()

    def _install(self) -> None:
        if self._saved:
            with suppress(Broken):  # the agent may be half way through a change of dependencies
                return install(self._workspace, self.task.head, dependencies_of=self._saved.commit)
        try:
            install(self._workspace, self.task.head)
        except Broken:
            # The last commit broke setup, which the coder is about to hear. It still needs tools to mend it.
            try:
                install(self._workspace, self.task.head, dependencies_of=self._run.source.commit)
            except Broken as broken:
                raise BaseBroken(broken) from None

    def checkpoint(self) -> Entry:
        """Put the workspace in the storage, if there is one. Returns what the conversation must remember."""
        home, clone, last = self.context.home, self.context.clone, self._saved
        if not (home.storage and self._touched):
            return {}
        commit = last.commit if last else self.task.head
        if (tree := self._workspace.checkout.snapshot(ignored=self.written)) != clone.tree_id(commit):
            commit = clone.commit(tree, [commit], "Checkpoint")
            bundles_of(home, self._run).put(commit, self._run.source.commit)
        site, written = self._occupancy.site, tuple(sorted(self.written))
        self._saved = Checkpoint(attempt=attempt_of(self.task), site=site, commit=commit, written=written)
        self._touched = False
        return {} if self._saved == last else {ENTRY_FIELD: self._saved.model_dump()}

    def permit(self, path: str) -> None:
        """Note that the agent means to change `path`, or refuse."""
        if self.task.kind == "docs" and not documentation(self._run.config, [path]):
            raise Refused(f"You may change only documentation, and {path} is not that.")
        self._touched = True
        if path not in self.written:
            self.written.add(path)
            self._remember()

    def forget(self, paths: Collection[str]) -> None:
        self._touched = True
        self.written.difference_update(paths)
        self._remember()

    def holds(self, path: str) -> bool:
        return (self._workspace.checkout.tree / path).is_file()

    def snapshot(self, skip: Collection[str] = ()) -> str:
        """The agent's work as a tree: without `skip`, or what setup and the checks write by themselves."""
        self._hide_generated()
        dirtied = [path for path in self._run.base_checks.dirtied if not within(path, self.written)]
        # Setup rewrites a lock file because the agent changed the dependencies.
        return self._workspace.checkout.snapshot({*dirtied, *skip}.difference(matching(MANIFESTS, dirtied)))

    def _remember(self) -> None:
        self._hide_generated()
        self._occupancy.note(self.written)

    def _hide_generated(self) -> None:
        checkout = self._workspace.checkout
        generated = {path for path in bare(self._run.base_checks.generated) if not within(path, self.written)}
        # One file that the agent wrote in a generated folder does not make the rest of it the agent's.
        shared = generated & folders_of(self.written)
        beside = (
            strays(checkout.tree, self.context.clone.files(self.task.head), self.written) if shared else []
        )
        checkout.exclude([*(generated - shared), *(path for path in bare(beside) if within(path, shared))])

    @cached_property
    def _sandbox(self) -> Sandbox:
        sandbox = self._stack.enter_context(self._workspace.sandbox())
        try:
            self._workspace.start_services(sandbox)
        except Broken as broken:
            self._warning = f"A service did not start: {broken}\n\n"
        return sandbox

    def run_command(self, command: str, seconds: float) -> str:
        self._touched = True
        outcome = self._sandbox.run(command, timeout=min(seconds, self._run.policy.command_seconds))
        warning, self._warning = self._warning, ""
        ending = "" if outcome.ok else f"\n{ending_of(outcome)}"
        whole = f"\n[retrieve_context has all of it, as output {outcome.stored}]" if outcome.stored else ""
        return f"{warning}{outcome.output.rstrip()}{ending}{whole}".lstrip("\n")

    def run_setup(self, first: str) -> str:
        if first and not is_plain_install(first):
            raise Refused("`first` takes a package manager's own install or lock command, with no address.")
        self._touched = True
        commands = [*filter(None, [first]), *self._run.config.setup]
        try:
            run_setup(self._workspace, self._sandbox, commands, self._run.base_checks.hosts)
        except Broken as broken:
            raise Refused(f"This failed: {broken}") from None
        return "Setup succeeded."
