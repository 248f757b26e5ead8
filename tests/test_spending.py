"""--max-cost binds the system's own model calls too."""

import pytest
from stand_ins.loopback import Loopback, Reply


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (("--max-cost", "0"), "Allow it with --max-cost 0.01"),
        (("--max-cost", "0.005"), "Allow it with --max-cost 0.01"),
        (("--max-cost", "100", "--config", "FACT_EXTRACTION_MODEL=dearer"), "Leave --max-cost out"),
    ],
)
def test_an_enriched_run_that_may_pass_the_limit_starts_nothing(cli, monkeypatch, tmp_path, options, remedy):
    with Loopback(lambda request: Reply(b"")) as model:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-made-up-for-a-test")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        result = cli("run", "--enrichment", "--suites", "smoke", *options)
    assert (result.code, remedy in result.err, model.requests) == (2, True, [])
    assert "Enrichment will cost" in result.out
    assert not (tmp_path / "results").exists()
