"""Reads and answers requests in OpenAI's and Anthropic's forms. Standalone scripts embed this file."""

import base64
import json
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

PROSE = "Certainly! I have noted that, and I am happy to help with anything else."


class Prompt(NamedTuple):
    """A request to a model, as a script sees it."""

    messages: list[tuple[str, str]]  # each role and text, with the system's first
    schema: str | None = None  # the name of the JSON schema, or of the tool, that the answer has to fit
    tools: tuple[str, ...] = ()

    @property
    def system(self) -> str:
        return "\n".join(text for role, text in self.messages if role == "system")

    @property
    def last(self) -> str:
        return self.messages[-1][1]


def texts(value: object) -> Iterator[str]:
    """Every text in JSON data."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(_text(part.get("text") or part.get("content")) for part in content)
    return str(content or "")


def prompt_of(body: dict[str, Any]) -> Prompt:
    messages = [("system", _text(body["system"]))] if body.get("system") else []
    messages += [(each["role"].replace("developer", "system"), _text(each.get("content"))) for each in body["messages"]]
    tools = tuple(each.get("function", each)["name"] for each in body.get("tools") or ())
    schema = ((body.get("response_format") or {}).get("json_schema") or {}).get("name")
    return Prompt(messages, schema or _forced_tool(body, tools), tools)


def _forced_tool(body: dict[str, Any], tools: Sequence[str]) -> str | None:
    choice = body.get("tool_choice")
    if isinstance(choice, dict) and (name := choice.get("function", choice).get("name")):
        return str(name)
    return tools[0] if len(tools) == 1 and choice in ("required", {"type": "any"}) else None


def completion(api: str, body: dict[str, Any], answer: object, tokens: tuple[int, int] = (0, 0)) -> dict[str, Any]:
    """The reply to a chat. An answer that is no text is sent as JSON or, if a tool is forced, as its arguments."""
    prompt = prompt_of(body)
    text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    tool = prompt.schema if prompt.schema in prompt.tools and not isinstance(answer, str) else None
    if api == "anthropic":
        block = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": answer} if tool else None
        return {
            **{"id": "msg_1", "type": "message", "role": "assistant", "model": body.get("model")},
            "content": [block or {"type": "text", "text": text}],
            "stop_reason": "tool_use" if tool else "end_turn",
            "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1]},
        }
    call = {"id": "call_1", "type": "function", "function": {"name": tool, "arguments": text}}
    message = (
        {"role": "assistant", "content": None, "tool_calls": [call]} if tool else {"role": "assistant", "content": text}
    )
    return {
        **{"id": "chat_1", "object": "chat.completion", "created": 0, "model": body.get("model")},
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}],
        "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)},
    }


def streamed(api: str, reply: dict[str, Any]) -> str:
    """A whole reply as the events of a stream."""
    if api != "anthropic":
        choices = [{**each, "delta": each["message"]} for each in reply["choices"]]
        for choice in choices:
            for number, call in enumerate(choice.pop("message").get("tool_calls") or ()):
                call["index"] = number
        return (
            f"data: {json.dumps({**reply, 'object': 'chat.completion.chunk', 'choices': choices})}\n\ndata: [DONE]\n\n"
        )
    events: list[dict[str, Any]] = [{"type": "message_start", "message": {**reply, "content": [], "stop_reason": None}}]
    for index, block in enumerate(reply["content"]):
        if block["type"] == "tool_use":
            opening, delta = (
                {**block, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        else:
            opening, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": block.get("text", "")}
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": reply.get("stop_reason")}, "usage": reply.get("usage")}
    )
    return "".join(
        f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in [*events, {"type": "message_stop"}]
    )


def embeddings(body: dict[str, Any], vectors: Sequence[Sequence[float]]) -> dict[str, Any]:
    """More dimensions than the model has are zeros, which change no cosine."""
    data = []
    for index, vector in enumerate(vectors):
        size = body.get("dimensions") or len(vector)
        fitted = [*vector[:size], *[0.0] * (size - len(vector))]
        packed = base64.b64encode(struct.pack(f"<{size}f", *fitted)).decode()
        as_asked = packed if body.get("encoding_format") == "base64" else fitted
        data.append({"object": "embedding", "index": index, "embedding": as_asked})
    return {
        "object": "list",
        "data": data,
        "model": body.get("model"),
        "usage": {"prompt_tokens": 0, "total_tokens": 0},
    }


def failure(message: str) -> dict[str, Any]:
    """An error that both kinds of client can read."""
    return {"type": "error", "error": {"type": "api_error", "message": message}}
