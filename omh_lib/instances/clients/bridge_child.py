"""The child's end of the bridge. It runs in a system's own environment, so it uses the standard library only.

`python -I bridge_child.py ADAPTER.py` serves the class `Adapter` of that file, one JSON object a line:

    {"id": 1, "method": "add", "args": ["text"], "kwargs": {}}
    {"id": 1, "result": ...}  or  {"id": 1, "refusal": "..."}  or  {"id": 1, "crash": "..."}

The method `open` makes the adapter. Its `refuses(error)` says which exceptions are the library's way of
saying no, and its `close()` runs when the input ends. A setting named `minilm` is sent as the model's folder,
and reaches the adapter as a function from a text to its vector. Where omh caches embeddings, an adapter with
an embedder of its own is offered `cache_embeddings(cached)`: see `bridge_vectors.py`.
"""

import json
import os
import queue
import runpy
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

Message = dict[str, Any]


def _beside(name: str) -> dict[str, Any]:
    return runpy.run_path(str(Path(__file__).with_name(name)))


class Server:
    def __init__(self, adapter_file: str) -> None:
        # The protocol moves to descriptors of its own, before the library can print or read anything.
        self._requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._adapter_file = adapter_file
        self._adapter: Any = None
        self._writing = threading.Lock()
        self._main_is_busy = threading.Lock()
        self._for_main: queue.SimpleQueue[Message | None] = queue.SimpleQueue()

    def serve(self) -> None:
        threading.Thread(target=self._dispatch, daemon=True).start()
        while request := self._for_main.get():
            reply = self._answer(request)
            self._main_is_busy.release()  # before the reply, so that the caller's next call finds it free
            self._send(reply)
        if self._adapter is not None:
            self._adapter.close()

    def _dispatch(self) -> None:
        """Calls made in turn all run on the main thread, as a SQLite connection may demand.

        One that overlaps another gets a thread, so the library sees the overlap and we hide none of its races.
        """
        threads: list[threading.Thread] = []
        for line in self._requests:
            request = json.loads(line)
            if self._main_is_busy.acquire(blocking=False):
                self._for_main.put(request)
            else:
                thread = threading.Thread(target=lambda each: self._send(self._answer(each)), args=[request])
                threads = [*filter(threading.Thread.is_alive, threads), thread]
                thread.start()
        for thread in threads:
            thread.join()
        self._for_main.put(None)

    def _answer(self, request: Message) -> str:
        try:
            call = self._open if request["method"] == "open" else getattr(self._adapter, request["method"])
            return json.dumps({"id": request["id"], "result": call(*request["args"], **request["kwargs"])})
        except Exception as error:
            refused = self._adapter is not None and self._adapter.refuses(error)
            if not refused:
                traceback.print_exc()
            reason = f"{type(error).__name__}: {error}"
            return json.dumps({"id": request["id"], "refusal" if refused else "crash": reason})

    def _open(self, *args: Any, **kwargs: Any) -> None:
        cached = None
        if file := os.environ.get("OMH_EMBEDDINGS"):
            cached = _beside("bridge_vectors.py")["Vectors"](file, os.environ["OMH_SPARED"]).cached
        if "minilm" in kwargs:
            minilm = kwargs["minilm"] = _beside("bridge_minilm.py")["MiniLm"](kwargs["minilm"])
            minilm.vector = cached("minilm", minilm.vector) if cached else minilm.vector
        self._adapter = runpy.run_path(self._adapter_file)["Adapter"](*args, **kwargs)
        if cached and hasattr(type(self._adapter), "cache_embeddings"):
            self._adapter.cache_embeddings(cached)

    def _send(self, reply: str) -> None:
        with self._writing:
            self._replies.write(f"{reply}\n".encode())
            self._replies.flush()


if __name__ == "__main__":
    code = 1
    try:
        Server(sys.argv[1]).serve()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(code)  # a library's background threads would hold up an ordinary exit
