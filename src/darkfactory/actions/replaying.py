"""The verdict of acceptance: the control plane plays a script in a fresh browser, on fresh state."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from darkfactory.actions.application import Application
from darkfactory.actions.context import Context
from darkfactory.actions.deployed import WentDown
from darkfactory.actions.environments import Environment, environment
from darkfactory.actions.workspace import Broken
from darkfactory.adapters.browser import Browser, Session, open_browser
from darkfactory.core.actions import Replay
from darkfactory.core.checks import Check
from darkfactory.core.contract import digest
from darkfactory.core.facts import AppDown, OnBase, PlayFailed, Replayed
from darkfactory.core.script import Played, Script

SERVER_LOG = 3000


@dataclass(frozen=True)
class Stand:
    """An environment, and the browser that visits it."""

    environment: Environment
    browser: Browser

    def visit(self, application: Application, *, trace: bool = False) -> AbstractContextManager[Session]:
        return self.browser.session(
            application.url,
            origins=application.origins,
            passwords=application.passwords,
            command=application.command,
            trace=trace,
        )

    def play(self, script: Script) -> Played:
        """Raises `Broken` if the script brings a deployed application down twice."""
        try:
            return self._play(script)
        except WentDown:
            self.environment.restore()
        try:
            return self._play(script)
        except WentDown as down:
            output = "\n".join([*(step.describe() for step in script.steps), down.problem])
            command = "these steps brought it down, in two deployments"
            raise Broken(Check(command=command, verdict="failed", output=output, exit_code=1)) from None

    def _play(self, script: Script) -> Played:
        """On an instance of its own, so that no script depends on another."""
        with self.environment.fresh("clean") as application, self.visit(application, trace=True) as session:
            played = session.play(script.steps)
            log = "" if played.passed else application.log()[-SERVER_LOG:]
            return played.model_copy(update={"log": log})

    def second_look(self, script: Script, failed: Played) -> tuple[Played, bool]:
        """The verdict after a failure, and whether the script is flaky. Two passes overturn it."""
        if not self.play(script).passed:
            return failed, False
        return self.play(script), True

    def on_base(self, script: Script) -> OnBase:
        with self.environment.base() as application:
            if application is None:
                return "untried"
            with self.visit(application) as session:
                return "passed" if session.play(script.steps).passed else "failed"


@contextmanager
def open_stand(context: Context) -> Iterator[Stand]:
    with environment(context) as place, open_browser(context.home.evidence, context.stop) as browser:
        yield Stand(place, browser)


class Referee:
    """Remembers failed plays, so that playing a script until it passes does not hide that it is flaky."""

    def __init__(self, context: Context, stand: Stand, product: str) -> None:
        self._context, self._stand, self._product = context, stand, product
        self._failures = dict(context.run.acceptance_of(product).failures)

    def judge(
        self, scenario: str, script: Script, *, look_again: bool = True
    ) -> tuple[Played, Played | None]:
        """The verdict and, if the script is flaky, a play that failed."""
        name, played = digest(script), self._stand.play(script)
        if failed := self._failures.get(name):
            return (self._stand.play(script), failed) if played.passed else (played, None)
        if played.passed:
            return played, None
        self._context.record(PlayFailed(scenario=scenario, product=self._product, script=name, played=played))
        self._failures[name] = played
        verdict, wavered = self._stand.second_look(script, played) if look_again else (played, False)
        return verdict, played if wavered else None


def replay(context: Context, action: Replay) -> Replayed | AppDown:
    played, flaky = {}, {}
    try:
        with open_stand(context) as stand:
            referee = Referee(context, stand, action.product)
            for key in action.scenarios:
                played[key], failed = referee.judge(key, context.run.scripts[key].script)
                if failed:
                    flaky[key] = failed
    except Broken as broken:
        return AppDown(product=action.product, check=broken.check)
    return Replayed(product=action.product, played=played, flaky=flaky)
