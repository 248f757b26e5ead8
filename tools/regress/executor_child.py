"""Runs a user's Python executor, in their own Python. executor_process.py describes the protocol."""

from __future__ import annotations

import asyncio
import importlib.util
import inspect
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any


class Methods:
    def load(self, file: str, names: list[str]) -> dict[str, Any]:
        sys.path[:1] = [str(Path(file).parent), str(Path.cwd())]
        spec = importlib.util.spec_from_file_location("omh_executor", file)
        assert spec and spec.loader
        self.module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)
        found = {name: getattr(self.module, name, None) for name in names}
        replays = {name: each.manifest for name, each in found.items() if each is not None and _is_replay(each)}
        return {name: None for name, each in found.items() if callable(each)} | replays

    def call(self, name: str, given: Any) -> Any:
        return getattr(self.module, name)(given)

    def replay(self, name: str, request: Any, options: Any) -> Any:
        return getattr(self.module, name).replay(request, options)


def _is_replay(value: object) -> bool:
    return hasattr(value, "manifest") and callable(getattr(value, "replay", None))


def serve() -> None:
    methods, loop = Methods(), asyncio.new_event_loop()
    with os.fdopen(3, "rb") as requests, os.fdopen(4, "wb") as replies:
        for descriptor in (3, 4):
            os.set_inheritable(descriptor, False)
        for request in map(json.loads, requests):
            try:
                result = getattr(methods, request["method"])(*request["args"])
                reply = {"json": json.dumps(loop.run_until_complete(result) if inspect.isawaitable(result) else result)}
            except Exception as error:
                traceback.print_exc()
                reply = {"error": f"{type(error).__name__}: {error}"}
            replies.write(json.dumps({"id": request["id"], **reply}).encode() + b"\n")
            replies.flush()


if __name__ == "__main__":
    serve()
