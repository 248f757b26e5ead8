"""A download that broke off is carried on, whatever the host makes of a Range header."""

import hashlib
import random

import pytest
from stand_ins.loopback import Loopback, Reply

from omh_lib.errors import RunError
from omh_lib.systems.installing.download import WrongChecksum, download

CONTENT = random.Random(1).randbytes(700_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
WHOLE = Reply(CONTENT)


def ranged(request):
    if "Range" not in request.headers:
        return WHOLE
    start = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
    return Reply(CONTENT[start:], 206) if start < len(CONTENT) else Reply(b"", 416)


def to_ranges(reply):
    return lambda request: reply if "Range" in request.headers else WHOLE


def ranges(host):
    return [request.headers["Range"] for request in host.requests]


def test_each_try_asks_only_for_the_rest_also_through_a_redirect(tmp_path):
    def breaking(request):
        if request.path == "/data":
            return Reply(b"", 302, {"Location": "/store"})
        reply = ranged(request)
        return Reply(reply.body[:300_000], reply.status, {"Content-Length": len(reply.body)})

    target = tmp_path / "data.json"
    with Loopback(breaking) as host:
        for _ in range(2):
            with pytest.raises(RunError, match="Can't download"):
                download(f"{host.url}/data", target, SHA256)
            assert [path.name for path in tmp_path.iterdir()] == ["data.json.part"]
        download(f"{host.url}/data", target, SHA256)
    assert ranges(host)[1::2] == [None, "bytes=262144-", "bytes=524288-"]
    assert (target.read_bytes(), list(tmp_path.iterdir())) == (CONTENT, [target])


@pytest.mark.parametrize(
    ("draft", "answer", "requests"),
    [
        pytest.param(CONTENT[:9], to_ranges(WHOLE), 1, id="the host ignores Range"),
        pytest.param(CONTENT[:9], to_ranges(Reply(b"", 501)), 2, id="the host refuses Range"),
        pytest.param(CONTENT[:9], to_ranges(Reply(CONTENT[5:], 206)), 2, id="the host sends another part"),
        pytest.param(CONTENT[:9], to_ranges(Reply(b"x", 206, {"Content-Encoding": "gzip"})), 2, id="a packed part"),
        pytest.param(CONTENT, ranged, 1, id="the draft is whole"),
        pytest.param(CONTENT + b"more", ranged, 2, id="the draft is too long"),
        pytest.param(b"another file", ranged, 2, id="the draft is of another file"),
    ],
)
def test_no_draft_and_no_host_spoils_the_file(tmp_path, draft, answer, requests):
    target = tmp_path / "data.json"
    (tmp_path / "data.json.part").write_bytes(draft)
    with Loopback(answer) as host:
        download(host.url, target, SHA256)
    assert ranges(host) == [f"bytes={len(draft)}-", None][:requests]
    assert (target.read_bytes(), list(tmp_path.iterdir())) == (CONTENT, [target])


def test_a_draft_outlives_a_host_that_is_down_but_not_a_wrong_checksum(tmp_path):
    (draft := tmp_path / "data.json.part").write_bytes(CONTENT[:9])
    with Loopback(lambda request: Reply(b"Down", 503)) as host, pytest.raises(RunError, match="HTTP 503"):
        download(host.url, tmp_path / "data.json", SHA256)
    assert draft.read_bytes() == CONTENT[:9]
    with Loopback(ranged) as host, pytest.raises(WrongChecksum):
        download(host.url, tmp_path / "data.json", "0" * 64)
    assert list(tmp_path.iterdir()) == []
