"""Anthropic's Messages API on loopback. Its model takes each sentence for a fact, and it misbehaves on request."""

import json
import re
import threading
from collections import deque

from .loopback import Loopback, Reply

KEY = "sk-made-up-MARKED-5d1c7e90"
FIELDS = {"model", "max_tokens", "messages"}
CONTRADICTION_TOKENS = 256


def saying(text):
    return Reply(json.dumps({"content": [{"type": "text", "text": text}]}).encode())


def error(status, kind):
    return Reply(json.dumps({"type": "error", "error": {"type": kind}}).encode(), status, {"retry-after": "0"})


RATE_LIMITED = error(429, "rate_limit_error")
BROKEN = error(500, "api_error")
GARBAGE = {
    "not text": Reply(b"\xff\xfe\x00<html>"),
    "not a message": Reply(b"[]"),
    "no text block": Reply(b'{"content": [{"type": "tool_use"}]}'),
    "prose": saying('Here you are: [{"text": "Cats purr.", "kind": "fact"}]'),
    "not a list": saying('{"text": "Cats purr.", "kind": "fact"}'),
    "not facts": saying(r'[1, null, {"text": 2}, {"text": " "}, {"text": "\ud800"}]'),
}


class Anthropic(Loopback):
    def __init__(self):
        super().__init__(self._answer)
        self.script = deque()  # replies that come before any of the model's own
        self.awake = threading.Event()  # while it is clear, calls hang
        self.awake.set()
        self.env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url}

    def _answer(self, request):
        self.awake.wait()
        if request.path != "/v1/messages":
            return error(404, "not_found_error")
        if request.headers["x-api-key"] != KEY:
            return error(401, "authentication_error")
        if request.headers["anthropic-version"] != "2023-06-01" or set(request.body) != FIELDS:
            return error(400, "invalid_request_error")
        if self.script:
            return self.script.popleft()
        [message] = request.body["messages"]
        if request.body["max_tokens"] == CONTRADICTION_TOKENS:
            return saying('My verdict: {"is_contradiction": true, "confidence": 0.9, "explanation": "They differ."}')
        _, text = message["content"].split("\nText:\n", 1)
        return saying(json.dumps([_fact(sentence) for sentence in re.split(r"(?<=[.!?])\s+", text)]))


def _fact(sentence):
    # Not word for word, so that a fact can't pass for the memory that it came from.
    fact = {"text": f"Noted: {sentence}", "kind": "preference" if sentence.startswith("I prefer") else "fact"}
    date = re.search(r"\d{4}-\d\d-\d\d", sentence)
    return fact | {"event_date": date[0]} if date else fact
