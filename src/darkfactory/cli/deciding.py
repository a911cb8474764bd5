"""The same decisions as the forms, and the directions that answer no form."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from darkfactory.actions import people
from darkfactory.actions.home import Home
from darkfactory.cli.dialogue import ask_questions, commands_for, present
from darkfactory.cli.terminal import Name, RunId, complain, say, who
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Asked, Choice, Decided, Directed
from darkfactory.core.markup import one_line
from darkfactory.core.results import Question
from darkfactory.deployments.doorbell import ring
from darkfactory.deployments.reaching import connect_gitlab, learn_secrets
from darkfactory.deployments.station import Station

Text = Annotated[str, typer.Argument(metavar="TEXT")]
Named = Annotated[list[str], typer.Argument(metavar="ID...", help="As the escalation names them.")]
Reason = Annotated[str, typer.Option(help="The final approver sees it.")]


class _Open:
    """A run as it stands now. A decision is bound to what it was asking at this moment."""

    def __init__(self, prefix: str, name: str | None) -> None:
        self._home, self._by = Home(), who(name)
        self.run = self._home.ledger.snapshot(self._home.ledger.find(prefix))

    def asking(self, choice: Choice) -> Asked:
        run = self.run
        if run.asking is None:
            state = f"was {run.outcome}" if run.outcome else "is not waiting for a decision"
            advice = "" if run.outcome else f" `darkfactory watch {run.id}` shows when it asks."
            raise InputError(f"Run {run.id} {state}, so there is nothing to {choice}.{advice}")
        if choice not in run.asking.choices:
            raise InputError(
                f"Run {run.id} is asking: {run.asking.title}. Use:\n{commands_for(run.id, run.asking)}"
            )
        return run.asking

    def decide(self, choice: Choice, **details: Any) -> None:
        decision = Decided(asking=self.asking(choice).id, choice=choice, by=self._by, via="cli", **details)
        if decision.commit and self.run.source.on_gitlab:
            connect_gitlab(Station(self._home))
        if decision.text or decision.answers:
            learn_secrets(Station(self._home))
        people.decide(self._home, self.run.id, decision)
        self._confirm(choice)

    def direct(self, **details: Any) -> None:
        direction = Directed(by=self._by, **details)
        if direction.text:
            learn_secrets(Station(self._home))
        people.direct(self._home, self.run.id, direction)
        self._confirm(direction.verb)

    def _confirm(self, verb: str) -> None:
        ring(self._home.path)
        idle = None if verb in ("cancel", "reject") else Station(self._home).idle()
        say(f"Recorded for {self.run.id}: {verb}. {idle or ''}".strip())


@contextmanager
def _asking_in_place(otherwise: str) -> Iterator[None]:
    try:
        yield
    except typer.Abort:
        raise InputError(f"\nThere was no reply, so nothing was recorded. {otherwise}") from None


def answer(
    run_id: RunId,
    answers: Annotated[
        list[str] | None, typer.Argument(help="For each question, a number or your own text.")
    ] = None,
    recommended: Annotated[bool, typer.Option("--recommended", help="Take every recommendation.")] = False,
    name: Name = None,
) -> None:
    """Answer the open questions. With no answers given, it asks."""
    opened = _Open(run_id, name)
    questions = opened.asking("answer").questions
    if answers and (recommended or len(answers) != len(questions)):
        raise InputError(
            f"Give one answer for each of the {len(questions)} questions, or only --recommended."
        )
    if recommended:
        answers = [question.recommended for question in questions]
    with _asking_in_place("Give the answers as arguments, or --recommended."):
        chosen = tuple(map(Question.read_answer, questions, answers)) if answers else ask_questions(questions)
    opened.decide("answer", answers=chosen)
    for question, given in zip(questions, chosen, strict=True):
        say(f"  {question.text} {one_line(given)}")


def approve(
    run_id: RunId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not show it and ask first.")] = False,
    name: Name = None,
) -> None:
    """Approve the spec, unusual setup commands, a protected change or the final merge."""
    opened = _Open(run_id, name)
    if not yes:
        present(opened.asking("approve"))
        with _asking_in_place("To approve without being asked, give --yes."):
            agreed = typer.confirm("Approve?")
        if not agreed:
            complain("Nothing was recorded: it is still waiting for a decision.")
            raise typer.Exit(1)
    opened.decide("approve")


def revise(run_id: RunId, text: Text, name: Name = None) -> None:
    """Send back what is waiting for approval, saying what should change."""
    _Open(run_id, name).decide("revise", text=text)


def reject(
    run_id: RunId, text: Annotated[str, typer.Argument(metavar="[REASON]")] = "", name: Name = None
) -> None:
    """Refuse the open decision, which ends the run. Its work is kept."""
    _Open(run_id, name).decide("reject", text=text)


def retry(
    run_id: RunId,
    text: Annotated[str, typer.Argument(metavar="[GUIDANCE]")] = "",
    from_commit: Annotated[str, typer.Option(metavar="REV", help="Continue from your own commit.")] = "",
    name: Name = None,
) -> None:
    """Try again after an escalation, with more budget, or stop waiting out an outage."""
    opened = _Open(run_id, name)
    if opened.run.asking or text or from_commit:
        opened.decide("retry", text=text, commit=from_commit)
    else:
        opened.direct(verb="retry")


def correct(
    run_id: RunId, scenario: Annotated[str, typer.Argument(metavar="ID")], text: Text, name: Name = None
) -> None:
    """Say what a failing or disputed scenario should be instead. Its script is written anew."""
    _Open(run_id, name).decide("correct", waived=(scenario,), text=text)


def reclassify(run_id: RunId, names: Named, reason: Reason, name: Name = None) -> None:
    """Count a scenario that passes without the change as a regression test."""
    _Open(run_id, name).decide("reclassify", waived=tuple(names), text=reason)


def waive(run_id: RunId, names: Named, reason: Reason, name: Name = None) -> None:
    """Let a named finding, scenario or check pass, for one commit."""
    _Open(run_id, name).decide("waive", waived=tuple(names), text=reason)


def amend(run_id: RunId, text: Text, name: Name = None) -> None:
    """Change an approved spec. The new version needs its own approval; merged tasks stay."""
    _Open(run_id, name).direct(verb="amend", text=text)


def steer(run_id: RunId, text: Text, name: Name = None) -> None:
    """Give the working agent a new instruction. It cannot change an approved spec."""
    _Open(run_id, name).direct(verb="steer", text=text)


def cancel(run_id: RunId, name: Name = None) -> None:
    """Stop a run for good. Its work is kept."""
    _Open(run_id, name).direct(verb="cancel")
