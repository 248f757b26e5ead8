"""The reference engine behind 6.6's wire format, as far as the recorded replies show it.

It counts words instead of loading the model, so that it starts and takes in the baseline at once.
"""

import json
import os
import re
import zlib

from omh_fixtures.reference.engine import Engine
from omh_fixtures.reference.tools import Tools
from omh_fixtures.reference.vectors import DIMENSION, np

from .loopback import Loopback, Reply
from .toy_omnimem import STREAM, answer_to, mcp, text_result

ONLY_IN_7 = {"similarity", "trust", "weak_match", "licence", "provenance", "vectors"}


class WordCounts:
    def embed(self, texts):
        return [self._vector(text) for text in texts]

    def _vector(self, text):
        places = [zlib.crc32(word.encode()) % DIMENSION for word in re.findall(r"\w+", text.lower())]
        counts = np.bincount(places, minlength=DIMENSION)
        return (counts / np.linalg.norm(counts)).astype(np.float32).tobytes()


def as_6(tools, tool, arguments):
    if "mode" in arguments:
        return text_result(f"1 validation error for call[{tool}]\nmode\n  Unexpected keyword argument", True)
    text, is_error = tools.call(tool, arguments, None)
    if is_error:
        return text_result(f"Error calling tool '{tool}': {text}", True)
    value = json.loads(text, object_hook=lambda found: {key: found[key] for key in found.keys() - ONLY_IN_7})
    structured = {"structuredContent": {"result": value} if isinstance(value, list) else value}
    return ({"content": [], "isError": False} if value == [] else text_result(json.dumps(value))) | structured


def main():
    engine = Engine(dict(os.environ) | {"RECALL_MIN_SCORE": "0"}, "6.6.0")
    engine.embedder = WordCounts()
    engine.open(create=True)
    tools = Tools(engine)

    def call(request, tool, arguments):
        event = b"event: message\r\ndata: " + answer_to(request, as_6(tools, tool, arguments)) + b"\r\n\r\n"
        return Reply(event, 200, STREAM)

    Loopback(mcp(call), int(os.environ["MCP_PORT"])).serve_forever()


if __name__ == "__main__":
    main()
