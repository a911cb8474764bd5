"""Every way in which a call fails gets the right cause, and says what is known about its cost."""

import socket
import traceback
from contextlib import closing

import pytest

from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.model.client import CallFailed, ContextTooLong, Model, RequestRejected
from darkfactory.core.pricing import Usage
from tests.support.model_calls import CALL, MODEL, both_providers, failure_from, failure_of
from tests.support.model_server import (
    API_KEY,
    NO_CREDIT,
    OVERLOADED,
    PROMPT_TOO_LONG,
    ApiError,
    Dropped,
    EndsEarly,
    Garbled,
    Html,
    MidStreamError,
    ModelServer,
    Stall,
)


def invalid(message):
    return ApiError(400, "invalid_request_error", message)


def capped(code):
    return ApiError(429, "rate_limit_error", "Limit reached", error_code=code)


ANTHROPIC_ERRORS = [
    (NO_CREDIT, "quota", "Add credit"),
    (invalid("You have reached your specified workspace API usage limits."), "quota", "spend limit"),
    (ApiError(402, "billing_error", "Card declined"), "quota", "Card declined"),
    (capped("enforced_spend_limit_reached"), "quota", "spend limit"),
    (capped("contract_spend_limit_reached"), "quota", "spend limit"),
    (capped("ramp_limit_exceeded"), "transient", "429"),
    (OVERLOADED, "transient", "Overloaded"),
    (ApiError(408, "timeout_error", "Slow"), "transient", "408"),
    (ApiError(409, "api_error", "Busy"), "transient", "409"),
    (ApiError(500, "api_error", "Oops"), "transient", "Oops"),
    (Html(502), "transient", "502"),
    (Html(), "transient", "web page"),
    (ApiError(401, "authentication_error", "Bad key"), "configuration", "Set ANTHROPIC_API_KEY"),
    (ApiError(403, "permission_error", "No"), "configuration", f"may not use {MODEL}"),
    (ApiError(404, "not_found_error", "model"), "configuration", f"{MODEL} is not available"),
    (invalid("This model requires 30-day data retention"), "configuration", "not available"),
    (ApiError(307, "moved", "Moved", {"location": "/other"}), "configuration", "ANTHROPIC_BASE_URL"),
]
BEDROCK_ERRORS = [
    (ApiError(429, "ThrottlingException", "Too many requests"), "transient", "Too many requests"),
    (ApiError(429, "ThrottlingException", "Too many tokens per day"), "quota", "per day"),
    (ApiError(400, "ServiceQuotaExceededException", "Exceeded"), "quota", "Exceeded"),
    (ApiError(424, "ModelErrorException", "Failed"), "transient", "424"),
    (ApiError(503, "ServiceUnavailableException", "Later"), "transient", "Later"),
    (Html(), "transient", "web page"),
    (ApiError(403, "AccessDeniedException", "No"), "configuration", "bedrock:InvokeModel"),
    (ApiError(404, "ResourceNotFoundException", "No"), "configuration", "aws_region"),
    (ApiError(400, "ValidationException", "The model identifier is invalid."), "configuration", "aws_region"),
]


@pytest.mark.parametrize(
    ("bedrock", "fault", "cause", "words"),
    [(False, *case) for case in ANTHROPIC_ERRORS] + [(True, *case) for case in BEDROCK_ERRORS],
)
def test_an_error_response_costs_nothing_and_names_its_cause(bedrock, fault, cause, words):
    failure = failure_from(fault, bedrock)
    assert (type(failure), failure.cause, failure.usage) == (CallFailed, cause, Usage())
    assert words in str(failure)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "17"}, 17),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "inf"}, 0),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(headers, seconds):
    failure = failure_from(ApiError(429, "rate_limit_error", "Slow down", headers))
    assert (failure.cause, failure.retry_after) == ("transient", seconds)


@both_providers
@pytest.mark.parametrize(
    "fault",
    [
        PROMPT_TOO_LONG,
        invalid("Input is too long for requested model."),
        ApiError(413, "request_too_large", "Big"),
    ],
)
def test_a_prompt_that_does_not_fit(bedrock, fault):
    failure = failure_from(fault, bedrock)
    assert (type(failure), failure.usage) == (ContextTooLong, Usage())


@both_providers
@pytest.mark.parametrize(
    "message",
    [
        "messages.12.content.0.tool_result: bad image",
        "messages.2.content.0: unexpected value 'credit balance is too low'",
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "max_tokens: too large",
    ],
)
def test_a_rejected_request_says_why(bedrock, message):
    failure = failure_from(invalid(message), bedrock)
    assert isinstance(failure, RequestRejected)
    assert message in str(failure) and (failure.cause, failure.usage) == ("configuration", Usage())


@both_providers
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Dropped(None), "cut off"),
        (Dropped(["Half", CALL]), "cut off"),
        (EndsEarly(["Half", CALL]), "ended early"),
        (MidStreamError(blocks=["Half"]), "Overloaded"),
        (MidStreamError("throttlingException", "Slow down"), "Slow down"),
        (MidStreamError("modelStreamErrorException", "Broke"), "Broke"),
        (Garbled(), "unreadable"),
        (Garbled(b'{"type": "content_block_delta"}'), "unreadable"),
    ],
)
def test_a_stream_that_breaks_is_transient_at_an_unknown_cost(bedrock, fault, words):
    failure = failure_from(fault, bedrock)
    assert (failure.cause, failure.usage) == ("transient", None)
    assert words in str(failure)


@both_providers
@pytest.mark.parametrize("blocks", [None, ["Half"]], ids=["before-headers", "mid-stream"])
def test_silence_ends_the_call(bedrock, blocks):
    failure = failure_from(Stall(blocks), bedrock, stall_seconds=0.5)
    assert (failure.cause, failure.usage) == ("transient", None)
    assert "stalled" in str(failure)


def test_an_error_inside_a_stream_is_judged_by_its_type():
    assert failure_from(MidStreamError("billing_error", "No funds")).cause == "quota"
    too_long = MidStreamError("validationException", "Input is too long")
    assert isinstance(failure_from(too_long, bedrock=True), ContextTooLong)


def test_a_refused_connection_costs_nothing():
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistened.getsockname()[1]}"
        failure = failure_of(ModelAccess(api_key=API_KEY, base_url=f"http://{address}"))
    assert (failure.cause, failure.usage) == ("transient", Usage())
    assert address in str(failure)


@both_providers
@pytest.mark.parametrize(
    "fault",
    [
        ApiError(401, "authentication_error", f"Unknown key {API_KEY} \ud800" + "x" * 10_000),
        invalid("y" * 590 + API_KEY),
        MidStreamError("api_error", f"Bearer {API_KEY}"),
    ],
)
def test_a_key_echoed_by_the_server_is_not_repeated(bedrock, fault):
    failure = failure_from(fault, bedrock)
    assert API_KEY[:8].encode() not in "".join(traceback.format_exception(failure)).encode()
    assert "[masked]" in str(failure) and len(str(failure)) < 1000


def test_a_probe_fails_until_credit_is_back():
    answers = iter([NO_CREDIT, ["."]])
    with ModelServer(lambda _: next(answers)) as server, closing(Model(server.access)) as model:
        with pytest.raises(CallFailed) as raised:
            model.probe(MODEL)
        model.probe(MODEL)
    assert raised.value.cause == "quota"
    assert len(server.completed) == 1
