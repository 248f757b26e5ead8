"""The toy OmniMem, with half a character in what `recall` answers and logs. The first argument says where."""

import json
import sys

from . import toy_omnimem
from .loopback import Reply

HALF = "half \ud83d"
ANSWERS = {
    "tool error": {"result": toy_omnimem.text_result(f"Error calling tool {HALF}", is_error=True)},
    "refusal": {"result": toy_omnimem.text_result(HALF, is_error=True)},
    "protocol error": {"error": {"code": -32603, "message": HALF}},
    "result": {"result": toy_omnimem.text_result(json.dumps([{"key": HALF, "content": HALF}], ensure_ascii=False))},
    "structured result": {"result": {"structuredContent": {HALF: HALF}}},
}


class Garbling(toy_omnimem.Toy):
    def call(self, request, tool, arguments):
        if tool != "recall":
            return super().call(request, tool, arguments)
        sys.stderr.buffer.write(HALF.encode(errors="surrogatepass"))
        sys.stderr.flush()
        return Reply(json.dumps({"id": request.body["id"], **answer}).encode())


if __name__ == "__main__":
    answer = ANSWERS[sys.argv.pop(1)]
    toy_omnimem.Toy = Garbling
    toy_omnimem.main()
