import pytest

from darkfactory.core.errors import InputError
from darkfactory.core.replies import Reply, read_answers, read_reply
from darkfactory.core.results import Question

QUESTIONS = [
    Question(text="Who?", options=("Members", "Anyone"), recommended="Members"),
    Question(text="How many?", options=("5", "1"), recommended="5"),
]


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ("@bot approve", Reply("approve", "")),
        ("Looks good.\r\n\r\n@Bot: Approve.", Reply("approve", "")),
        ("@bot revise: drop FR-2\nand FR-3", Reply("revise", "drop FR-2\nand FR-3")),
        ("@bot reject: not this quarter", Reply("reject", "not this quarter")),
        ("@bot waive code-1: agreed", Reply("waive", "code-1: agreed")),
        ("@bot answer\n1: 2", Reply("answer", "1: 2")),
        ("@bot please rename this", Reply("", "please rename this")),
        ("This name misleads, @bot can you change it?", Reply("", "This name misleads, can you change it?")),
        ("@bot reject empty titles too", Reply("", "reject empty titles too")),
        ("@bot retry the request on a timeout", Reply("", "retry the request on a timeout")),
        ("@bot approve once the tests pass", Reply("", "approve once the tests pass")),
        ("@bot approve: if Lee agrees", Reply("", "approve: if Lee agrees")),
        ("Do not write @bot approve", Reply("", "Do not write approve")),
    ],
)
def test_a_command_is_told_from_a_wish(body, reply):
    assert read_reply(body, "bot") == reply


@pytest.mark.parametrize(
    "body",
    [
        "approve",
        "> @bot approve",
        "```\n@bot approve\n```",
        "`@bot approve`",
        "@bot2 approve",
        "@bot.x hi",
        "me@bot",
    ],
)
def test_what_does_not_address_the_bot(body):
    assert read_reply(body, "bot") is None


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("recommended", ("Members", "5")),
        ("1: 2\n2: as many\nas they like", ("Anyone", "as many\nas they like")),
        ("1. anyone with a link\n2) 1", ("anyone with a link", "1")),
        ("1:2\n2:5", ("Anyone", "5")),
        ("recommended\n1: 2", ("Anyone", "5")),
    ],
)
def test_answers(text, answers):
    assert read_answers(QUESTIONS, text) == answers


@pytest.mark.parametrize("text", ["", "1: 2", "1: 2\n2: 1\n3: 1", "Anyone", "1: 1\n1: 2\n2: 1"])
def test_no_question_is_answered_by_omission(text):
    with pytest.raises(InputError, match="questions 1 to 2"):
        read_answers(QUESTIONS, text)
