"""What the gate can tell from a change without running it. A push carries its history, so that counts too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from darkfactory.actions.context import Context
from darkfactory.adapters.secret_scan import Secret, new_secrets
from darkfactory.core.agent_settings import changed_settings
from darkfactory.core.checks import Fault
from darkfactory.core.markup import clip
from darkfactory.core.patterns import matching
from darkfactory.core.policy import ALWAYS_PROTECTED
from darkfactory.core.snapshot import TaskState
from darkfactory.core.weakening import weakened_tests

PROTECTED_DIFF = 60_000

_CONFLICT_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)
_IN_HISTORY = (
    "No later commit takes it out of the history. Rewrite that commit and continue from the new one; "
    "if it has been pushed, revoke the secret and waive this."
)


@dataclass(frozen=True)
class _Step:
    """From one commit to another, with the paths that it changes."""

    old: str
    new: str
    paths: Sequence[str]


class Inspection:
    def __init__(self, context: Context, task: TaskState) -> None:
        self._run, self._clone, self._task = context.run, context.clone, task
        self._whole = _Step(task.base, task.head, self._clone.changed_paths(task.base, task.head))
        on_base = {commit for commit, _ in self._clone.commits(self._run.head, self._run.source.commit)}
        self._commits = [c for c, _ in self._clone.commits(self._run.head, task.head) if c not in on_base]
        self._history = [self._step_to(commit) for commit in self._commits if commit != task.head]

    def faults(self) -> Iterator[Fault]:
        if not self._whole.paths and self._task.kind != "update":
            yield Fault(text="The change is empty: the commit has the same files as before the task.")
        if problem := self._clone.unsupported(self._task.head):
            yield Fault(text=problem, waivable=False)
        for path in dict.fromkeys(self._task.conflicts):
            if _CONFLICT_MARKER.search(self._clone.read(self._task.head, path) or b""):
                yield Fault(text=f"{path} still holds conflict markers. Resolve the conflict.")
        yield from self._secret_faults()

    def protected(self) -> tuple[dict[str, str], str]:
        """A name for the new content of each protected path, and the diffs that bring it."""
        versions: dict[str, dict[str, None]] = {}
        diffs = []
        for step in (self._whole, *self._history):
            files = self._clone.files(step.new)
            paths = [
                *matching(ALWAYS_PROTECTED, step.paths),
                *matching(self._run.policy.protected, step.paths),
                *self._agent_settings(step),
            ]
            if unseen := [path for path in paths if files.get(path, "") not in versions.get(path, ())]:
                where = "" if step is self._whole else f"In the earlier commit {step.new[:12]}:\n"
                diffs.append(where + self._clone.diff(step.old, step.new, *unseen))
            for path in unseen:
                versions.setdefault(path, {})[files.get(path, "")] = None
        return {path: "+".join(blobs) for path, blobs in versions.items()}, clip(
            "\n".join(diffs), PROTECTED_DIFF
        )

    def _agent_settings(self, step: _Step) -> list[str]:
        def content(commit: str, path: str) -> bytes:
            return self._clone.read(commit, path) or b""

        links = self._clone.links(step.new)
        return changed_settings(step.paths, links, partial(content, step.old), partial(content, step.new))

    def _step_to(self, commit: str) -> _Step:
        """A merge is answerable only for what none of its parents had."""
        parents = self._clone.git.line("rev-list", "--parents", "-1", commit).split()[1:] or [self._task.base]
        each = [set(self._clone.changed_paths(parent, commit)) for parent in (*parents, self._task.base)]
        return _Step(parents[0], commit, sorted(set.intersection(*each)))

    def _secret_faults(self) -> Iterator[Fault]:
        assert self._task.last
        steps = list(self._history)
        if self._task.last.author == "person":
            steps.append(self._step_to(self._task.head))
        found = [f"{each}, in {step.new[:12]}" for step in steps for each in self._secrets(step)]
        for commit in self._commits:
            message = self._clone.git.run("rev-list", "--no-commit-header", "--format=%B", "-1", commit)
            found += [
                f"The message of {commit[:12]} looks like it holds a secret" for _ in secrets_in(message)[:1]
            ]
        yield from (Fault(text=f"{each}. {_IN_HISTORY}", for_person=True) for each in found)
        if self._task.last.author != "person":
            yield from (Fault(text=f"{each}. Take it out.") for each in self._secrets(self._whole))

    def _secrets(self, step: _Step) -> Iterator[str]:
        clone = self._clone
        for path in step.paths:
            after = clone.read(step.new, path) or b""
            if new_secrets(path, clone.read(step.old, path) or b"", after):
                # One that only moved, with its file or out of it, was there before.
                sources = [(step.old, other) for other in clone.changed_paths(step.old, step.new)]
                before = b"\n".join(clone.read(*each) or b"" for each in (*sources, (self._task.base, path)))
                for secret in new_secrets(path, before, after):
                    yield f"{path}:{secret.line} looks like a secret ({secret.kind})"


def secrets_in(message: bytes) -> list[Secret]:
    return new_secrets("message", b"", message)


def weakenings(context: Context, old: str, new: str) -> list[str]:
    text = context.clone.read_text
    changes = [(change.path, change.status) for change in context.clone.changes(old, new)]
    found = weakened_tests(changes, partial(text, old), partial(text, new), context.run.config.checks)
    return [f"{each.path}: {each.what}" for each in found]
