"""A strict Messages API on loopback, in Anthropic's or Bedrock's form, with every known fault on demand."""

import base64
import json
import select
import struct
import threading
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from urllib.parse import unquote

from darkfactory.adapters.model.access import ModelAccess
from darkfactory.demo.messages_api import (
    MessagesHandler,
    closing,
    content_block,
    content_events,
    describe_crash,
    error_body,
    opening,
    serving,
)
from tests.support.model_rules import broken_rules, signatures

API_KEY = "dummy-model-key"
AWS_KEY_ID = "dummy-aws-key-id"


class Fault(Exception):
    """An answer may return one of these or raise it."""


@dataclass
class ApiError(Fault):
    """An error status. If the answer blocked for so long that the stream began, an error event."""

    status: int
    kind: str
    message: str
    headers: Mapping[str, str] = field(default_factory=dict)
    error_code: str | None = None


@dataclass
class Html(Fault):
    """A proxy's page in place of the API."""

    status: int = 200


@dataclass
class Ending(Fault):
    """A whole reply with a chosen stop reason. A tool input given as a string is sent as it is."""

    blocks: Sequence = ()
    stop_reason: str | None = None
    stop_details: dict | None = None
    usage: Mapping[str, int | None] = field(default_factory=dict)


@dataclass
class Dropped(Fault):
    """The connection breaks after `blocks`; with None, before the headers."""

    blocks: Sequence | None = ()


@dataclass
class Stall(Fault):
    """Silence, without pings, after `blocks`; with None, before the headers."""

    blocks: Sequence | None = ()


@dataclass
class EndsEarly(Fault):
    """The stream ends cleanly inside the last of `blocks`, with no stop reason."""

    blocks: Sequence = ()


@dataclass
class MidStreamError(Fault):
    kind: str = "overloaded_error"
    message: str = "Overloaded"
    blocks: Sequence = ()


@dataclass
class Garbled(Fault):
    """An event whose data is these bytes."""

    data: bytes = b"\xff\xfe{"
    blocks: Sequence = ()


OVERLOADED = ApiError(529, "overloaded_error", "Overloaded")
RATE_LIMITED = ApiError(429, "rate_limit_error", "Too many requests", {"retry-after": "1"})
NO_CREDIT = ApiError(400, "invalid_request_error", "Your credit balance is too low to access the API.")
PROMPT_TOO_LONG = ApiError(
    400, "invalid_request_error", "prompt is too long: 1200000 tokens > 1000000 maximum"
)


class ModelServer:
    """`answer` gets each lawful request, probes included, and returns blocks or a `Fault`.

    While it blocks, a ping goes out every `ping_seconds`. A crash in it is listed as a violation.
    """

    def __init__(self, answer, *, bedrock=False, ping_seconds=1.0):
        self.answer = answer
        self.bedrock = bedrock
        self.ping_seconds = ping_seconds
        self.requests = []
        self.headers = []
        self.completed = []
        self.violations = []
        self.hung_up = threading.Event()
        """Set once a client has left before its reply was complete."""
        self._stack = ExitStack()

    def __enter__(self):
        base = _BedrockHandler if self.bedrock else _Handler
        self.url = self._stack.enter_context(serving(type("Handler", (base,), {"owner": self})))
        aws = {"aws_region": "us-east-1", "aws_access_key_id": AWS_KEY_ID, "aws_secret_access_key": API_KEY}
        credentials = {"provider": "bedrock", **aws} if self.bedrock else {"api_key": API_KEY}
        self.access = ModelAccess(base_url=self.url, **credentials)
        return self

    def __exit__(self, *_):
        self._stack.close()


class _Handler(MessagesHandler):
    owner: ModelServer

    def respond(self, body):
        self.body, self.streaming = body, False
        try:
            self.play(self.refusal() or self.await_answer())
        except ConnectionError:
            self.owner.hung_up.set()
            raise

    def refusal(self):
        try:
            self.asked = self.parse()
            self.owner.requests.append(self.asked)
            self.owner.headers.append(self.headers)
            # Python reads lone surrogates and NaN, which the API does not.
            json.dumps(self.asked, ensure_ascii=False, allow_nan=False).encode()
            broken = next(broken_rules(self.asked, bedrock=self.owner.bedrock), None)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            broken = f"The request is malformed: {type(error).__name__}: {error}"
        if refusal := self.refuse_caller() or (broken and ApiError(400, "invalid_request_error", broken)):
            self.owner.violations.append(refusal.message)
        return refusal

    def parse(self):
        return json.loads(self.body.decode())

    def refuse_caller(self):
        if self.path != "/v1/messages":
            return ApiError(404, "not_found_error", f"Not found: {self.path}")
        if self.headers["x-api-key"] != API_KEY and self.headers["authorization"] != f"Bearer {API_KEY}":
            return ApiError(401, "authentication_error", "invalid API key")
        return None

    def await_answer(self):
        outcome = Future()
        threading.Thread(target=lambda: outcome.set_result(self.ask()), daemon=True).start()
        while not wait([outcome], self.owner.ping_seconds).done:
            self.require_client()
            self.stream([{"type": "ping"}])
        return outcome.result()

    def ask(self):
        try:
            answer = self.owner.answer(self.asked)
            return answer if isinstance(answer, Fault) else Ending(list(answer))
        except Fault as fault:
            return fault
        except BaseException as error:  # pytest's own failures are not Exceptions
            self.owner.violations.append(describe_crash(error))
            return ApiError(400, "invalid_request_error", describe_crash(error))

    def play(self, outcome):
        match outcome:
            case ApiError() if not self.streaming:
                return self.send_api_error(outcome)
            case ApiError():
                return self.play(MidStreamError(outcome.kind, outcome.message))
            case Html():
                page = b"<html><body><h1>Sign in to continue</h1></body></html>"
                return self.send_whole(outcome.status, page, {"content-type": "text/html"})

        thinking = {"type": "thinking", "thinking": "", "signature": signatures(self.asked)[-1]}
        blocks = [thinking, *map(content_block, outcome.blocks or ())]
        events = list(content_events(blocks))
        if outcome.blocks is not None:
            self.stream(events[:-2] if isinstance(outcome, EndsEarly) else events)
        match outcome:
            case Ending():
                self.finish_reply(blocks, outcome)
            case EndsEarly():
                self.send_chunk(b"", last=True)
            case MidStreamError():
                self.send_events([error_body(outcome.kind, outcome.message)], last=True)
            case Garbled():
                self.send_chunk(self.frame_data("content_block_delta", outcome.data), last=True)
            case Dropped():
                self.close_connection = True
            case Stall():
                self.require_client(patience=None)
        return None

    def finish_reply(self, blocks, ending):
        delta, stop = closing(blocks, ending.stop_reason, ending.stop_details)
        delta["usage"] |= ending.usage
        self.require_client()
        # Listed before the last bytes leave, so a client that has its reply always finds it here.
        self.owner.completed.append(self.asked)
        try:
            self.send_events([delta, stop], last=True)
        except ConnectionError:
            self.owner.completed.remove(self.asked)
            raise

    def stream(self, events):
        if not self.streaming:
            self.streaming = True
            self.start_stream()
            events = [opening(self.asked, self.body), *events]
        self.send_events(events)

    def require_client(self, patience=0):
        """A waiting client sends nothing, so its socket is readable only once it has gone."""
        if select.select([self.connection], [], [], patience)[0]:
            raise ConnectionResetError

    def send_api_error(self, error):
        details = {"details": {"error_code": error.error_code}} if error.error_code else {}
        self.send_json(error.status, error_body(error.kind, error.message, **details), error.headers)


class _BedrockHandler(_Handler):
    stream_type = "application/vnd.amazon.eventstream"

    def parse(self):
        return super().parse() | {"model": unquote(self.path.split("/")[2])}

    def refuse_caller(self):
        if not self.path.endswith("/invoke-with-response-stream"):
            return ApiError(404, "UnknownOperationException", f"Not found: {self.path}")
        if not self.headers.get("authorization", "").startswith(f"AWS4-HMAC-SHA256 Credential={AWS_KEY_ID}/"):
            return ApiError(403, "UnrecognizedClientException", "The security token is invalid.")
        return None

    def send_api_error(self, error):
        self.send_json(
            error.status, {"message": error.message}, {"x-amzn-errortype": error.kind, **error.headers}
        )

    def frame(self, event):
        if event["type"] != "error":
            return super().frame(event)
        kind, message = event["error"]["type"], event["error"]["message"]
        if kind.endswith("Exception"):
            return _aws_frame({":message-type": "exception", ":exception-type": kind}, {"message": message})
        return _aws_frame({":message-type": "error", ":error-code": kind, ":error-message": message}, {})

    def frame_data(self, name, data):
        headers = {":message-type": "event", ":event-type": "chunk"}
        return _aws_frame(headers, {"bytes": base64.b64encode(data).decode()})


def _aws_frame(headers, payload):
    string_type = 7
    head = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), string_type, len(value)) + value.encode()
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    prelude = _with_checksum(struct.pack(">II", 16 + len(head) + len(body), len(head)))
    return _with_checksum(prelude + head + body)


def _with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))
