"""Short ways to make one model call in a test."""

from contextlib import closing

import pytest

from darkfactory.adapters.model.client import CallFailed, Model, Request, encode
from darkfactory.adapters.stop import Stop
from tests.support.model_server import ModelServer

MODEL = "claude-sonnet-5-6"
TOOL = {"name": "read_file", "description": "Read a file.", "input_schema": {"type": "object"}}
CALL = {"name": "read_file", "input": {"path": "a.py"}}

both_providers = pytest.mark.parametrize("bedrock", [False, True], ids=["anthropic", "bedrock"])


def user(content):
    return encode({"role": "user", "content": content})


def request(*messages, **changes):
    fields = {"model": MODEL, "effort": None, "max_tokens": 1000, "system": "Be brief.", "tools": [TOOL]}
    return Request(messages=messages or [user("Hello")], **fields | changes)


def turn_after(reply):
    """The reply as it is sent back, and the user message that follows it."""
    calls = [block["id"] for block in reply.content if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call, "content": "done"} for call in calls]
    return encode({"role": "assistant", "content": reply.content}), user(results or "Go on")


def complete(model, asked=None, **options):
    defaults = {"stop": Stop(), "on_text": lambda _: None, "stall_seconds": 30, "timeout_seconds": 60}
    return model.complete(asked or request(), **defaults | options)


def call(access, asked=None, **options):
    with closing(Model(access)) as model:
        return complete(model, asked, **options)


def failure_of(access, asked=None, **options):
    with pytest.raises(CallFailed) as raised:
        call(access, asked, **options)
    return raised.value


def failure_from(fault, bedrock=False, **options):
    with ModelServer(lambda _: fault, bedrock=bedrock) as server:
        failure = failure_of(server.access, **options)
    assert len(server.requests) == 1, "backing off is the control plane's job"
    assert server.completed == server.violations == []
    return failure
