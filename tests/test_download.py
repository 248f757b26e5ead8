"""A download is carried on after a break, tried again while the host is busy, and given up if it stalls."""

import hashlib
import random

import pytest
from stand_ins.loopback import Loopback, Reply, stalling

from omh_lib.errors import RunError
from omh_lib.instances.install.download import WrongChecksum, download, download_text

CONTENT = random.Random(1).randbytes(700_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
WHOLE = Reply(CONTENT)
AT_ONCE = {"Retry-After": "0"}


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
    with Loopback(lambda request: Reply(b"Down", 503, AT_ONCE)) as host, pytest.raises(RunError, match="HTTP 503"):
        download(host.url, tmp_path / "data.json", SHA256)
    assert draft.read_bytes() == CONTENT[:9]
    with Loopback(ranged) as host, pytest.raises(WrongChecksum):
        download(host.url, tmp_path / "data.json", "0" * 64)
    assert list(tmp_path.iterdir()) == []


def test_a_busy_host_is_asked_again(tmp_path):
    replies = [Reply(b"", status, AT_ONCE) for status in (408, 429, 500, 503)]
    replies += [WHOLE, Reply(b"", 502, AT_ONCE), Reply(b"text")]
    with Loopback(lambda request: replies.pop(0)) as host:
        download(host.url, tmp_path / "data.json", SHA256)
        assert download_text(host.url) == "text"
    assert (tmp_path / "data.json").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("reply", "requests"),
    [(Reply(b"", 429, AT_ONCE), 5), (Reply(b"", 429, {"Retry-After": "86400"}), 1), (Reply(b"", 403), 1)],
)
def test_asking_again_has_an_end(reply, requests):
    with Loopback(lambda request: reply) as host, pytest.raises(RunError, match=f"HTTP {reply.status}"):
        download_text(host.url)
    assert len(host.requests) == requests


@pytest.mark.parametrize(
    ("first", "again"),
    [
        pytest.param(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a", id="headers"),
        pytest.param(b"", b"HTTP/1.1 102 Processing\r\n\r\n", id="102"),
        pytest.param(b"HTTP/1.1 200 OK\r\n\r\n", b"a", id="body"),
        pytest.param(b"HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n", b"a", id="redirect"),
    ],
)
def test_a_host_that_drips_is_given_up(tmp_path, monkeypatch, first, again):
    monkeypatch.setenv("OMH_TIMEOUT", "0.05")
    with stalling(first, again) as host:
        for fetch in (download_text, lambda url: download(url, tmp_path / "data.json", SHA256)):
            with pytest.raises(RunError, match=r"too slow.*OMH_TIMEOUT"):
                fetch(host.url)


def test_a_file_without_end_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setenv("OMH_TIMEOUT", "0.03")
    with stalling(b"HTTP/1.1 200 OK\r\n\r\n", b"a" * 2**18) as host, pytest.raises(RunError, match="too slow"):
        download(host.url, tmp_path / "data.json", SHA256)
