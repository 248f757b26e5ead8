"""The shipped examples, as data to change."""

import json
from functools import reduce

from harness import ROOT

EXAMPLES = ROOT / "examples" / "regressions"
DENTIST, RELEASE = EXAMPLES / "new-dentist.engram-test.json", EXAMPLES / "release-day.engram-test.json"
GONE = object()


def changed(data, changes):
    """`changes` maps dotted paths to new values."""
    data = json.loads(data.read_text() if hasattr(data, "read_text") else json.dumps(data))
    for path, value in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        parent = reduce(lambda node, step: node[step], steps, data)
        if value is GONE:
            del parent[last]
        else:
            parent[last] = value
    return data


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))
    return path
