"""Taking a working copy through all that a run would do to a commit, with no model and no ledger."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from darkfactory.actions.application import Application, running
from darkfactory.actions.checks import run_check, second_chance
from darkfactory.actions.home import Home
from darkfactory.actions.installing import fresh
from darkfactory.actions.settings import Operator
from darkfactory.actions.workspace import Broken, Project, Workspace
from darkfactory.adapters.browser import open_browser
from darkfactory.adapters.browser.outline import BLANK
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.command import Git
from darkfactory.adapters.git.repository import Repository
from darkfactory.adapters.git.tree import remove
from darkfactory.adapters.git.working_copy import snapshot
from darkfactory.adapters.stop import Stop
from darkfactory.core.checks import Check
from darkfactory.core.config import Config
from darkfactory.core.errors import InputError
from darkfactory.core.remedies import Phase, remedy
from darkfactory.core.script import Step


@dataclass(frozen=True)
class Tried:
    phase: Phase
    command: str
    ok: bool
    seconds: float
    tests_run: int = 0
    output: str = ""
    """What went wrong, even if that did not make it fail."""
    fix: str = ""


def dry_run(
    home: Home, operator: Operator, root: Path, config: Config, report: Callable[[Tried], None]
) -> None:
    """`report` hears of each step as it ends."""
    log = _Log(report)
    with _scratch(home) as work:
        clone = Clone(work / "clone")
        commit = _commit_of(root, clone)
        project = Project(
            home=home,
            operator=operator,
            policy=operator.policy,
            config=config,
            clone=clone,
            stop=Stop(),
            # Under a name of its own, so that nothing uncommitted reaches a run through a stored setup.
            repo=f"the working copy at {root}",
            base=commit,
            hosts=(),
            work=work,
            begin=log.begin,
        )
        try:
            _checks(Workspace(project, work / "clean"), log)
            _application(Workspace(project, work / "clean"), log)
        except Broken as broken:
            log.end(broken.check)


def _checks(workspace: Workspace, log: "_Log") -> None:
    project = workspace.project
    with fresh(workspace, project.base) as sandbox:
        log.end()
        for command in project.config.checks:
            check = run_check(workspace, sandbox, command)
            with log.aside():
                check = second_chance(Workspace(project, project.work / "again"), project.base, check)
            log.end(check)


def _application(workspace: Workspace, log: "_Log") -> None:
    if uat := workspace.project.config.uat:
        with running(workspace, workspace.project.base) as application:
            log.end()
            if application.url:
                log.begin("page", "/")
                log.end(_load(workspace.project, application, uat.health))


def _load(project: Project, application: Application, health: str) -> Check:
    with (
        open_browser(project.home.evidence, project.stop) as browser,
        browser.session(application.url, origins=application.origins) as session,
    ):
        played = session.play([Step(do="goto", path="/")])
        if "\nStatus: 404\n" in played.page and health != "/":  # an API need have no first page
            played = session.play([Step(do="goto", path=health)])
            blank = False
        else:
            blank = BLANK in played.page
    if played.passed and not blank:
        return Check(command=health, verdict="passed", output="\n".join(played.errors))
    seen = [played.message if not played.passed else "", played.page, application.log()[-3000:]]
    return Check(command=health, verdict="failed", output="\n".join(filter(None, seen)))


class _Log:
    """A step ends well when the next begins. One that is repeated shows again only if it fails."""

    def __init__(self, report: Callable[[Tried], None]) -> None:
        self._report = report
        self._open: tuple[Phase, str, float] | None = None
        self._seen: set[tuple[Phase, str]] = set()
        self._aside = False

    def begin(self, phase: Phase, command: str) -> None:
        if not self._aside:
            self.end()
            self._open = (phase, command, time.monotonic())

    @contextmanager
    def aside(self) -> Iterator[None]:
        self._aside = True
        try:
            yield
        finally:
            self._aside = False

    def end(self, check: Check | None = None) -> None:
        if self._open is None:
            return
        (phase, command, began), self._open = self._open, None
        seconds = round(time.monotonic() - began, 1)
        if check and check.verdict == "failed":
            # Among several processes, the one that died need not be the one that was awaited.
            command = check.command if phase == "start" else command
            self._report(
                Tried(phase, command, False, seconds, check.tests_run, check.output, remedy(phase, check))
            )
        elif (phase, command) not in self._seen:
            output = "It failed, then passed: it is flaky." if check and check.verdict == "flaky" else ""
            tests = check.tests_run if check else 0
            self._report(
                Tried(phase, command, True, seconds, tests, output or (check.output if check else ""))
            )
        self._seen.add((phase, command))


def _commit_of(root: Path, clone: Clone) -> str:
    if head := Repository(Git(root, personal=True)).find("HEAD"):
        clone.fetch(str(root), head)
        # Before any file is read: git would run LFS's filter, which writes to the repository.
        _require_supported(clone, head)
    commit = snapshot(root, clone, head)
    _require_supported(clone, commit)
    return commit


def _require_supported(clone: Clone, commit: str) -> None:
    if problem := clone.unsupported(commit):
        raise InputError(problem)


@contextmanager
def _scratch(home: Home) -> Iterator[Path]:
    """Among the stored setups, which are pruned, in case this process is killed."""
    home.setups.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="check-", dir=home.setups))
    try:
        yield folder
    finally:
        remove(folder)
