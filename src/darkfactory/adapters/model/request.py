"""A request, and its body on the wire."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True)
class Request:
    model: str
    effort: str | None
    max_tokens: int
    system: str
    tools: Sequence[Json]
    messages: Sequence[bytes]
    """Each is one `{"role", "content"}` object from `encode`, so that a long history costs little to send."""


def well_formed(text: str) -> str:
    """Replace lone surrogates, which neither the API nor a database accepts."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def encode(value: object) -> bytes:
    """Compact JSON that the API accepts, whatever the strings hold."""
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def request_body(request: Request) -> bytes:
    fields: Json = {"model": request.model, "max_tokens": request.max_tokens, "stream": True}
    if request.effort:
        fields["output_config"] = {"effort": request.effort}
    if request.tools:
        fields["tools"] = _with_breakpoint(request.tools)
    if request.system.strip():
        fields["system"] = _with_breakpoint(request.system)

    messages = list(request.messages)
    # The cache is searched only 20 blocks back from a breakpoint, and a turn of many tool calls is
    # longer than that. So the message that ended the previous request is marked as well.
    for index in range(len(messages))[-1:-4:-2]:
        message = json.loads(messages[index])
        messages[index] = encode(message | {"content": _with_breakpoint(message["content"])})

    return b'%b,"messages":[%b]}' % (encode(fields).removesuffix(b"}"), b",".join(messages))


def _with_breakpoint(content: str | Sequence[Json]) -> list[Json]:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*blocks[:-1], *(last | _BREAKPOINT for last in blocks[-1:])]
