"""The loopback servers, seen through the SDK's own high-level client."""

from contextlib import closing

import anthropic
import pytest

from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.model.client import CallFailed, Model, RequestRejected
from darkfactory.demo.messages_api import serve_messages
from tests.support.model_calls import (
    CALL,
    MODEL,
    TOOL,
    both_providers,
    call,
    complete,
    failure_of,
    request,
    turn_after,
    user,
)
from tests.support.model_server import API_KEY, OVERLOADED, ModelServer

HELLO = {"role": "user", "content": "Hello"}
MARKED = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}
STRAY_RESULT = {"type": "tool_result", "tool_use_id": "unknown", "content": "done"}


def through_sdk(url, key=API_KEY, **changes):
    fields = {"model": MODEL, "max_tokens": 100, "messages": [HELLO]} | changes
    with (
        anthropic.Anthropic(api_key=key, base_url=url, max_retries=0) as client,
        client.messages.stream(**fields) as stream,
    ):
        return stream.get_final_message()


def test_the_demo_server_speaks_the_api():
    with serve_messages(lambda body: [body["messages"][0]["content"], CALL]) as url:
        message = through_sdk(url)
    text, tool = message.content
    assert (text.text, tool.name, tool.input) == ("Hello", CALL["name"], CALL["input"])
    assert message.stop_reason == "tool_use"
    assert message.usage.input_tokens > 0 and message.usage.output_tokens > 0


def test_the_demo_server_names_a_crash_in_its_script_and_answers_probes_itself():
    with serve_messages(lambda body: body["absent"]) as url:
        access = ModelAccess(api_key=API_KEY, base_url=url)
        with closing(Model(access)) as model:
            model.probe(MODEL)
        assert "KeyError: 'absent'" in str(failure_of(access))


def test_a_closed_server_also_ends_kept_alive_connections():
    with ModelServer(lambda _: ["Hi"]) as server:
        model = Model(server.access)
        complete(model)
    with closing(model), pytest.raises(CallFailed):
        complete(model)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"key": "another-key"}, "invalid API key"),
        ({"messages": [HELLO, HELLO]}, "must alternate"),
        ({"messages": [HELLO, {"role": "assistant", "content": "Well"}]}, "end with a user message"),
        ({"messages": [{"role": "user", "content": []}]}, "non-empty content"),
        ({"messages": [{"role": "user", "content": " "}]}, "non-whitespace"),
        ({"messages": [{"role": "user", "content": [STRAY_RESULT]}]}, "unexpected `tool_use_id`"),
        ({"messages": [{"role": "user", "content": [MARKED] * 5}]}, "maximum of 4"),
        ({"tools": [TOOL], "tool_choice": {"type": "any"}}, "forced tool use"),
        ({"extra_body": {"temperature": 0}}, "temperature"),
    ],
)
def test_the_strict_server_refuses_what_the_api_refuses(changes, words):
    with ModelServer(lambda _: ["Hi"]) as server, pytest.raises(anthropic.APIStatusError, match=words):
        through_sdk(server.url, **changes)
    assert len(server.violations) == 1 and server.completed == []


@both_providers
def test_history_is_append_only_even_across_servers(bedrock):
    with ModelServer(lambda _: [CALL], bedrock=bedrock) as first:
        later = turn_after(call(first.access))

    with ModelServer(lambda _: ["Hi"], bedrock=bedrock) as second:
        call(second.access, request(user("Hello"), *later))
        for changed in (
            request(user("Edited"), *later),
            request(user("Hello"), *later, system="Edited"),
            request(user("Hello"), *later, tools=[TOOL | {"description": "Edited"}]),
        ):
            failure = failure_of(second.access, changed)
            assert isinstance(failure, RequestRejected)
            assert "messages.1." in str(failure) and "bound to a different conversation" in str(failure)
    assert (len(second.completed), len(second.violations)) == (1, 3)


def test_tool_results_must_come_first():
    with ModelServer(lambda _: [CALL]) as server:
        reply = call(server.access)
        late = user(
            [{"type": "text", "text": "First"}, STRAY_RESULT | {"tool_use_id": reply.content[1]["id"]}]
        )
        failure = failure_of(server.access, request(user("Hello"), turn_after(reply)[0], late))
    assert "without `tool_result`" in str(failure)


@pytest.mark.parametrize(
    ("error", "cause", "violations"), [(OVERLOADED, "transient", 0), (AssertionError(), "configuration", 1)]
)
def test_an_answer_may_raise(error, cause, violations):
    def answer(_):
        raise error

    with ModelServer(answer) as server:
        assert failure_of(server.access).cause == cause
    assert len(server.violations) == violations
