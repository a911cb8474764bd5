"""The rules by which the Messages API refuses a request, with its wording where that is known."""

import hashlib
import json

MOST_BREAKPOINTS = 4
EFFORTS = (None, "low", "medium", "high", "xhigh", "max")
FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "output_config"}
FIELDS |= {"cache_control", "stop_sequences", "stream", "metadata"}


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def unmarked(content):
    """The blocks of a message, a system prompt or a tool list, without cache markers."""
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks_of(content)]


def signatures(request):
    """Item N binds a thinking block in message N to all before it. The last is for the reply."""
    seen = hashlib.sha256(_canonical([unmarked(request.get(part, [])) for part in ("system", "tools")]))
    bound = [seen.hexdigest()]
    for message in request["messages"]:
        seen.update(_canonical([message["role"], unmarked(message["content"])]))
        bound.append(seen.hexdigest())
    return bound


def _canonical(value):
    return json.dumps(value, sort_keys=True).encode()


def broken_rules(request, *, bedrock):
    yield from _parameters(request, bedrock)
    messages = request["messages"]
    bound = signatures(request)
    for index, message in enumerate(messages):
        yield from _blocks(f"messages.{index}.content", blocks_of(message["content"]), bound[index])
        yield from _turn(messages, index)
    if not messages or messages[-1]["role"] != "user":
        yield "messages: the conversation must end with a user message"
    for index in range(len(messages) - 1):
        if unanswered := _ids(messages[index], "tool_use", "id") - _leading_results(messages[index + 1]):
            yield (
                f"messages.{index}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(sorted(unanswered))}"
            )


def _parameters(request, bedrock):
    allowed = FIELDS - {"cache_control"} | {"anthropic_version"} if bedrock else FIELDS
    for name in sorted(request.keys() - allowed):
        yield f"{name}: Extra inputs are not permitted"
    if request["max_tokens"] < 1:
        yield "max_tokens: must be at least 1"
    if request.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: forced tool use is not supported by this model"
    if request.get("output_config", {}).get("effort") not in EFFORTS:
        yield "output_config.effort: not a known level"
    tools, system = request.get("tools", []), blocks_of(request.get("system", []))
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tools: Tool names must be unique"
    for index, tool in enumerate(tools):
        if tool["input_schema"].get("type") != "object":
            yield f"tools.{index}.input_schema.type: Input should be 'object'"
    yield from _blocks("system", system, None)
    history = [block for message in request["messages"] for block in blocks_of(message["content"])]
    marked = sum("cache_control" in part for part in [request, *tools, *system, *history])
    if marked > MOST_BREAKPOINTS:
        yield f"A maximum of {MOST_BREAKPOINTS} blocks with cache_control may be provided. Found {marked}."


def _blocks(place, blocks, signature):
    for index, block in enumerate(blocks):
        here = f"{place}.{index}"
        match block["type"]:
            case "text" if not block["text"].strip():
                yield f"{here}: text content blocks must contain non-whitespace text"
            case "thinking" if block["signature"] != signature:
                yield f"{here}: this `thinking` block is bound to a different conversation"
            case "tool_use" if not isinstance(block["input"], dict):
                yield f"{here}.tool_use.input: Input should be a valid dictionary"
            case "tool_result" if block.get("is_error") and not block.get("content"):
                yield f"{here}.tool_result: content cannot be empty if `is_error` is true"
            case "tool_result" if isinstance(block.get("content"), list):
                yield from _blocks(f"{here}.tool_result.content", block["content"], None)


def _turn(messages, index):
    message = messages[index]
    if message["role"] != ("user", "assistant")[index % 2]:
        yield f'messages.{index}: roles must alternate between "user" and "assistant"'
    if not message["content"]:
        yield f"messages.{index}: all messages must have non-empty content"
    elif message["role"] == "assistant":
        kinds = [block["type"] for block in blocks_of(message["content"])]
        if "tool_use" in kinds and kinds[0] != "thinking":
            yield f"messages.{index}.content.0: `thinking` blocks cannot be modified or left out"
    called = _ids(messages[index - 1], "tool_use", "id") if index else set()
    if unexpected := _ids(message, "tool_result", "tool_use_id") - called:
        yield f"messages.{index}: unexpected `tool_use_id` in `tool_result` blocks: {sorted(unexpected)}"


def _ids(message, kind, field):
    return {block[field] for block in blocks_of(message["content"]) if block["type"] == kind}


def _leading_results(message):
    answered = set()
    for block in blocks_of(message["content"]):
        if block["type"] != "tool_result":
            break
        answered.add(block["tool_use_id"])
    return answered
