"""OpenAI's Chat Completions and Responses, and Anthropic's Messages on loopback, with tools and usage.

Its model answers by repeating the memories that it is given, and judges by looking for the reference's words.
"""

import json
import re
import zlib
from collections import deque, namedtuple

from .loopback import Loopback, Reply

KEY = "sk-made-up-MARKED-0b7a41c2"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
# `calls` are pairs of a tool's name and its arguments.
Says = namedtuple("Says", "text calls cut_off", defaults=("", (), False))


def refusal(status, kind, message="No."):
    body = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
    return Reply(json.dumps(body).encode(), status, {"retry-after": "0", "content-type": "application/json"})


class Models(Loopback):
    def __init__(self):
        super().__init__(self._answer)
        self.script = deque()  # what comes before the model's own replies: each a Says or a raw Reply
        self.override = lambda text: None  # may do the same, going by the last message
        self.env = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
        }

    def _answer(self, request):
        if (key := request.headers["x-api-key"] or request.headers["authorization"].removeprefix("Bearer ")) != KEY:
            return refusal(401, "authentication_error", f"Incorrect API key: {key}")
        body = request.body
        if request.path == "/v1/embeddings":
            return Reply(json.dumps(_embeddings(body)).encode(), headers={"content-type": "application/json"})
        said = self.script.popleft() if self.script else self.override(last_text(body)) or _think(body)
        if isinstance(said, Reply):
            return said
        shapes = {"/v1/messages": _anthropic, "/v1/chat/completions": _openai, "/v1/responses": _responses}
        shape = shapes[request.path.partition("?")[0]]
        message = {"id": f"reply-{len(self.requests)}", "model": body["model"], **shape(said, len(self.requests))}
        return Reply(json.dumps(message).encode(), headers={"content-type": "application/json"})


def _embeddings(body):
    """Counts of hashed words."""
    data = []
    for index, text in enumerate([body["input"]] if isinstance(body["input"], str) else body["input"]):
        vector = [0.01] * body.get("dimensions", 1536)
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % len(vector)] += 1
        data.append({"object": "embedding", "index": index, "embedding": vector})
    return {"object": "list", "data": data, "model": body["model"], "usage": {"prompt_tokens": INPUT_TOKENS}}


def last_text(body):
    def text(content):
        if isinstance(content, list):
            return "\n".join(text(block.get("text") or block.get("content")) for block in content)
        return content

    last = _messages(body)[-1]
    return text(last.get("output") or last["content"])


def _messages(body):
    return body.get("input") or body["messages"]


def tools_in(body):
    return [tool.get("function", tool)["name"] for tool in body.get("tools", [])]


def _think(body):
    text = last_text(body)
    if "<response>" in text:
        return Says("Yes." if _passes(text) else "No.")
    if tools_in(body) and sum(message.get("role") not in ("system", "developer") for message in _messages(body)) == 1:
        words = re.sub(r"^Today is .*\n", "", text).splitlines()[0]
        return Says(calls=[("recall", {"query": words}) if "?" in words else ("retain", {"content": words})])
    return Says(" ".join(re.findall(r"^(?:- |assistant: )(.*)", text, re.MULTILINE)) or "I don't know.")


def _passes(prompt):
    parts = {tag: text.lower() for tag, text in re.findall(r"<(\w+)>(.*?)</\1>", prompt, re.DOTALL)}
    if "can't be answered" in prompt:
        return "don't know" in parts["response"]
    question, reference, response = (set(re.findall(r"\w{4,}|\d+", parts[tag])) for tag in parts)
    return bool((reference - question) & response)


def _openai(said, number):
    calls = [
        {"id": f"call-{number}-{n}", "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
        for n, (name, arguments) in enumerate(said.calls)
    ]
    message = {"role": "assistant", "content": said.text or None, "tool_calls": calls or None}
    reason = "length" if said.cut_off else "tool_calls" if calls else "stop"
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _responses(said, number):
    """It reasons, and reads a part of its input from the cache."""
    output = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "sealed"}]
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
    output += [
        {
            "type": "function_call",
            "id": f"fc_{number}{n}",
            "call_id": f"call-{number}-{n}",
            "name": name,
            "arguments": _json(arguments),
        }
        for n, (name, arguments) in enumerate(said.calls)
    ]
    return {
        "object": "response",
        "created_at": 1,
        "status": "incomplete" if said.cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if said.cut_off else None,
        "output": output,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 40},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 6},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _anthropic(said, number):
    calls = [
        {"type": "tool_use", "id": f"call-{number}-{n}", "name": name, "input": arguments}
        for n, (name, arguments) in enumerate(said.calls)
    ]
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": said.text}] * bool(said.text) + calls,
        "stop_reason": "max_tokens" if said.cut_off else "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }
