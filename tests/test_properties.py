"""Seeded property tests of the parsers, and of resuming."""

import json
import random
import shutil

import pytest
from harness import RunFolder, run_here
from hypothesis import given, settings
from hypothesis import strategies as st

from omh_lib.artifacts.locations import check_name, find_run
from omh_lib.artifacts.validator import problems
from omh_lib.common import versions
from omh_lib.errors import UsageError
from omh_lib.instances.clients import sse
from omh_tools.publish.trigger import read_job

seeded = settings(derandomize=True, database=None, max_examples=60, deadline=None)
releases = st.tuples(*[st.integers(0, 120)] * 3)
words = st.text("abcxyz019", min_size=1, max_size=6)
# Shaped like the real thing often enough to get past the first check.
near_misses = st.text("0123456789.-+vV_/ adevrc\n\x00é٣", max_size=14)


def dotted(release):
    return ".".join(map(str, release))


@seeded
@given(st.lists(st.text("a\u2028é: \n{", min_size=1)), st.sampled_from(["\n", "\r\n", "\r"]), st.randoms())
def test_events_survive_any_line_end_and_any_chunking(texts, line_end, draw):
    frames = ["".join(f"data: {line}\n" for line in text.split("\n")) + ": ping\nid: 1\n\n" for text in texts]
    stream = ("data:\n\n" + "".join(frames)).replace("\n", line_end).encode()
    cuts = sorted(draw.randrange(len(stream) + 1) for _ in range(8))
    chunks = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert list(sse.events(chunks)) == [text.encode() for text in texts if text.encode().strip()]


@seeded
@given(releases, releases)
def test_versions_order_as_their_numbers_do(first, second):
    one, other = versions.order(f"{dotted(first)}+reference"), versions.order(versions.typed(f" v{dotted(second)}"))
    assert (one < other, one == other) == (first < second, first == second)
    assert versions.order(f"{dotted(first)}-dev") < one


@seeded
@given(near_misses)
def test_any_text_is_a_version_or_a_usage_error(text):
    try:
        version = versions.typed(text)
    except UsageError:
        return
    assert versions.order(version) is not None and version.isascii() and "/" not in version


@seeded
@given(releases, st.lists(words | st.just("enrich"), max_size=4))
def test_a_tag_gives_its_version_and_enriches_only_on_the_word(release, suffixes):
    job = read_job({"GITHUB_REF_NAME": "+".join([f"test-{dotted(release)}", *suffixes])})
    assert (job.version, job.enrich) == (dotted(release), "enrich" in suffixes)
    assert job.name == "-".join(["test", dotted(release), *suffixes])


@seeded
@given(near_misses)
def test_any_tag_gives_a_safe_name_or_a_usage_error(text):
    try:
        job = read_job({"GITHUB_REF_NAME": f"test-7{text}"})
    except UsageError:
        return
    check_name(job.name)
    assert not job.enrich


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run_here(tmp_path_factory.mktemp("results"), "in-memory", "durability", name="whole").folder


@seeded
@given(st.lists(st.sampled_from(["whole", "latest", "..", ".", "", "~", "\x00", "é" * 300, "2026-01-01"]), max_size=3))
def test_any_reference_is_a_run_or_a_usage_error(finished, parts):
    try:
        found = find_run("/".join(parts), finished.parents[2])
    except UsageError:
        assert parts not in (["whole"], ["whole", "latest"])
    else:
        assert found == finished.resolve()


@pytest.mark.parametrize("file", ["durability.jsonl", "durability.summary.json"])
def test_a_folder_cut_at_any_byte_resumes_to_the_same_labels(finished, tmp_path, file):
    """Records are appended, so they can end anywhere. Other files are replaced, which can only leave a draft."""
    whole = RunFolder(finished)
    content = (finished / file).read_bytes()
    ends = [at for at, byte in enumerate(content) if byte == 10][:3]
    for cut in {0, *ends, *(at + 1 for at in ends), *random.Random(1).sample(range(len(content)), 8)}:
        run = RunFolder(shutil.copytree(finished, tmp_path / str(cut)))
        (run.path / "manifest.json").write_text(json.dumps(whole.json("manifest.json") | {"finished_at": None}))
        for name in ("gates.json", "durability.summary.json"):
            (run.path / name).unlink()
        (run.path / (file if file.endswith(".jsonl") else f".{file}.0.tmp")).write_bytes(content[:cut])
        resumed = run_here(tmp_path, "in-memory", "durability", resume=run.path)
        assert problems(resumed) == [] and run.labels("durability") == whole.labels("durability"), cut
        assert not list(run.path.glob(".*"))
