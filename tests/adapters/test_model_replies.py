"""What is sent to the model, and what comes back when a call succeeds."""

from contextlib import closing

import pytest

from darkfactory.adapters.model.client import Model
from darkfactory.core.pricing import Usage
from tests.support.model_calls import CALL, MODEL, both_providers, call, complete, request, turn_after, user
from tests.support.model_server import Ending, ModelServer

pytestmark = both_providers


def reply_to(answer, bedrock, **options):
    """The reply, which the API has also accepted as part of the next request."""
    with ModelServer(lambda _: answer, bedrock=bedrock) as server, closing(Model(server.access)) as model:
        reply = complete(model, **options)
        complete(model, request(user("Hello"), *turn_after(reply)))
    return reply


def sent(asked, bedrock):
    with ModelServer(lambda _: ["Fine."], bedrock=bedrock) as server:
        call(server.access, asked)
    return server.requests[0]


def test_text_streams_and_blocks_are_put_together(bedrock):
    pieces = []
    reply = reply_to(["Läs 文件 🙂", CALL], bedrock, on_text=pieces.append)

    thinking, text, tool = reply.content
    assert thinking["type"] == "thinking" and thinking["thinking"] == "" and thinking["signature"]
    assert text == {"type": "text", "text": "Läs 文件 🙂"}
    assert tool == {"type": "tool_use", "id": tool["id"], **CALL}
    assert pieces == ["Läs ", "文件 🙂"]
    assert (reply.stop_reason, reply.broken, reply.refusal) == ("tool_use", frozenset(), None)


@pytest.mark.parametrize(
    "reason",
    [
        *("end_turn", "max_tokens", "stop_sequence", "tool_use", "pause_turn"),
        *("model_context_window_exceeded", "schema_enforcement_failed", "compaction", "server_timeout"),
    ],
)
def test_every_stop_reason_is_reported_with_its_usage(bedrock, reason):
    reply = reply_to(Ending(["So far."], reason), bedrock)
    assert (reply.stop_reason, reply.refusal) == (reason, None)
    assert reply.usage.input > 0 and reply.usage.output > 0


@pytest.mark.parametrize(
    ("details", "refusal"),
    [
        ({"category": "cyber", "explanation": "Not this."}, "cyber: Not this."),
        ({"category": "cyber", "explanation": None}, "cyber"),
        (None, "no reason given"),
    ],
)
def test_a_refusal_says_why(bedrock, details, refusal):
    reply = reply_to(Ending([], "refusal", details), bedrock)
    assert (reply.stop_reason, reply.refusal) == ("refusal", refusal)


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ('{"path": "a.p', "max_tokens"),
        ("", "max_tokens"),
        ("[1]", "tool_use"),
        ('{"n": NaN}', "tool_use"),
        pytest.param("[" * 50_000, "tool_use", id="deep"),
    ],
)
def test_a_tool_input_that_is_no_whole_object_is_marked_broken(bedrock, written, reason):
    reply = reply_to(Ending([CALL, {"name": "read_file", "input": written}], reason), bedrock)
    _, whole, broken = reply.content
    assert (whole["input"], broken["input"]) == (CALL["input"], {})
    assert reply.broken == {broken["id"]}


def test_a_call_without_arguments_is_not_broken(bedrock):
    reply = reply_to([{"name": "read_file", "input": ""}], bedrock)
    assert (reply.content[1]["input"], reply.broken) == ({}, frozenset())


def test_only_blocks_that_the_api_would_refuse_are_left_out(bedrock):
    unsigned = {"type": "thinking", "thinking": "Hm", "signature": ""}
    redacted = {"type": "redacted_thinking", "id": "r", "data": "opaque"}
    reply = reply_to(Ending(["", "\n\n", redacted, unsigned], "max_tokens"), bedrock)
    assert reply.content[1:] == [redacted]


def test_the_latest_counts_stand_and_null_changes_nothing(bedrock):
    counts = {"input_tokens": 5, "cache_creation_input_tokens": 7, "cache_read_input_tokens": 11}
    reply = reply_to(Ending(["Hi"], usage=counts | {"output_tokens": 13}), bedrock)
    assert reply.usage == Usage(input=5, cache_write=7, cache_read=11, output=13)

    usage = reply_to(Ending(["Hi"], usage=dict.fromkeys(counts)), bedrock).usage
    assert usage.all_input == usage.input > 0


def test_lone_surrogates_in_a_reply_are_replaced(bedrock):
    pieces = []
    answer = ["bad \ud800", {"name": "read_file", "input": {"path": "\udc80🙂"}}]
    _, text, tool = reply_to(answer, bedrock, on_text=pieces.append).content
    assert text["text"] == "".join(pieces) == "bad \ufffd"
    assert tool["input"] == {"path": "\ufffd🙂"}


def test_ill_formed_text_is_sent_the_same_way_on_every_turn(bedrock):
    history = [user("a\udcffb 🙂 \\ud800")]
    with ModelServer(lambda _: [CALL], bedrock=bedrock) as server, closing(Model(server.access)) as model:
        for _ in range(3):
            history += turn_after(complete(model, request(*history, system="odd \ud800")))
    assert server.requests[-1]["messages"][0]["content"] == "a\ufffdb 🙂 \\ud800"
    assert server.requests[-1]["system"][0]["text"] == "odd \ufffd"


def test_cache_breakpoints_follow_a_growing_conversation(bedrock):
    history = [user("Hello")]
    with (
        ModelServer(lambda _: [CALL] * 15, bedrock=bedrock) as server,
        closing(Model(server.access)) as model,
    ):
        for _ in range(4):
            history += turn_after(complete(model, request(*history)))

    last = server.requests[-1]
    assert "cache_control" in last["tools"][-1] and "cache_control" in last["system"][-1]
    marked = [n for n, message in enumerate(last["messages"]) if "cache_control" in message["content"][-1]]
    assert marked == [4, 6]
    assert len(server.completed) == 4


def test_model_and_effort_are_sent(bedrock):
    body = sent(request(effort="high", max_tokens=64_000), bedrock)
    assert body["model"] == (f"global.anthropic.{MODEL}" if bedrock else MODEL)
    assert (body["output_config"], body["max_tokens"]) == ({"effort": "high"}, 64_000)


def test_empty_parts_are_not_sent(bedrock):
    assert not sent(request(system="", tools=[]), bedrock).keys() & {"system", "tools", "output_config"}


def test_a_probe_asks_for_one_token(bedrock):
    with (
        ModelServer(lambda _: Ending([], "max_tokens"), bedrock=bedrock) as server,
        closing(Model(server.access)) as model,
    ):
        model.probe(MODEL)
    assert [body["max_tokens"] for body in server.completed] == [1]
