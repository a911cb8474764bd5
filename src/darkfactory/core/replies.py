"""Reading a comment that is addressed to the bot, and telling people how to write one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from darkfactory.core.errors import InputError
from darkfactory.core.facts import NAMING, Asked, Choice
from darkfactory.core.results import Question

_FORMS: dict[Choice, str] = {
    "answer": "answer recommended",
    "approve": "approve",
    "revise": "revise: what should change",
    "retry": "retry: any guidance",
    "correct": "correct ID: what the scenario should be",
    "reclassify": "reclassify ID: why it is existing behaviour",
    "waive": "waive ID: the reason",
    "amend": "amend: how the spec should change",
    "reject": "reject",
}
_VERBS = (*get_args(Choice), "steer", "cancel")
_QUOTED = re.compile(r"^(`{3,}|~{3,}|>>>).*?(?:^\1|\Z)|^ *>[^\n]*|`[^`\n]+`", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Reply:
    verb: str
    """Empty for a comment that is not a command."""
    text: str


def read_reply(body: str, bot: str) -> Reply | None:
    """None unless it names the bot, outside any quotation. A command also has to start its line."""
    body = body.replace("\r", "")
    unquoted = _QUOTED.sub(lambda block: " " * len(block[0]), body)
    addressed = re.search(rf"(?<!\w)@{re.escape(bot)}(?![\w-]|\.\w)[,:]?", unquoted, re.IGNORECASE)
    if addressed is None:
        return None
    before, rest = body[: addressed.start()], body[addressed.end() :].strip()
    word = re.match(r"(\w*)[.!]?\s*(:?)\s*", rest)
    assert word
    verb, colon, text = word[1].lower(), word[2], rest[word.end() :]
    # "reject empty titles too" asks for a change, and "approve: if Lee agrees" approves nothing.
    named = verb in NAMING and re.match(r"[\w-]+(?:, *[\w-]+)* *:", text) is not None
    well_formed = not text or verb in ("answer", "waive") or named or (colon and verb != "approve")
    if verb in _VERBS and well_formed and not before.rpartition("\n")[2].strip():
        return Reply(verb, text)
    return Reply("", f"{before}{rest}".strip())


def read_answers(questions: Sequence[Question], text: str) -> tuple[str, ...]:
    """From lines such as `1: 2` or `2: my own words`, with `recommended` standing for all the others."""
    first, *numbered = re.split(r"^[ \t]*(\d+)(?::\s*|[.)]\s+)", text, flags=re.MULTILINE)
    given = dict(zip(numbered[::2], map(str.strip, numbered[1::2]), strict=True))
    rest_recommended = first.strip().lower() == "recommended"
    if first.strip() and not rest_recommended and not given and len(questions) == 1:
        given = {"1": first.strip()}
    numbers = [str(number) for number in range(1, len(questions) + 1)]
    if (
        2 * len(given) < len(numbered)
        or given.keys() - set(numbers)
        or (len(given) < len(numbers) and not rest_recommended)
    ):
        raise InputError(f"Answer questions 1 to {len(questions)}, each on a line such as `1: 2`.")
    return tuple(
        question.read_answer(given[number]) if number in given else question.recommended
        for number, question in zip(numbers, questions, strict=True)
    )


def how_to_reply(asking: Asked, bot: str) -> str:
    forms = [f"@{bot} {_FORMS[choice]}" for choice in asking.choices]
    if asking.questions:
        lines = [
            f"{number}: an option's number, or your own words"
            for number in range(1, len(asking.questions) + 1)
        ]
        forms.insert(1, "\n".join([f"@{bot} answer", *lines]))
    blocks = "\n".join(f"```\n{form}\n```" for form in forms)
    return f"To reply, a member with at least Developer access comments with one of:\n\n{blocks}"
