"""The blind tester, and the replay of its scripts."""

from contextlib import ExitStack
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from darkfactory.actions.application import running
from darkfactory.actions.briefs import brief
from darkfactory.actions.context import Context
from darkfactory.actions.installing import BaseBroken
from darkfactory.actions.workspace import Broken, Workspace
from darkfactory.adapters.browser import Browser, Session, open_browser
from darkfactory.agents.loop import Job
from darkfactory.agents.tools import Refused, Tool
from darkfactory.core.actions import Replay, WriteScript
from darkfactory.core.contract import Contract
from darkfactory.core.facts import AppDown, Replayed, Scripted
from darkfactory.core.results import Reason
from darkfactory.core.script import MAX_STEPS, Played, Script, Step
from darkfactory.core.snapshot import Note

SERVER_LOG = 3000
EXAMPLE_STEPS = 30


class Browse(Contract):
    # The schema of a step is long, and submit_script already shows it.
    steps: Annotated[
        tuple[Step, ...],
        Field(min_length=1, max_length=MAX_STEPS),
        WithJsonSchema({"type": "array", "items": {"type": "object"}}),
    ]


class Submission(Script):
    defect: Reason = ""
    """Only if the application is wrong: what you did, expected and saw."""
    unchecked: Reason = ""
    """Any part of `then` that no step can check. The final approver is told."""


def replay(context: Context, action: Replay) -> Replayed | AppDown:
    scripts = context.run.scripts
    try:
        with open_browser(context.home.evidence, context.stop) as browser:
            played = {key: _play(context, browser, scripts[key].script) for key in action.scenarios}
    except Broken as broken:
        return _down(context, action.product, broken)
    return Replayed(product=action.product, played=played)


def write_script(context: Context, action: WriteScript) -> Scripted | AppDown:
    run = context.run
    notes = []
    if earlier := run.acceptance.played.get(action.scenario):
        text = f"The application has changed, and your script still fails:\n{_seen(earlier)}"
        notes.append(Note(action.product, f"{text}\n\nIf the script is at fault, mend it. Submit it again."))
    try:
        with ExitStack() as stack:
            bench = _Bench(context, action, stack)
            tools: list[Tool[Any]] = [
                Tool(
                    "browse",
                    "Plays steps and shows the page. Steps are as in submit_script.",
                    Browse,
                    bench.browse,
                ),
                Tool("submit_script", "Hands in the script.", Submission, bench.submit, final=True),
            ]
            job = Job("tester", bench.brief, tools, notes)
            return context.consult(
                job, Scripted, f"{action.scenario}/{action.product[:12]}/v{len(run.approved)}"
            )
    except Broken as broken:
        return _down(context, action.product, broken)


def _down(context: Context, product: str, broken: Broken) -> AppDown:
    """The change is to blame only if the base commit's application still starts, or never did."""
    run = context.run
    if (at_base := run.base_checks.application) and at_base.verdict == "passed":
        try:
            with running(Workspace.named(context, "control"), run.source.commit):
                pass
        except Broken as too:
            raise BaseBroken(too) from None
    return AppDown(product=product, check=broken.check)


class _Bench:
    """The tester's browser and its own instance of the application."""

    def __init__(self, context: Context, action: WriteScript, stack: ExitStack) -> None:
        self._context, self._action, self._stack = context, action, stack
        self._page = ""

    @cached_property
    def _browser(self) -> Browser:
        return self._stack.enter_context(open_browser(self._context.home.evidence, self._context.stop))

    @cached_property
    def _session(self) -> Session:
        workspace = Workspace.named(self._context, "browsed")
        application = self._stack.enter_context(running(workspace, self._context.run.head))
        return self._stack.enter_context(self._browser.session(application.url))

    def brief(self) -> str:
        run, key = self._context.run, self._action.scenario
        earlier = run.scripts[key].script.model_dump_json(exclude_none=True) if key in run.scripts else ""
        first_page = self._session.play([Step(do="goto", path="/")]).page
        # Signing up and signing in need not be found out again for every scenario.
        proven = [each.script for name, each in run.scripts.items() if name in run.proven and not earlier]
        example = "\n".join(step.describe() for step in proven[0].steps[:EXAMPLE_STEPS]) if proven else ""
        return brief(
            scenario=str(run.scenarios[key]),
            your_earlier_script=earlier,
            steps_that_worked_in_another_scenario=example,
            current_page=first_page,
        )

    def browse(self, asked: Browse) -> str:
        played = self._session.play(asked.steps)
        unchanged, self._page = played.page == self._page, played.page
        return f"{played.message} The page is as before." if unchanged else _seen(played)

    def submit(self, submitted: Submission) -> Scripted:
        script = Script(steps=submitted.steps)
        played = _play(self._context, self._browser, script)
        if played.passed and submitted.defect:
            raise Refused("The script passes, so it does not show the defect. Make it, or drop `defect`.")
        if not played.passed and not submitted.defect:
            advice = "Mend the script or, if the application is wrong, submit it again with `defect`."
            raise Refused(f"On a fresh instance: {_seen(played)}\n\n{advice}")
        action = self._action
        return Scripted(
            scenario=action.scenario,
            product=action.product,
            script=script,
            defect=submitted.defect,
            unchecked=submitted.unchecked,
            played=played,
        )


def _play(context: Context, browser: Browser, script: Script) -> Played:
    """On an instance of its own, so that no script depends on another."""
    workspace = Workspace.named(context, "clean")
    with (
        running(workspace, context.run.head) as application,
        browser.session(application.url) as session,
    ):
        played = session.play(script.steps)
        return played if played.passed else played.model_copy(update={"log": application.log()[-SERVER_LOG:]})


def _seen(played: Played) -> str:
    """Without the server's log, which would show the tester the code."""
    return played.page if played.passed else f"{played.message}\n\n{played.page}"
