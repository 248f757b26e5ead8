"""The smoke suite on a real binary: `OMH_BINARY=/path/to/omnimem pytest -m integration`."""

import os
from pathlib import Path

import pytest


@pytest.mark.integration
def test_smoke_passes(omh):
    if not os.environ.get("OMH_BINARY"):
        pytest.fail("Set OMH_BINARY to the path of the omnimem program.", pytrace=False)
    result = omh("run", "--binary", Path(os.environ["OMH_BINARY"]).expanduser().absolute(), "--suites", "smoke")
    assert result.code == 0, result.output
    assert result.run.labels("smoke") == {"remember-and-recall": "PASS", "tool-list": "PASS"}
