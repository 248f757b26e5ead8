"""One instance's gateway: it answers for a model, logs each request, and misbehaves when a case asks it to."""

import json
import os
import secrets
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from ...common.excerpts import clip
from ...common.provider import SCRIPTED
from ...errors import OmhError, RunError
from ..install.model import fetch_model
from ..sandbox import Sandbox
from ..system import System
from . import protocols, upstream
from .protocols import Prompt

# "silence" drops the connection after a while. "late" keeps each answer back until the mood changes.
Mood = Literal["normal", "500", "429", "prose", "silence", "late"]

_SILENT_SECONDS = 2
_LARGEST_REQUEST_BYTES = 64 * 2**20
_APIS = {"/chat/completions": "openai", "/messages": "anthropic", "/embeddings": "embeddings"}


@dataclass(frozen=True)
class ModelCall:
    """What a system sent to its model."""

    chat: bool  # or else texts to embed
    texts: tuple[str, ...]
    at: float  # from time.perf_counter, as an operation's times are
    mood: Mood = "normal"

    def holding(self, word: str) -> str:
        """The word with what surrounds it, in any letter case, or nothing."""
        for text in self.texts:
            if (at := text.lower().find(word.lower())) >= 0:
                return text[max(0, at - 100) : at + len(word) + 40]
        return ""


class Gateway:
    """Speaks OpenAI's chat and embeddings below `url`/v1, and Anthropic's messages at `url`.

    A system may swallow a failed call, which would look like perfect forgetting. So whatever keeps the gateway from
    answering becomes the trace's `problem`, which ends the case as an ERROR.
    """

    def __init__(self, sandbox: Sandbox, system: Callable[[], System], paying: upstream.Paying) -> None:
        self.calls: list[ModelCall] = []
        self.key = f"omh-{secrets.token_hex(12)}"  # or anyone on this machine could spend the user's money
        self._sandbox, self._system, self._paying = sandbox, system, paying
        self._mood: Mood = "normal"
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        sandbox.places |= {"<gateway>": self.url, "<gateway-key>": self.key}
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def set_mood(self, mood: Mood) -> None:
        with self._changed:
            self._mood = mood
            self._changed.notify_all()

    def close(self) -> None:
        self._closed.set()
        self.set_mood("500")
        self._server.shutdown()
        self._server.server_close()

    def serve(self, api: str | None, path: str, raw: bytes) -> tuple[int, str, str] | None:
        """The status, the type and the text of the reply. None for no reply at all."""
        started, asked, said = time.perf_counter(), path, "(no answer)"
        try:
            if api is None:
                raise RunError(f"The system asked its model for {path}, and the gateway has only chat and embeddings.")
            body = json.loads(raw)
            if api == "embeddings":
                asked, said = json.dumps(body["input"], ensure_ascii=False), "(vectors)"
                return 200, "application/json", json.dumps(self._embed(body))
            prompt, mood = protocols.prompt_of(body), self._mood
            # A long system prompt comes again with every call.
            self.calls.append(ModelCall(True, tuple(map(sys.intern, protocols.texts(body))), started, mood))
            asked = prompt.last
            if (status := self._misbehaviour(mood)) is None:
                return None
            reply = self._chat(api, body, prompt, mood) if status == 200 else protocols.failure("Try again later.")
            said = (
                f"HTTP {status} {json.dumps(reply.get('choices') or reply.get('content') or reply, ensure_ascii=False)}"
            )
            if status == 200 and body.get("stream"):
                return 200, "text/event-stream", protocols.streamed(api, reply)
            return status, "application/json", json.dumps(reply)
        except Exception as error:
            problem = error if isinstance(error, OmhError) else _unanswerable(error, raw)
            self._sandbox.trace.problem = self._sandbox.trace.problem or problem
            said = str(problem)
            return 400, "application/json", json.dumps(protocols.failure("omh's gateway can't answer this."))
        finally:
            self._sandbox.trace.add(f"to the {'embedder' if api == 'embeddings' else 'model'}: {asked}", said, started)

    def note_wrong_key(self) -> None:
        """It may not be the system's call, so it is no `problem`. But it explains a write that was lost."""
        said = "HTTP 401: it lacked the gateway's key. If the system sent it, give the system that key."
        self._sandbox.trace.add("to the model: (not read)", said, time.perf_counter())

    def _misbehaviour(self, mood: Mood) -> int | None:
        with self._changed:
            if mood in ("late", "silence"):
                self._changed.wait_for(lambda: self._mood != mood, _SILENT_SECONDS if mood == "silence" else None)
        if mood == "silence" or self._closed.is_set():
            return None
        return int(mood) if mood.isdigit() else 200

    def _chat(self, api: str, body: dict[str, Any], prompt: Prompt, mood: Mood) -> dict[str, Any]:
        system = self._system()
        if mood == "prose":
            return protocols.completion(api, body, protocols.PROSE)
        if system.chat_model is None:
            raise RunError(f"The system called a model, though it was given none. It asked: {clip(prompt.last, 300)}")
        if system.chat_model != SCRIPTED:
            provider, seconds = system.provider(str(body.get("model"))), 10 * self._sandbox.timeout
            return upstream.ask(provider, api, body, self._paying, self._closed, seconds)
        if (answer := _script(system.model_script())(prompt)) is None:
            raise RunError(
                "The system's script doesn't know this prompt. This version may word its prompts anew: add it to the "
                f"script, or use a real --model.\nSchema: {prompt.schema}\nSystem: {clip(prompt.system, 300)}\n"
                f"Message: {clip(prompt.last, 600)}"
            )
        return protocols.completion(api, body, answer)

    def _embed(self, body: dict[str, Any]) -> dict[str, Any]:
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        if not all(isinstance(each, str) for each in texts):
            raise RunError("The system sends tokens to its embedder, and the gateway takes texts. Switch that off.")
        self.calls.append(ModelCall(False, tuple(texts), time.perf_counter()))
        if provider := self._system().embedding_model:
            return upstream.embed(provider, body, self._paying, self._closed, 10 * self._sandbox.timeout)
        return protocols.embeddings(body, [*map(_vector, texts)])


def _unanswerable(error: Exception, raw: bytes) -> RunError:
    return RunError(
        f"The gateway, or the system's script, failed with {error!r} on: {clip(raw.decode(errors='replace'), 600)}"
    )


@cache
def _script(source: str) -> Callable[[Prompt], object]:
    names: dict[str, Any] = {"__name__": "script"}
    exec(compile(source, "<the system's script>", "exec"), names)
    answer: Callable[[Prompt], object] = names["answer"]
    return answer


_loading = threading.Lock()


@cache
def _minilm() -> Callable[[str], list[float]]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from ..clients.bridge_minilm import MiniLm  # slow to import

    return MiniLm(str(fetch_model()))


@lru_cache(maxsize=2048)
def _vector(text: str) -> list[float]:
    with _loading:
        embed = _minilm()
    return embed(text)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # systems send a batch's prompts all at once

    def __init__(self, gateway: Gateway) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.gateway = gateway


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        gateway, path = self.server.gateway, self.path.partition("?")[0].rstrip("/")
        raw = self._body()
        given = self.headers.get("x-api-key") or self.headers.get("Authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(given.encode(), gateway.key.encode()):
            gateway.note_wrong_key()
            self._reply(401, "application/json", json.dumps(protocols.failure("That is not this instance's key.")))
        elif reply := gateway.serve(next((api for end, api in _APIS.items() if path.endswith(end)), None), path, raw):
            self._reply(*reply)

    def do_GET(self) -> None:
        self._reply(200, "application/json", '{"object": "list", "data": []}')  # some clients list the models first

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(min(int(self.headers.get("Content-Length") or 0), _LARGEST_REQUEST_BYTES))
        body = bytearray()  # as Node's http module sends it by default
        while 0 < (size := int(self.rfile.readline(100).partition(b";")[0], 16)) <= _LARGEST_REQUEST_BYTES - len(body):
            body += self.rfile.read(size)
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def _reply(self, status: int, kind: str, text: str) -> None:
        with suppress(OSError):  # the system has given up, or was killed
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content := text.encode())))
            if status != 200:  # so that retries don't take a case's time
                self.send_header("Retry-After", "0")
                self.send_header("Retry-After-Ms", "10")
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass
