"""From an agent's workspace to a commit, which the control plane makes."""

import json
from contextlib import suppress

from darkfactory.actions.baseline import survey
from darkfactory.actions.context import Context
from darkfactory.actions.desk import Desk
from darkfactory.actions.documenting import guide_problems
from darkfactory.actions.inspection import secrets_in, weakenings
from darkfactory.actions.saving import keep, save_work
from darkfactory.actions.workspace import Broken, Workspace
from darkfactory.adapters.git.tree import bare, within
from darkfactory.agents.reading import relative
from darkfactory.agents.tools import Refused
from darkfactory.core.acceptance import uat_objections
from darkfactory.core.facts import Coded
from darkfactory.core.guides import documentation
from darkfactory.core.installers import MANIFESTS
from darkfactory.core.markup import listed
from darkfactory.core.patterns import matching
from darkfactory.core.results import Work

_LISTED = 50
_DATA = (
    "*.db *.db-* *.sqlite* *.rdb *.log *.log.* *.out *.pid *.json *.jsonl *.csv *.pickle *.pkl *.png *.jpg"
    " *.jpeg *.pdf log/ logs/ uploads/ media/ instance/ storage/ tmp/ var/ *session*/"
    " !*.py !*.js !*.ts !*.rb !*.php !*.go"
)
"""What a running application leaves. Asking about source files too would cost a turn for every `sed -i`."""


def submit(desk: Desk, work: Work) -> Coded:
    context, task = desk.context, desk.task
    work = Work.model_validate_json(context.masker.mask(json.dumps(work.model_dump())))
    if work.disputes:
        _check_disputes(desk, work)
    if work.blocked_reason:
        save_work(context.home, context.run, task)
        return Coded(task=task.key, heard=(), work=work, head=None)
    if secrets_in(work.summary.encode(errors="replace")):
        raise Refused("The summary becomes the commit message, and looks like it holds a secret. Reword it.")
    tree, left_out = (_documentation(desk), ()) if task.kind == "docs" else _code(desk, work)
    # A person's commit among the parents has to land, even if nothing is left of its change.
    if task.kind == "docs" and tree == context.clone.tree_id(task.base) and len(task.parents) == 1:
        return Coded(task=task.key, heard=(), work=work, head=None)
    head = _same_as_before(desk, tree)
    head = head or commit_for(context, task.parents, tree, f"{task.task.title}\n\n{work.summary}")
    keep(context.clone, context.run, task.key, head)
    return Coded(task=task.key, heard=(), work=work, head=head, left_out=left_out)


def _check_disputes(desk: Desk, work: Work) -> None:
    run = desk.context.run
    failed = [each.id for each in uat_objections(run) if each.id in run.scenarios and desk.task.kind == "fix"]
    if not (work.blocked_reason and set(work.disputes) <= set(failed)):
        raise Refused(
            f"`disputes` needs a blocked_reason, and can name only: {', '.join(failed) or 'nothing'}."
        )


def commit_for(context: Context, parents: tuple[str, ...], tree: str, message: str) -> str:
    clone, distinct = context.clone, list(dict.fromkeys(parents))
    tips = [each for each in distinct if not any(o != each and clone.contains(o, each) for o in distinct)]
    title, _, summary = message.partition("\n\n")
    return context.forge.commit(tree, tips, context.run.commit_message(title, summary))


def _same_as_before(desk: Desk, tree: str) -> str | None:
    clone, task = desk.context.clone, desk.task
    for attempt in task.attempts:
        same_files = attempt.author == "agent" and clone.tree_id(attempt.head) == tree
        if same_files and all(clone.contains(attempt.head, parent) for parent in task.parents):
            return attempt.head
    return None


def _documentation(desk: Desk) -> str:
    """Its commands may have changed anything. Only the documentation is taken."""
    tree = desk.snapshot()
    _warn_of_ignored(desk, tree)
    changed = desk.context.clone.changed_paths(desk.task.head, tree)
    tree = desk.snapshot(skip=set(changed).difference(documentation(desk.context.run.config, changed)))
    if problems := guide_problems(desk.context, desk.task, tree):
        raise Refused("\n".join(problems))
    return tree


def _code(desk: Desk, work: Work) -> tuple[str, tuple[str, ...]]:
    for path in filter(None, map(relative, work.include)):
        desk.permit(path)
    tree = desk.snapshot()
    _warn_of_ignored(desk, tree)
    if not work.test_changes_reason and (weakened := weakenings(desk.context, desk.task.base, tree)):
        raise Refused("\n".join(["Undo these, or give a test_changes_reason:", *weakened]))
    suspects = _only_by_commands(desk, tree)
    litter = _litter(desk, suspects) if suspects else ()
    if desk.context.run.config.uat:
        unexplained = sorted(path for path in suspects if not within(path, litter))
        _require_named(matching(_DATA.split(), unexplained))
    return desk.snapshot(skip=litter) if litter else tree, litter


def _require_named(paths: list[str]) -> None:
    """Only the coder can tell what a generator made from what the application wrote while it was tried."""
    if paths:
        raise Refused(
            f"Commands made or changed these: {listed(paths, _LISTED)}.\n"
            "Name in `include` the files or folders that belong in your commit. Remove what the application "
            "wrote while it ran, such as a database, logs or uploads, or restore it with "
            "`git show HEAD:PATH > PATH`. Then submit again."
        )


def _warn_of_ignored(desk: Desk, tree: str) -> None:
    committed = desk.context.clone.files(tree)
    if ignored := sorted(path for path in desk.written if path not in committed and desk.holds(path)):
        desk.forget(ignored)
        raise Refused(
            f"Git ignores these files, so they would not be in your commit: {', '.join(ignored)}. "
            "If they are needed, move them or change .gitignore. Then submit again."
        )


def _only_by_commands(desk: Desk, tree: str) -> set[str]:
    changes = desk.context.clone.changes(desk.task.head, tree)
    touched = [
        each.path for each in changes if each.status != "deleted" and not within(each.path, desk.written)
    ]
    return set(touched).difference(matching(MANIFESTS, touched))


def _litter(desk: Desk, suspects: set[str]) -> tuple[str, ...]:
    """Those that the checks or the application's start write themselves."""
    context, task = desk.context, desk.task
    without = context.clone.commit(desk.snapshot(skip=suspects), [task.head], "What the agent wrote")
    written: set[str] = set()
    with suppress(Broken):
        found = survey(
            Workspace.named(context, "clean"), without, [*context.run.config.checks, *task.task.verify]
        )
        written = bare([*found.dirtied, *found.generated])
    return tuple(sorted(root for root in written if any(within(path, [root]) for path in suspects)))
