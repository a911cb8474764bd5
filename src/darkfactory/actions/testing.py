"""The blind tester, who explores the running application and hands in a script."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from darkfactory.actions.application import Application
from darkfactory.actions.blindness import without_code
from darkfactory.actions.briefs import brief
from darkfactory.actions.context import Context
from darkfactory.actions.replaying import Referee, open_stand
from darkfactory.actions.tester_forms import PROGRAM_VERBS, Browse, Lack, ProgramSubmission, Submission, Trial
from darkfactory.actions.workspace import Broken
from darkfactory.adapters.browser import Session
from darkfactory.agents.loop import Job
from darkfactory.agents.tools import Picture, Refused, Tool
from darkfactory.core.acceptance import proves_nothing_new
from darkfactory.core.actions import WriteScript
from darkfactory.core.contract import Contract
from darkfactory.core.facts import AppDown, Scripted, Untestable
from darkfactory.core.script import Played, Script, Step, accounts_in
from darkfactory.core.script_strength import lost_inputs, weakened

EXAMPLE_STEPS = 30


class _Ending(Contract):
    fact: Scripted | Untestable


def write_script(context: Context, action: WriteScript) -> Scripted | Untestable | AppDown:
    run = context.run
    subject = f"{action.scenario}/{action.product[:12]}/v{len(run.approved)}.{run.retests}"
    try:
        with ExitStack() as stack:
            bench = _Bench(context, action, stack)
            return context.consult(_job(bench), _Ending, subject).fact
    except Broken as broken:
        return AppDown(product=action.product, check=broken.check)


def _job(bench: "_Bench") -> Job:
    shown, trial, submission = (
        ("page", Browse, Submission) if bench.serves else ("output", Trial, ProgramSubmission)
    )
    lack = "Asks a person for test data that the scenario takes as given."
    tools: list[Tool[Any]] = [
        Tool(
            "browse",
            f"Plays steps and shows the {shown}. Steps are as in submit_script.",
            trial,
            bench.browse,
        ),
        Tool("submit_script", "Hands in the script.", submission, bench.submit, final=True),
        Tool("report_missing_data", lack, Lack, bench.give_up, final=True),
    ]
    return Job("tester", bench.brief, tools, variant="" if bench.serves else "program")


class _Bench:
    """The tester's browser and its own instance of the application."""

    def __init__(self, context: Context, action: WriteScript, stack: ExitStack) -> None:
        self._context, self._run, self._action, self._stack = context, context.run, action, stack
        self._scenario = self._run.scenarios[action.scenario]
        self._earlier = self._run.scripts.get(action.scenario)
        self._page = ""
        self._stand = stack.enter_context(open_stand(context))
        self._referee = Referee(context, self._stand, action.product)
        self.serves = self._stand.environment.serves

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
        page = self._blind(self._session.play([Step(do="goto", path="/")])).page if self.serves else ""
        lost = _seen(self._blind(run.acceptance.played[self._action.scenario])) if earlier else ""
        return brief(
            scenario=str(self._scenario),
            about_the_application=run.spec.sections["UAT"],
            accounts=", ".join(self._application.passwords),
            steps_that_cannot_be_played="" if self._application.command else "run",
            script_to_repair=earlier.script.model_dump_json(exclude_none=True) if earlier else "",
            how_it_lost_its_way=lost,
            steps_that_worked_in_another_scenario="\n".join(step.describe() for step in example),
            current_page=page,
        )

    def browse(self, asked: Trial) -> str | Picture:
        self._check_means(asked.steps)
        played = self._blind(self._session.play(asked.steps))
        unchanged, self._page = played.page == self._page, played.page
        text = f"{played.message} What it shows is as before." if unchanged else _seen(played)
        pictured = isinstance(asked, Browse) and asked.screenshot
        return Picture(self._session.screenshot(), text) if pictured else text

    def give_up(self, lack: Lack) -> _Ending:
        action = self._action
        return _Ending(fact=Untestable(scenario=action.scenario, product=action.product, lacking=lack.what))

    def submit(self, submitted: Submission) -> _Ending:
        script = Script(steps=submitted.steps)
        self._check_means(script.steps)
        unchecked = submitted.unchecked
        if self._earlier:
            unchecked = _unchecked_by_repair(self._earlier, script, unchecked)
        played, flaky = self._judge(script, submitted.defect)
        scripted = Scripted(
            scenario=self._action.scenario,
            product=self._action.product,
            script=script,
            defect=submitted.defect,
            unchecked=unchecked,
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
        played, flaky = self._referee.judge(self._action.scenario, script, look_again=bool(defect))
        if not flaky and played.passed and defect:
            raise Refused("The script passes, so it does not show the defect. Make it, or drop `defect`.")
        if not (flaky or played.passed or defect):
            advice = "Mend the script or, if the application is wrong, submit it again with `defect`."
            raise Refused(f"On a fresh instance: {_seen(self._blind(played))}\n\n{advice}")
        return played, flaky

    def _blind(self, played: Played) -> Played:
        return without_code(self._context.clone, self._run.head, played)

    def _check_means(self, steps: Sequence[Step]) -> None:
        application = self._application
        if unknown := accounts_in(steps).difference(application.passwords):
            accounts = ", ".join(application.passwords) or "none"
            raise Refused(f"There is no {{{{password.{min(unknown)}}}}}. The accounts are: {accounts}.")
        if application.command is None and any(step.do == "run" for step in steps):
            raise Refused("No command can be run beside this application. Use its pages or requests.")
        if not self.serves and (others := [step.do for step in steps if step.do not in PROGRAM_VERBS]):
            raise Refused(f"The application has no pages, so `{others[0]}` cannot be played. Use `run`.")


def _unchecked_by_repair(earlier: Scripted, script: Script, unchecked: str) -> str:
    """All that the final approver must be told. Refuses a repair that proves less in any other way."""
    if lost := weakened(earlier.script, script):
        rule = "A repair may change the way, but must keep each of these, in order and as strict:"
        raise Refused("\n".join([rule, *lost]))
    dropped = lost_inputs(earlier.script, script)
    if dropped and unchecked in ("", earlier.unchecked):
        rule = "Keep these inputs in place. If the application no longer takes one, say why in `unchecked`:"
        raise Refused("\n".join([rule, *dropped]))
    notes = [earlier.unchecked, unchecked, *(f"A repair dropped: {each}." for each in dropped)]
    return " ".join(dict.fromkeys(filter(None, notes)))


def _seen(played: Played) -> str:
    """Without the server's log, which would show the tester the code."""
    return played.page if played.passed else f"{played.message}\n\n{played.page}"
