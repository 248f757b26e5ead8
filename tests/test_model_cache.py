"""omh and the reference server each fetch the model by Hugging Face's conventions, from a hub on loopback."""

import hashlib
import os
import tomllib

import pytest
from harness import ROOT
from stand_ins.loopback import Loopback, Reply

from omh_fixtures.reference import model_files
from omh_fixtures.reference.errors import Refused
from omh_fixtures.reference.settings import Settings
from omh_lib.errors import OmhError
from omh_lib.instances.install import download
from omh_lib.instances.install.model import fetch_model

NAME, CONTENT, TOKEN = "onnx/model.onnx", b"weights", "hf_made_up_for_this_test"
COMMIT, REPOSITORY = model_files.COMMIT, model_files.REPOSITORY
FETCHERS = {
    "omh": lambda: fetch_model() / NAME,
    "reference": lambda: model_files.model_file(Settings(os.environ, 0.4), NAME),
}


@pytest.fixture(params=FETCHERS)
def fetch(request):
    return FETCHERS[request.param]


@pytest.fixture
def snapshots(tmp_path):
    return tmp_path / "hf" / "hub" / f"models--{REPOSITORY.replace('/', '--')}" / "snapshots"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    sha256 = hashlib.sha256(CONTENT).hexdigest()
    (lock := tmp_path / "pins.lock").write_text(f'[model.files]\n"{NAME}" = "{sha256}"\n')
    monkeypatch.setattr(model_files, "SHA256", {NAME: sha256})
    for module in (model_files, download):
        monkeypatch.setattr(module, "_RETRY_SECONDS", (0, 0))
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with Loopback(lambda request: Reply(CONTENT)) as hub:
        variables = {"OMH_LOCK": lock, "HOME": tmp_path, "HF_HOME": "~/hf", "HF_ENDPOINT": hub.url, "no_proxy": "*"}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        yield hub


def revisions(hub):
    return [request.path.removeprefix(f"/{REPOSITORY}/resolve/").removesuffix(f"/{NAME}") for request in hub.requests]


def test_both_pin_the_same_files():
    pinned = tomllib.loads((ROOT / "data" / "manifest.lock").read_text())["model"]
    del pinned["more_files"]  # for systems that load the model through transformers
    assert pinned == {"repository": REPOSITORY, "revision": COMMIT, "files": model_files.SHA256}


def test_the_commit_is_fetched_once_into_its_snapshot(hub, fetch, snapshots):
    assert fetch() == fetch() == snapshots / COMMIT / NAME
    assert revisions(hub) == [COMMIT]


def test_the_hubs_own_library_finds_what_omh_fetched(hub, snapshots):
    from huggingface_hub import try_to_load_from_cache

    path = fetch_model() / NAME
    assert try_to_load_from_cache(REPOSITORY, NAME, snapshots.parents[1]) == str(path)


def test_a_busy_mirror_that_has_only_the_branch_will_do(hub, fetch):
    replies = [Reply(b"", 429), Reply(b"", 404), Reply(b"", 503), Reply(CONTENT)]
    hub.answer = lambda request: replies.pop(0)
    assert fetch().read_bytes() == CONTENT
    assert revisions(hub) == [COMMIT, COMMIT, "main", "main"]


@pytest.mark.parametrize("revision", [COMMIT, "main", "f" * 40])
def test_a_warm_cache_is_used_whichever_snapshot_has_the_files(hub, fetch, snapshots, revision):
    for folder, content in (("0" * 40, b"other weights"), (revision, CONTENT)):
        (path := snapshots / folder / NAME).parent.mkdir(parents=True)
        (blob := snapshots.parent / f"blob-{folder}").write_bytes(content)
        path.symlink_to(os.path.relpath(blob, path.parent))
    assert fetch().read_bytes() == CONTENT
    assert hub.requests == []


@pytest.mark.parametrize("spelling", ["1", "ON", "Yes", "true"])
def test_offline_forbids_the_download(hub, fetch, monkeypatch, spelling):
    monkeypatch.setenv("HF_HUB_OFFLINE", spelling)
    with pytest.raises((OmhError, Refused), match="HF_HUB_OFFLINE"):
        fetch()
    assert hub.requests == []


def test_the_token_goes_to_the_hub_alone(hub, fetch, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\nmore")
    with pytest.raises((OmhError, Refused), match="HF_TOKEN holds") as caught:
        fetch()
    assert TOKEN not in str(caught.value)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    with Loopback(lambda request: Reply(CONTENT)) as store:
        hub.answer = lambda request: Reply(b"", 302, {"Location": f"{store.url}/file"})
        fetch()
    assert [each.headers["Authorization"] for each in hub.requests + store.requests] == [f"Bearer {TOKEN}", None]
    assert not any(TOKEN in path.read_text() for path in tmp_path.rglob("*") if path.is_file())
