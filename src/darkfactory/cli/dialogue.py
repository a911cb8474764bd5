"""An asking in the terminal."""

from collections.abc import Sequence

import typer

from darkfactory.cli.terminal import say, show_markdown
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Asked, Choice, Decided
from darkfactory.core.markup import inline
from darkfactory.core.results import Question

_PROMPTS: dict[Choice, str] = {
    "revise": "What should change",
    "amend": "How should the spec change",
    "waive": "Why",
}
_ARGUMENTS: dict[Choice, str] = {"revise": " TEXT", "amend": " TEXT", "waive": " ID --reason TEXT"}


def present(asking: Asked) -> None:
    show_markdown(f"\n## {inline(asking.title)}\n\n{asking.text}\n")


def present_question(number: int, question: Question) -> None:
    say(f"\n{number}. {question.text} {question.context}".rstrip())
    for index, option in enumerate(question.options, 1):
        say(f"   [{index}] {option}{' (recommended)' * (option == question.recommended)}")


def commands_for(run_id: str, asking: Asked) -> str:
    return "\n".join(
        f"  darkfactory {choice} {run_id}{_ARGUMENTS.get(choice, '')}" for choice in asking.choices
    )


def read_answer(question: Question, typed: str) -> str:
    """An option's own text wins over its number: the options may be numbers themselves."""
    typed = typed.strip()
    numbered = {str(index): option for index, option in enumerate(question.options, 1)}
    return typed if typed in question.options else numbered.get(typed, typed)


def ask_questions(questions: Sequence[Question]) -> tuple[str, ...]:
    answers = []
    for number, question in enumerate(questions, 1):
        present_question(number, question)
        typed = typer.prompt(
            "A number, your own answer, or Enter for the recommended", "", show_default=False
        )
        answers.append(read_answer(question, typed) or question.recommended)
    return tuple(answers)


def converse(asking: Asked, name: str) -> Decided:
    present(asking)
    if asking.questions:
        return Decided(
            asking=asking.id, choice="answer", by=name, via="cli", answers=ask_questions(asking.questions)
        )
    typed = typer.prompt(f"Your decision ({', '.join(asking.choices)})").strip().lower()
    choice = next((choice for choice in asking.choices if choice == typed), None)
    if choice is None:
        raise InputError(f"Type one of: {', '.join(asking.choices)}.")
    waived = (
        typer.prompt(f"Which ({', '.join(asking.waivable)})").replace(",", " ") if choice == "waive" else ""
    )
    text = typer.prompt(_PROMPTS[choice]) if choice in _PROMPTS else ""
    if choice == "retry":
        text = typer.prompt("Any guidance", "", show_default=False)
    return Decided(
        asking=asking.id, choice=choice, by=name, via="cli", text=text, waived=tuple(waived.split())
    )
