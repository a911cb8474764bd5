"""The coder and the documenter. They change a workspace; the control plane makes the commit."""

import json
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

from pydantic import PositiveInt

from darkfactory.actions.briefs import brief, preload, surroundings, task_text
from darkfactory.actions.context import Context
from darkfactory.actions.gate import weakenings
from darkfactory.actions.saving import CODER_WORKSPACE, Occupancy
from darkfactory.actions.workspace import Broken, Workspace, ending_of
from darkfactory.adapters.sandbox import Sandbox
from darkfactory.agents.editing import WorkTree, editing_tools
from darkfactory.agents.loop import Job
from darkfactory.agents.reading import CommitTree, diff_tools, pages_of, reading_tools
from darkfactory.agents.tools import Refused, Tool
from darkfactory.core.actions import Code
from darkfactory.core.config import matching
from darkfactory.core.contract import Contract, Text
from darkfactory.core.facts import Check, Coded
from darkfactory.core.installers import MANIFESTS, is_plain_install
from darkfactory.core.results import Reason, Work
from darkfactory.core.spec import BASELINE, OPEN_ITEMS

USUAL_COMMAND_SECONDS = 300


class Command(Contract):
    command: Text
    timeout_seconds: PositiveInt = USUAL_COMMAND_SECONDS


class Setup(Contract):
    first: str = ""
    """A package manager's command to run before it, such as `npm install NAME` or `uv lock`."""


class Docs(Contract):
    summary: Text
    """The commit body, or why nothing needed changing."""
    blocked_reason: Reason = ""
    """Only if an objection cannot be met. Goes to a person."""


def code(context: Context, action: Code) -> Coded:
    with ExitStack() as stack:
        desk = _Desk(context, action.task, stack)
        if desk.documenting:
            job = Job("documenter", desk.docs_brief, desk.docs_tools(), action.notes)
        else:
            job = Job("coder", desk.code_brief, desk.code_tools(), action.notes)
        coded = context.consult(job, Coded, action.task, desk.task)
    return coded.model_copy(update={"heard": tuple(note.id for note in action.notes)})


class _Desk:
    def __init__(self, context: Context, key: str, stack: ExitStack) -> None:
        self._context, self._run, self._stack = context, context.run, stack
        self.task = context.run.task(key)
        self.documenting = self.task.kind == "docs"
        self._workspace = Workspace.named(context, CODER_WORKSPACE)
        self._tree = WorkTree(self._workspace.checkout)
        self._base = CommitTree(context.clone, context.run.source.commit)
        self._occupancy = Occupancy(self._workspace.folder, self.task)
        self._written: set[str] = set()
        self._warning = ""
        self._resume_or_prepare()

    def _resume_or_prepare(self) -> None:
        if (written := self._occupancy.written()) is not None:
            self._written = written
            return
        self._occupancy.vacate()
        self._workspace.reset(self.task.head)
        try:
            self._workspace.install(self.task.head)
        except Broken:
            # The last commit broke setup, which the coder is about to hear. It still needs tools to mend it.
            self._workspace.install(self._run.source.commit)
        self._remember()

    def _remember(self) -> None:
        self._workspace.checkout.exclude(self._leftovers(self._run.base_checks.generated))
        self._occupancy.note(self._written)

    def _leftovers(self, paths: tuple[str, ...]) -> list[str]:
        """Of what the checks write by themselves, the part that the agent has not touched on purpose."""
        written = [f"{path}/" for path in self._written]
        return [
            path for path in paths if not any(each.startswith(f"{path.rstrip('/')}/") for each in written)
        ]

    def code_brief(self) -> str:
        run, task = self._run, self.task
        leftovers = ", ".join([*run.base_checks.dirtied, *run.base_checks.generated][:30])
        facts = [
            *(f"Check: {command}" for command in run.config.checks),
            *(f"Build, which runs before the checks: {command}" for command in run.config.build),
            f"`git diff {task.base[:12]}` shows this task's changes to tracked files.",
            f"Setup and checks write these, so they are left out of your commit: {leftovers}"
            * bool(leftovers),
            *(
                f"Already failing, and not yours to fix: {_failing(check)}"
                for check in run.base_checks.faults
            ),
        ]
        conflicts = "\n".join(task.conflicts)
        return brief(
            spec=run.spec.markdown_without(OPEN_ITEMS),
            **surroundings(self._base, self._tree, [*task.task.files, *task.conflicts] or None),
            repository="\n".join(filter(None, facts)),
            task=task_text(task.task),
            conflicts=f"Keep what both sides meant, and remove the markers:\n{conflicts}" * bool(conflicts),
            likely_files=preload(self._tree, [*task.conflicts, *task.task.files]),
        )

    def docs_brief(self) -> str:
        pages = matching(self._run.config.docs, self._tree.files())
        return brief(
            spec=self._run.spec.markdown_without(OPEN_ITEMS, BASELINE, "UAT"),
            **surroundings(self._base, self._tree, pages),
            diff=self._whole_diff[0],
            documentation_paths=" ".join(self._run.config.docs),
            documentation=preload(self._tree, sorted(pages, key=lambda path: (path.count("/"), path))),
        )

    @cached_property
    def _whole_diff(self) -> list[str]:
        return pages_of(self._context.clone.diff(self._run.source.commit, self.task.base))

    def _shared_tools(self) -> list[Tool[Any]]:
        command = Tool("run_command", "Runs a shell command.", Command, self._command, repeatable=False)
        return [*reading_tools(self._tree), *editing_tools(self._tree, self._permit), command]

    def code_tools(self) -> list[Tool[Any]]:
        setup = "Reruns the repository's setup, which can reach its package registries."
        return [
            *self._shared_tools(),
            Tool("run_setup", setup, Setup, self._setup, repeatable=False),
            Tool("submit_work", "Hands in the workspace as it is.", Work, self._submit, final=True),
        ]

    def docs_tools(self) -> list[Tool[Any]]:
        def submit(docs: Docs) -> Coded:
            return self._submit(Work(summary=docs.summary, blocked_reason=docs.blocked_reason))

        final = Tool("submit_docs", "Hands in the documentation as it is.", Docs, submit, final=True)
        return [*self._shared_tools(), *diff_tools(self._whole_diff), final]

    def _permit(self, path: str) -> None:
        if self.documenting and not matching(self._run.config.docs, [path]):
            raise Refused(f"You may change only documentation: {' '.join(self._run.config.docs)}")
        if path not in self._written:
            self._written.add(path)
            self._remember()

    @cached_property
    def _sandbox(self) -> Sandbox:
        sandbox = self._stack.enter_context(self._workspace.sandbox())
        try:
            self._workspace.start_services(sandbox)
        except Broken as broken:
            self._warning = f"A service did not start: {broken.check.command}\n{broken.check.output}\n\n"
        return sandbox

    def _command(self, asked: Command) -> str:
        timeout = min(asked.timeout_seconds, self._run.policy.command_seconds)
        outcome = self._sandbox.run(asked.command, timeout=timeout)
        warning, self._warning = self._warning, ""
        whole = f"\n[retrieve_context has all of it, as output {outcome.stored}]" if outcome.stored else ""
        return f"{warning}{outcome.output.rstrip()}\n{ending_of(outcome)}{whole}".lstrip("\n")

    def _setup(self, asked: Setup) -> str:
        if asked.first and not is_plain_install(asked.first):
            raise Refused("`first` takes a package manager's own install or lock command, with no address.")
        commands = [*filter(None, [asked.first]), *self._run.config.setup]
        try:
            self._workspace.run_setup(self._sandbox, commands, self._run.base_checks.hosts)
        except Broken as broken:
            raise Refused(f"This failed: {broken.check.command}\n{broken.check.output}") from None
        return "Setup succeeded."

    def _submit(self, work: Work) -> Coded:
        clone, task = self._context.clone, self.task
        work = Work.model_validate_json(self._context.masker.mask(json.dumps(work.model_dump())))
        if work.blocked_reason:
            return Coded(task=task.key, heard=(), work=work, head=None)
        tree = self._snapshot(work)
        if self.documenting and tree == clone.tree_id(task.base):
            return Coded(task=task.key, heard=(), work=work, head=None)
        if (
            not self.documenting
            and not work.test_changes_reason
            and (weakened := weakenings(clone, task.base, tree))
        ):
            raise Refused("\n".join(["Undo these, or give a test_changes_reason:", *weakened]))
        earlier = (attempt.head for attempt in task.attempts if attempt.author == "agent")
        head = next((commit for commit in earlier if self._same(commit, tree)), None)
        head = head or commit_for(self._context, task.parents, tree, f"{task.task.title}\n\n{work.summary}")
        clone.keep(f"{self._run.id}/{task.key}/{head}", head)
        return Coded(task=task.key, heard=(), work=work, head=head)

    def _same(self, commit: str, tree: str) -> bool:
        clone = self._context.clone
        return clone.tree_id(commit) == tree and all(
            clone.contains(commit, each) for each in self.task.parents
        )

    def _snapshot(self, work: Work) -> str:
        checkout = self._workspace.checkout
        for path in work.include:
            with suppress(Refused):
                self._permit(str(self._tree.resolve(path)))
        dirtied = self._leftovers(self._run.base_checks.dirtied)
        skipped = set(dirtied) - set(matching(MANIFESTS, dirtied))
        tree = checkout.snapshot(skipped)
        if not self.documenting:
            return tree
        changed = [change.path for change in self._context.clone.changes(self.task.head, tree)]
        return checkout.snapshot(skipped | (set(changed) - set(matching(self._run.config.docs, changed))))


def commit_for(context: Context, parents: tuple[str, ...], tree: str, message: str) -> str:
    clone, distinct = context.clone, list(dict.fromkeys(parents))
    tips = [each for each in distinct if not any(o != each and clone.contains(o, each) for o in distinct)]
    return clone.commit(tree, tips, f"{message}\n\nDark-Factory-Run: {context.run.id}")


def _failing(check: Check) -> str:
    return ", ".join(check.failed_tests[:20]) or check.command
