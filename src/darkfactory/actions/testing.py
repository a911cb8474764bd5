"""The blind tester, who explores the running application and hands in a script."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from darkfactory.actions.application import Application
from darkfactory.actions.blindness import without_code
from darkfactory.actions.briefs import brief
from darkfactory.actions.context import Context
from darkfactory.actions.replaying import open_stand
from darkfactory.actions.workspace import Broken
from darkfactory.adapters.browser import Session
from darkfactory.agents.loop import Job
from darkfactory.agents.tools import Picture, Refused, Tool
from darkfactory.core.acceptance import proves_nothing_new
from darkfactory.core.actions import WriteScript
from darkfactory.core.contract import Contract, Text, digest
from darkfactory.core.facts import AppDown, Scripted, Untestable
from darkfactory.core.results import Reason
from darkfactory.core.script import MAX_STEPS, Played, Script, Step, accounts_in
from darkfactory.core.script_strength import weakened

EXAMPLE_STEPS = 30
_NO_PAGES = (
    "The application has no pages: use `run` steps. Each is a new shell in the same starting folder, and "
    "files stay from step to step. Expectations read its stdout and stderr together."
)


class Browse(Contract):
    # The schema of a step is long, and submit_script already shows it.
    steps: Annotated[
        tuple[Step, ...],
        Field(min_length=1, max_length=MAX_STEPS),
        WithJsonSchema({"type": "array", "items": {"type": "object"}}),
    ]
    screenshot: bool = False
    """Only when the page's text cannot tell you."""


class Submission(Script):
    defect: Reason = ""
    """Only if the application is wrong: what you did, expected and saw."""
    unchecked: Reason = ""
    """Any part of `then` that no step can check. The final approver is told."""
    held_before: Reason = ""
    """Only after you are told that it passes without the change: why no script could tell them apart."""


class Lack(Contract):
    what: Text
    """The account or data, and why you cannot create it."""


class _Ending(Contract):
    fact: Scripted | Untestable


def write_script(context: Context, action: WriteScript) -> Scripted | Untestable | AppDown:
    run = context.run
    subject = f"{action.scenario}/{action.product[:12]}/v{len(run.approved)}.{run.retests}"
    try:
        with ExitStack() as stack:
            bench = _Bench(context, action, stack)
            browse = "Plays steps and shows the page. Steps are as in submit_script."
            lack = "Asks a person for test data that the scenario takes as given."
            tools: list[Tool[Any]] = [
                Tool("browse", browse, Browse, bench.browse),
                Tool("submit_script", "Hands in the script.", Submission, bench.submit, final=True),
                Tool("report_missing_data", lack, Lack, bench.give_up, final=True),
            ]
            return context.consult(Job("tester", bench.brief, tools), _Ending, subject).fact
    except Broken as broken:
        return AppDown(product=action.product, check=broken.check)


class _Bench:
    """The tester's browser and its own instance of the application."""

    def __init__(self, context: Context, action: WriteScript, stack: ExitStack) -> None:
        self._context, self._run, self._action, self._stack = context, context.run, action, stack
        self._scenario = self._run.scenarios[action.scenario]
        self._earlier = self._run.scripts.get(action.scenario)
        self._page = ""
        self._failures: dict[str, Played] = {}
        """By script, so that handing one in until it passes does not hide that it is flaky."""
        self._stand = stack.enter_context(open_stand(context))

    @cached_property
    def _application(self) -> Application:
        return self._stack.enter_context(self._stand.environment.fresh("browsed"))

    @cached_property
    def _session(self) -> Session:
        return self._stack.enter_context(self._stand.visit(self._application))

    def brief(self) -> str:
        run, earlier = self._run, self._earlier
        # Signing up and signing in need not be found out again for every scenario.
        proven = [run.scripts[key].script for key, played in run.acceptance.played.items() if played.passed]
        example = proven[0].steps[:EXAMPLE_STEPS] if proven and not earlier else ()
        page = _NO_PAGES
        if self._application.url:
            page = self._blind(self._session.play([Step(do="goto", path="/")])).page
        lost = _seen(self._blind(run.acceptance.played[self._action.scenario])) if earlier else ""
        return brief(
            scenario=str(self._scenario),
            about_the_application=run.spec.sections["UAT"],
            accounts=", ".join(self._application.passwords),
            script_to_repair=earlier.script.model_dump_json(exclude_none=True) if earlier else "",
            how_it_lost_its_way=lost,
            steps_that_worked_in_another_scenario="\n".join(step.describe() for step in example),
            current_page=page,
        )

    def browse(self, asked: Browse) -> str | Picture:
        self._check_means(asked.steps)
        played = self._blind(self._session.play(asked.steps))
        unchanged, self._page = played.page == self._page, played.page
        text = f"{played.message} The page is as before." if unchanged else _seen(played)
        return Picture(self._session.screenshot(), text) if asked.screenshot else text

    def give_up(self, lack: Lack) -> _Ending:
        action = self._action
        return _Ending(fact=Untestable(scenario=action.scenario, product=action.product, lacking=lack.what))

    def submit(self, submitted: Submission) -> _Ending:
        script, earlier = Script(steps=submitted.steps), self._earlier
        self._check_means(script.steps)
        if earlier and (lost := weakened(earlier.script, script)):
            rule = "A repair may change the way, but must keep each of these, in order and as strict:"
            raise Refused("\n".join([rule, *lost]))
        played, flaky = self._judge(script, submitted.defect)
        scripted = Scripted(
            scenario=self._action.scenario,
            product=self._action.product,
            script=script,
            defect=submitted.defect,
            unchecked=submitted.unchecked or (earlier.unchecked if earlier else ""),
            held_before=submitted.held_before,
            on_base=self._stand.on_base(script) if self._scenario.kind == "new" else "untried",
            played=played,
            flaky=flaky,
        )
        if proves_nothing_new(self._scenario, scripted) and not submitted.held_before:
            raise Refused(
                "The script also passes on the application as it was before the change, so it does not show "
                "the new behaviour. Make it expect what is new."
            )
        return _Ending(fact=scripted)

    def _judge(self, script: Script, defect: str) -> tuple[Played, Played | None]:
        """The verdict and, if the script is flaky, a play that failed."""
        played, failed = self._stand.play(script), self._failures.get(digest(script))
        if played.passed and failed:
            return self._stand.play(script), failed
        if played.passed and defect:
            raise Refused("The script passes, so it does not show the defect. Make it, or drop `defect`.")
        if played.passed:
            return played, None
        if not defect:
            self._failures[digest(script)] = played
            advice = "Mend the script or, if the application is wrong, submit it again with `defect`."
            raise Refused(f"On a fresh instance: {_seen(self._blind(played))}\n\n{advice}")
        verdict, wavered = (played, False) if failed else self._stand.second_look(script, played)
        return verdict, played if wavered else None

    def _blind(self, played: Played) -> Played:
        return without_code(self._context.clone, self._run.head, played)

    def _check_means(self, steps: Sequence[Step]) -> None:
        application = self._application
        if unknown := accounts_in(steps).difference(application.passwords):
            accounts = ", ".join(application.passwords) or "none"
            raise Refused(f"There is no {{{{password.{min(unknown)}}}}}. The accounts are: {accounts}.")
        if application.command is None and any(step.do == "run" for step in steps):
            raise Refused("No command can be run beside this application. Use its pages or requests.")


def _seen(played: Played) -> str:
    """Without the server's log, which would show the tester the code."""
    return played.page if played.passed else f"{played.message}\n\n{played.page}"
