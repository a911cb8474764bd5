"""The coder and the documenter: what each is told, and the tools that each may use."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from pydantic import PositiveInt
from pydantic.json_schema import SkipJsonSchema

from darkfactory.actions.briefs import brief, preload, surroundings, task_text
from darkfactory.actions.context import Context
from darkfactory.actions.desk import Desk
from darkfactory.actions.documenting import documenter_brief, product_diff
from darkfactory.actions.submitting import submit
from darkfactory.agents.diffs import diff_tools, pages_of
from darkfactory.agents.editing import editing_tools
from darkfactory.agents.loop import Job
from darkfactory.agents.reading import CommitTree, reading_tools
from darkfactory.agents.tools import Tool
from darkfactory.core import blame
from darkfactory.core.actions import Code
from darkfactory.core.claims import Excuse
from darkfactory.core.contract import Contract, Text
from darkfactory.core.facts import Coded
from darkfactory.core.results import Reason, Texts, Work
from darkfactory.core.snapshot import Snapshot, TaskState
from darkfactory.core.spec import OPEN_ITEMS

USUAL_COMMAND_SECONDS = 300


class Command(Contract):
    command: Text
    timeout_seconds: PositiveInt = USUAL_COMMAND_SECONDS


class Setup(Contract):
    first: str = ""
    """Such as `npm install NAME` or `uv lock`."""


class PlannedWork(Work):
    # Only the coder of a fix has scenarios to dispute.
    disputes: SkipJsonSchema[Texts] = ()


class Docs(Contract):
    summary: Text
    """The commit body, or why nothing needed changing."""
    unverifiable: tuple[Excuse, ...] = ()
    """Commands and paths that are right, but that the gate cannot confirm. Rarely needed."""
    blocked_reason: Reason = ""
    """Only if an objection cannot be met. Goes to a person."""


def code(context: Context, action: Code) -> Coded:
    task = context.run.task(action.task)
    with ExitStack() as stack:
        desk = Desk(context, task, stack)
        job = _documenter(desk, action) if task.kind == "docs" else _coder(desk, action)
        coded = context.consult(job, Coded, task.key, task)
    return coded.model_copy(update={"heard": tuple(note.id for note in action.notes)})


def _coder(desk: Desk, action: Code) -> Job:
    def run_setup(asked: Setup) -> str:
        return desk.run_setup(asked.first)

    setup = "Reruns setup, which can reach package registries."
    work = Work if desk.task.kind == "fix" else PlannedWork
    tools = [
        *_shared_tools(desk),
        Tool("run_setup", setup, Setup, run_setup, repeatable=False),
        Tool("submit_work", "Hands in the workspace.", work, partial(submit, desk), final=True),
    ]
    return Job("coder", partial(_coder_brief, desk), tools, action.notes, checkpoint=desk.checkpoint)


def _documenter(desk: Desk, action: Code) -> Job:
    def submit_docs(docs: Docs) -> Coded:
        # Documentation folders can hold doctests and their configuration.
        reason = "Part of the documentation update."
        work = Work(summary=docs.summary, blocked_reason=docs.blocked_reason, test_changes_reason=reason)
        mask = desk.context.masker.mask
        excuses = tuple(Excuse(text=mask(each.text), reason=mask(each.reason)) for each in docs.unverifiable)
        return submit(desk, work).model_copy(update={"unverifiable": excuses})

    diff = pages_of(product_diff(desk.context, desk.task))
    final = Tool("submit_docs", "Hands in the documentation as it is.", Docs, submit_docs, final=True)
    tools = [*_shared_tools(desk), *diff_tools(diff), final]
    return Job(
        "documenter",
        partial(documenter_brief, desk, diff[0]),
        tools,
        action.notes,
        checkpoint=desk.checkpoint,
    )


def _shared_tools(desk: Desk) -> list[Tool[Any]]:
    def run_command(asked: Command) -> str:
        return desk.run_command(asked.command, asked.timeout_seconds)

    command = Tool(
        "run_command",
        "Runs a shell command. Shows any exit code but 0.",
        Command,
        run_command,
        repeatable=False,
    )
    return [*reading_tools(desk.tree), *editing_tools(desk.tree, desk.permit), command]


def _coder_brief(desk: Desk) -> str:
    run, task = desk.context.run, desk.task
    advice = "Keep what both sides meant, and remove the markers:"
    return brief(
        spec=run.spec.markdown_without(OPEN_ITEMS),
        **surroundings(_base(desk), desk.tree, [*task.task.files, *task.conflicts] or None),
        repository="\n".join(_repository_facts(run, task)),
        task=task_text(task.task),
        conflicts="\n".join([advice, *task.conflicts]) if task.conflicts else "",
        likely_files=preload(desk.tree, [*task.conflicts, *task.task.files]),
    )


def _repository_facts(run: Snapshot, task: TaskState) -> list[str]:
    facts = [
        *(f"Check: {command}" for command in run.config.checks),
        *(
            f"Build, which the checks may need and is not run here for you: {each}"
            for each in run.config.build
        ),
        *(f"The service {name} is running, empty at first: see `env`." for name in run.config.services),
        f"`git diff {task.base[:12]}` shows this task's changes to tracked files.",
    ]
    written = [*run.base_checks.dirtied, *run.base_checks.generated]
    if leftovers := [path for path in written if "__pycache__" not in path][:30]:
        facts.append(
            f"Setup and checks write these, so they are left out of your commit: {', '.join(leftovers)}"
        )
    for check in blame.standard(run, task).values():
        if check.failed_tests or check.verdict in ("failed", "waived"):
            failing = ", ".join(check.failed_tests[:20]) or check.command
            facts.append(f"Already failing, and not yours to fix unless the task says so: {failing}")
    return facts


def _base(desk: Desk) -> CommitTree:
    return CommitTree(desk.context.clone, desk.context.run.source.commit)
