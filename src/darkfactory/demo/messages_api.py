"""A streaming Messages API on loopback, whose replies come from a function."""

import json
import socket
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

Json = dict[str, Any]
Answer = Callable[[Json], list[str | Json]]

BYTES_PER_TOKEN = 4


def serve_messages(answer: Answer) -> AbstractContextManager[str]:
    """Serve until the block ends, giving the base URL.

    `answer` gets each request's body. In what it returns, a string is a text block and
    `{"name", "input"}` is a tool call. A one-token probe is answered without asking it.
    """

    class Handler(MessagesHandler):
        def respond(self, body: bytes) -> None:
            try:
                request = json.loads(body)
                items: list[str | Json] = ["."] if request["max_tokens"] == 1 else answer(request)
                blocks = [content_block(item) for item in items]
                events = [opening(request, body), *content_events(blocks), *closing(blocks)]
            except Exception as error:
                self.send_json(400, error_body("invalid_request_error", describe_crash(error)))
            else:
                self.start_stream()
                self.send_events(events, last=True)

    return serving(Handler)


def describe_crash(error: BaseException) -> str:
    return f"The scripted model has no answer: {type(error).__name__}: {error}"


def error_body(kind: str, message: str, **more: object) -> Json:
    return {"type": "error", "error": {"type": kind, "message": message, **more}}


def content_block(item: str | Json) -> Json:
    if isinstance(item, str):
        return {"type": "text", "text": item}
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}"} | item


def opening(request: Json, body: bytes) -> Json:
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": len(body) // BYTES_PER_TOKEN, "output_tokens": 0},
    }
    return {"type": "message_start", "message": message}


def content_events(blocks: list[Json]) -> Iterator[Json]:
    for index, block in enumerate(blocks):
        blank, deltas = _taken_apart(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}


def _taken_apart(block: Json) -> tuple[Json, list[Json]]:
    """The fields that a block starts without, and the deltas that fill them in."""
    match block["type"]:
        case "text":
            return {"text": ""}, _in_halves("text_delta", "text", block["text"])
        case "tool_use":
            written = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
            return {"input": {}}, _in_halves("input_json_delta", "partial_json", written)
        case "thinking":
            thought = _in_halves("thinking_delta", "thinking", block["thinking"])
            signed = {"type": "signature_delta", "signature": block["signature"]}
            return {"thinking": "", "signature": ""}, [*thought, signed]
        case _:
            return {}, []


def _in_halves(kind: str, field: str, text: str) -> list[Json]:
    middle = len(text) // 2
    return [{"type": kind, field: half} for half in (text[:middle], text[middle:]) if half]


def closing(
    blocks: list[Json], stop_reason: str | None = None, stop_details: Json | None = None
) -> list[Json]:
    natural = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    delta = {"stop_reason": stop_reason or natural, "stop_details": stop_details}
    usage = {"output_tokens": len(json.dumps(blocks)) // BYTES_PER_TOKEN}
    return [{"type": "message_delta", "delta": delta, "usage": usage}, {"type": "message_stop"}]


class MessagesHandler(BaseHTTPRequestHandler):
    """The HTTP side of the API. A subclass says what to respond."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    stream_type = "text/event-stream"

    def respond(self, body: bytes) -> None:
        raise NotImplementedError

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client cancelled or died
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) == length:
            self.respond(body)

    def send_json(self, status: int, body: Json, headers: Mapping[str, str] | None = None) -> None:
        self.send_whole(
            status, json.dumps(body).encode(), {"content-type": "application/json", **(headers or {})}
        )

    def send_whole(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        self._send_head(status, {**headers, "content-length": str(len(body))})
        self.wfile.write(body)

    def start_stream(self) -> None:
        self._send_head(200, {"content-type": self.stream_type, "transfer-encoding": "chunked"})

    def send_events(self, events: Iterable[Json], *, last: bool = False) -> None:
        self.send_chunk(b"".join(map(self.frame, events)), last=last)

    def send_chunk(self, data: bytes, *, last: bool = False) -> None:
        chunk = b"%x\r\n%b\r\n" % (len(data), data) if data else b""
        self.wfile.write(chunk + (b"0\r\n\r\n" if last else b""))

    def frame(self, event: Json) -> bytes:
        return self.frame_data(event["type"], json.dumps(event).encode())

    def frame_data(self, name: str, data: bytes) -> bytes:
        return b"event: %b\ndata: %b\n\n" % (name.encode(), data)

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet: the terminal belongs to the run."""

    def _send_head(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


class _Server(ThreadingTCPServer):
    """Hangs up on closing, since a kept-alive connection would otherwise still be served."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler: type[MessagesHandler]) -> None:
        self._connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        super().server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def serving(handler: type[MessagesHandler]) -> Iterator[str]:
    with _Server(handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
