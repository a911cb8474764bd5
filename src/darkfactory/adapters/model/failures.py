"""Why a model call failed, in the terms that the control plane acts on."""

import math
import re
from contextlib import suppress

import anthropic
import httpx2

from darkfactory.adapters.masking import Masker
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.model.request import well_formed
from darkfactory.core.errors import Cause, Failure
from darkfactory.core.markup import one_line
from darkfactory.core.pricing import Usage

NOT_BILLED = Usage()
_LONGEST_DETAIL = 600

# An error inside a stream arrives under status 200, so its type stands in. Any other type is a 500.
_STREAM_STATUS = {
    "invalid_request_error": 400,
    "validationException": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "throttlingException": 429,
    "overloaded_error": 529,
}
_TRANSIENT_STATUSES = {408, 409, 424, 429, 499}

# These cases share their status with others and differ only in their wording.
_NO_QUOTA = re.compile(
    r"credit balance|usage limits|spend[ _]limit|billing_(required|unavailable)"
    r"|service ?quota|tokens per day",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"(prompt|input) is too long|exceeds? context limit", re.IGNORECASE)
_MODEL_UNUSABLE = re.compile(
    r"model identifier is invalid|on-demand throughput|data retention", re.IGNORECASE
)
_ABOUT_A_MESSAGE = re.compile(r"messages\.\d")


class CallFailed(Failure):
    """`usage` is empty when surely nothing was billed, and None when that is unknown."""

    def __init__(self, cause: Cause, message: str, *, usage: Usage | None, retry_after: float = 0) -> None:
        super().__init__(cause, message, retry_after=retry_after)
        self.usage = usage


class ContextTooLong(CallFailed):
    """The conversation no longer fits the model."""


class RequestRejected(CallFailed):
    """The API found fault with the request itself, so sending it again unchanged is useless."""


def quoted(detail: object, access: ModelAccess) -> str:
    """Someone else's words, fit for our message. A gateway may echo the key, or send a whole page."""
    return one_line(Masker(access.secrets()).mask(well_formed(str(detail))))[:_LONGEST_DETAIL]


def from_connection(error: anthropic.APIConnectionError, access: ModelAccess) -> CallFailed:
    cause = error.__cause__
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        message = f"The model API cannot be reached. {quoted(error, access)}"
        return CallFailed("transient", message, usage=NOT_BILLED)
    what = "stalled" if isinstance(error, anthropic.APITimeoutError) else "was cut off"
    return CallFailed("transient", f"The model call {what}. {quoted(error, access)}", usage=None)


def from_status(error: anthropic.APIStatusError, access: ModelAccess, model: str) -> CallFailed:
    mid_stream = error.response.is_success
    status = _STREAM_STATUS.get(str(error.type), 500) if mid_stream else error.status_code
    usage = None if mid_stream else NOT_BILLED
    aws_message = error.body.get("message") if isinstance(error.body, dict) else None
    detail = quoted(error.api_message or aws_message or error.message, access)
    said = f"The API said ({status}): {detail}"
    clues = f"{error.error_code} {error.response.headers.get('x-amzn-errortype')} {detail}"
    rejected = RequestRejected("configuration", f"The model request was rejected. {said}", usage=usage)

    # A complaint about one message may quote it, and what it quotes must not decide the cause.
    if status == 400 and _ABOUT_A_MESSAGE.match(detail):
        return rejected
    if status == 402 or (status in (400, 403, 429) and _NO_QUOTA.search(clues)):
        fix = "Add credit or raise the account's spend limit"
        return CallFailed("quota", f"The model quota is used up. {fix}. {said}", usage=usage)
    if status == 413 or (status == 400 and _TOO_LONG.search(detail)):
        return ContextTooLong("configuration", f"The prompt is too long for {model}. {said}", usage=usage)
    if status >= 500 or status in _TRANSIENT_STATUSES:
        wait = _retry_after(error.response.headers)
        return CallFailed(
            "transient", f"The model is unavailable for now. {said}", usage=usage, retry_after=wait
        )
    if status in (400, 422) and not _MODEL_UNUSABLE.search(detail):
        return rejected
    return CallFailed("configuration", f"{_fix(status, access, model)} {said}", usage=usage)


def _fix(status: int, access: ModelAccess, model: str) -> str:
    if status in (401, 403) and access.provider == "bedrock":
        return (
            "AWS refused the call. Check that the credentials are current and "
            f"allow bedrock:InvokeModelWithResponseStream on {model}."
        )
    if status == 401:
        return "The model API key was refused. Set ANTHROPIC_API_KEY to a valid key."
    if status == 403:
        return f"The model API key may not use {model}. Grant it access, or set ANTHROPIC_API_KEY to another."
    if status in (400, 404):
        where = "aws_region" if access.provider == "bedrock" else "ANTHROPIC_BASE_URL, if it is set"
        return f"The model {model} is not available. Choose one that the account can use, and check {where}."
    return "The address does not answer as a model API. Check ANTHROPIC_BASE_URL (or base_url)."


def _retry_after(headers: httpx2.Headers) -> float:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 < (seconds := float(headers[name]) / per_second) < math.inf:
                return seconds
    return 0
