"""Verifying the paths and the commands that a run has added to the documentation."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import closing

from darkfactory.actions.context import Context
from darkfactory.actions.installing import fresh
from darkfactory.actions.rehearsal import Rehearsal, Result
from darkfactory.actions.workspace import Broken, Workspace
from darkfactory.adapters.git.tree import bare, within
from darkfactory.core.checks import Check, Fault
from darkfactory.core.claims import Claim
from darkfactory.core.facts import Coded
from darkfactory.core.guides import documentation, guides_among
from darkfactory.core.markup import one_line
from darkfactory.core.page_commands import lacked_arguments, program_of, why_not_run
from darkfactory.core.page_paths import Paths
from darkfactory.core.page_reader import Page, is_markdown, read_page
from darkfactory.core.snapshot import TaskState

MOST_COMMANDS = 40
_OTHER_PROSE = ("", ".rst", ".txt", ".adoc", ".org", ".html")
_ADVICE = (
    "Correct the page. If it is right, and this cannot be shown in the sandbox, "
    "name it in `unverifiable` with the reason."
)


def proofread(context: Context, task: TaskState, checks: Sequence[Check]) -> tuple[list[Claim], list[Fault]]:
    """Covers the whole run, so the last gate speaks for the final head. Only the documenter is blamed."""
    claims = _Proofreading(context, task, checks).claims()
    failed = [claim for claim in claims if claim.verdict == "failed" and task.kind == "docs"]
    return claims, [Fault(text=f"{claim.report}\n{_ADVICE}") for claim in failed]


class _Proofreading:
    def __init__(self, context: Context, task: TaskState, checks: Sequence[Check]) -> None:
        self._context, self._run, self._clone, self._head = context, context.run, context.clone, task.head
        self._changes = self._clone.changes(self._run.source.commit, task.head)
        self._checks = {check.command: check.verdict for check in checks}
        self._excuses: dict[str, Result] = {
            one_line(excuse.text): ("unverified", f"not tried. The documenter says: {excuse.reason}")
            for event in self._run.events
            if isinstance(event.fact, Coded)
            for excuse in event.fact.unverifiable
        }

    def claims(self) -> list[Claim]:
        changed = [change.path for change in self._changes if change.status != "deleted"]
        if not (paths := documentation(self._run.config, changed)):
            return []
        links = self._clone.links(self._head)
        paths = [path for path in paths if path not in links]
        pages = {path: self._read(self._head, path) for path in paths if is_markdown(path)}
        new = {
            path: page.texts - self._read(self._run.source.commit, path).texts for path, page in pages.items()
        }
        unread = [
            Claim(page=path, kind="page", text="", verdict="unverified", note="only Markdown is checked")
            for path in paths
            if posixpath.splitext(path)[1] in _OTHER_PROSE
        ]
        return list(dict.fromkeys([*self._paths(pages, new), *self._commands(pages, new), *unread]))

    def _read(self, commit: str, path: str) -> Page:
        config = self._run.config
        commands = [*config.checks, *config.build, (config.uat.start or "") if config.uat else ""]
        text = (self._clone.read(commit, path) or b"").decode("utf-8-sig", errors="replace")
        return read_page(text, set(map(program_of, commands)) - {""}, imports=bool(guides_among([path])))

    def _paths(self, pages: dict[str, Page], new: dict[str, set[str]]) -> Iterator[Claim]:
        removed = [change.path for change in self._changes if change.status == "deleted"]
        tree = Paths(self._clone.files(self._head), removed, self._is_made)
        for path, page in pages.items():
            typed = {
                word for block in page.blocks for line in block for word in re.split(r"[\s=>'\"]+", line)
            }
            results = {name: tree.name(path, name, typed) for name in page.names if name in new[path]}
            results |= {link: tree.link(path, link) for link in page.links if link in new[path]}
            for text, result in results.items():
                if result:
                    verdict, note = result if result[0] == "held" else self._excuse(text) or result
                    yield Claim(page=path, kind="path", text=text, verdict=verdict, note=note)

    def _is_made(self, path: str) -> bool:
        if within(path, bare(self._run.base_checks.generated)):
            return True
        found = self._clone.search(self._head, rf"(?<![\w.-]){re.escape(path)}(?![\w-])").lines
        holders = {line.partition(":")[0] for line in found}
        return bool(holders.difference(documentation(self._run.config, holders)))

    def _commands(self, pages: dict[str, Page], new: dict[str, set[str]]) -> list[Claim]:
        blocks = {path: _leading_to(page.blocks, new[path]) for path, page in pages.items()}
        commands = list(dict.fromkeys(line for each in blocks.values() for block in each for line in block))
        settled = {command: result for command in commands if (result := self._without_running(command))}
        wanted = [command for command in commands if command not in settled]
        settled |= dict.fromkeys(
            wanted[MOST_COMMANDS:], ("unverified", f"not run: over {MOST_COMMANDS} commands")
        )
        foreign: dict[str, Result] = {
            text: ("unverified", "not run: it is for another shell")
            for page in pages.values()
            for text in page.foreign
        }
        claims = []
        try:
            claims = self._rehearse(blocks, new, settled) if wanted else []
        except Broken:
            settled |= dict.fromkeys(wanted, ("unverified", "not run: the commit could not be set up"))
        return [_as_meant(claim, pages[claim.page]) for claim in claims] + [
            Claim(page=path, kind="command", text=text, verdict=verdict, note=note)
            for path in pages
            for text, (verdict, note) in (settled | foreign).items()
            if text in new[path]
        ]

    def _rehearse(
        self, blocks: dict[str, list[list[str]]], new: dict[str, set[str]], settled: dict[str, Result]
    ) -> list[Claim]:
        claims, workspace = [], Workspace.named(self._context, "clean")
        with fresh(workspace, self._head) as sandbox:
            for path, each in blocks.items():
                with closing(Rehearsal(workspace, sandbox, path, settled)) as rehearsal:
                    claims += [claim for block in each for claim in rehearsal.block(block, new[path])]
        return claims

    def _without_running(self, command: str) -> Result | None:
        if command in self._run.config.setup:
            return "held", "ran as setup"
        if self._checks.get(command) == "passed":
            return "held", "ran as a check"
        if command in self._checks:
            return "unverified", f"ran as a check: {self._checks[command].replace('_', ' ')}"
        if why := why_not_run(command):
            return "unverified", f"not run: {why}"
        if self._context.operator.sandbox.kind == "none":
            return "unverified", "not run: there is no sandbox"
        if any(task.state == "pending" for task in self._run.tasks):
            return "unverified", "not run: tasks remained"
        return self._excuse(command)

    def _excuse(self, text: str) -> Result | None:
        return self._excuses.get(one_line(text))


def _as_meant(claim: Claim, page: Page) -> Claim:
    if claim.verdict == "failed" and claim.text in page.mentions and lacked_arguments(claim.output):
        return claim.model_copy(update={"verdict": "unverified", "note": "named without its arguments"})
    return claim


def _leading_to(blocks: list[list[str]], new: set[str]) -> list[list[str]]:
    """Each block as far as its last new command, since that may depend on those before it."""
    ends = [max((n for n, line in enumerate(block, 1) if line in new), default=0) for block in blocks]
    return list(map(list, dict.fromkeys(tuple(b[:end]) for b, end in zip(blocks, ends, strict=True) if end)))
