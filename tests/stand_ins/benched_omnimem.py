"""The toy server, with what OmniMem's benchmark script asks for. It notes its environment in a file."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from .loopback import Loopback, Reply
from .toy_omnimem import Toy, mcp, streamed, text_result


class Benched(Toy):
    def call(self, request, tool, arguments):
        text = arguments.get("content", "")
        if len(text) > 50_000 or "UNSTORABLE" in text:
            return streamed(request, text_result("Refused.", is_error=True))
        return super().call(request, tool, arguments)

    def remember(self, content, project, namespace, force):
        return super().remember(content, project)

    def recall(self, query, top_k):
        return [] if os.environ.get("RECALL_MIN_SCORE") == "1" else super().recall(query, None, top_k)

    def queue_status(self):
        return {"pending": 0}


def main():
    settings = Path(os.environ["OMNIMEM_ENV_FILE"]).read_text()
    Path(sys.argv[1]).write_text(json.dumps({"env": dict(os.environ), "settings": settings}))
    options = SimpleNamespace(reports="7.0.10", holds=0, dies_in=None, hangs_in=None, babbles_in=None)
    tools = mcp(Benched(options).call)

    def answer(request):
        return Reply(b'{"status": "ok"}') if request.path == "/healthz" else tools(request)

    Loopback(answer, int(os.environ["MCP_PORT"])).serve_forever()


if __name__ == "__main__":
    main()
