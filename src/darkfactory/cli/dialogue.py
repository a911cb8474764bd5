"""An asking in the terminal."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import typer

from darkfactory.cli.terminal import complain, say, show_markdown
from darkfactory.core import briefing
from darkfactory.core.facts import NAMING, Asked, Choice, Decided
from darkfactory.core.markup import inline
from darkfactory.core.results import Question
from darkfactory.core.snapshot import Snapshot

if TYPE_CHECKING:
    from darkfactory.ledger.runs import Ledger

_PROMPTS: dict[Choice, str] = {
    "revise": "What should change",
    "amend": "How should the spec change",
    "correct": "What should it be instead",
    "reclassify": "Why is it existing behaviour",
    "waive": "Why",
}
_ARGUMENTS: dict[Choice, str] = {
    "revise": " TEXT",
    "amend": " TEXT",
    "correct": " ID TEXT",
    "reclassify": " ID --reason TEXT",
    "waive": " ID --reason TEXT",
}


def briefing_for(ledger: "Ledger", run: Snapshot) -> str:
    from darkfactory.ledger.spending import usual_cost  # slow to import, and help needs no ledger

    assert run.asking
    spending = briefing.spending(run, ledger.cost(run.id), usual_cost(ledger.database))
    return f"You decide {briefing.deciding(run.asking)}\nCost: {spending}."


def present(asking: Asked) -> None:
    show_markdown(f"\n## {inline(asking.title)}\n\n{asking.text}\n")


def present_question(number: int, question: Question) -> None:
    say(f"\n{number}. {question.text} {question.context}".rstrip())
    for index, option in enumerate(question.options, 1):
        say(f"   [{index}] {option}{' (recommended)' * (option == question.recommended)}")


def present_questions(questions: Sequence[Question]) -> None:
    for number, question in enumerate(questions, 1):
        present_question(number, question)


def commands_for(run_id: str, asking: Asked) -> str:
    return "\n".join(
        f"  darkfactory {choice} {run_id}{_ARGUMENTS.get(choice, '')}" for choice in asking.choices
    )


def ask_questions(questions: Sequence[Question]) -> tuple[str, ...]:
    answers = []
    for number, question in enumerate(questions, 1):
        present_question(number, question)
        typed = typer.prompt(
            "A number, your own answer, or Enter for the recommended", "", show_default=False
        )
        answers.append(question.read_answer(typed) or question.recommended)
    return tuple(answers)


def converse(asking: Asked, name: str) -> Decided:
    present(asking)
    decided = partial(Decided, asking=asking.id, by=name, via="cli")
    if asking.questions:
        return decided(choice="answer", answers=ask_questions(asking.questions))
    choice = _ask_choice(asking.choices)
    waived = typer.prompt(f"Which ({', '.join(asking.waivable)})") if choice in NAMING else ""
    text = typer.prompt(_PROMPTS[choice]) if choice in _PROMPTS else ""
    if choice == "retry":
        text = typer.prompt("Any guidance", "", show_default=False)
    return decided(choice=choice, text=text, waived=tuple(waived.replace(",", " ").split()))


def _ask_choice(choices: Sequence[Choice]) -> Choice:
    """No default and no abbreviation: a stray key must not approve anything, or end a run."""
    while True:
        typed = typer.prompt(f"Your decision ({', '.join(choices)})").strip().lower()
        for choice in choices:
            if choice == typed:
                return choice
        complain("Type one of those words in full.")
