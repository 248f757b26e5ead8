"""omh's MilaMem-style store follows its design, through a real child and the gateway."""

import pytest

from omh_lib.api import Instance, Request
from omh_systems.milamem.bm25 import bm25
from omh_systems.milamem.script import relation
from omh_systems.milamem.system import MilaMem

OLD, NEW = "Our team meeting starts at nine on Mondays.", "Our team meeting starts at ten on Mondays."


def started(**config):
    system = MilaMem(Request(config=config))
    instance = Instance(system, system.profile())
    instance.start()
    return instance


def texts(instance, query):
    return [hit.text for hit in instance.memory.recall(query, "", 5)]


@pytest.mark.parametrize(
    ("earlier", "new", "expected"),
    [
        (OLD, NEW, "conflict"),
        ("Tom eats meat.", "Tom doesn't eat meat.", "conflict"),
        ("The shop is not open on Sundays.", "The shop opens on Sundays now.", "conflict"),
        ("The cache is warm.", "Cache is warm!", "duplicate"),
        ("Ana lives in Porto.", "Ben lives in Porto.", "related"),
        ("Ana owes Ben money.", "Ben owes Ana money.", "related"),
        ("Tom eats meat.", "Tom never goes swimming.", "related"),
        ("Tom eats meat.", "The bus was late.", "unrelated"),
    ],
)
def test_the_scripted_judge_goes_by_the_wording(earlier, new, expected):
    assert relation(earlier, new) == expected


def test_bm25_is_a_share_of_the_query_s_ceiling():
    assert bm25("red unknown", ["red fox", "blue fox"]) == [pytest.approx(1 / 2.5), 0]


def test_a_failed_judge_keeps_both_until_consolidation_and_a_deletion_only_marks():
    with started() as instance:
        old = instance.store(OLD, "a")
        assert instance.memory.remember(f" {OLD.upper()}", "b").duplicate
        instance.set_model("prose")
        new = instance.store(NEW, "a")
        assert not instance.memory.resolve(old, new).ok
        assert instance.memory.forget_matching("Forget the team meeting") == 0
        assert texts(instance, OLD) == [OLD, NEW]
        instance.set_model("normal")
        instance.restart(kill=True)
        assert instance.memory.resolve(old, new).ok
        assert texts(instance, OLD) == [NEW]
        assert instance.memory.forget_matching("Forget the team meeting") == 1
        assert texts(instance, OLD) == []
        assert instance.scan([NEW, "Forget the team"]) == {
            NEW: ["data/canonical.json", "data/raw.jsonl"],
            "Forget the team": ["data/raw.jsonl"],
        }


@pytest.mark.parametrize(
    ("config", "found"),
    [({}, [NEW]), ({"recall_redirect_superseded": "false"}, []), ({"dedup_strategy.threshold": "1"}, [OLD])],
)
def test_settings_reach_the_store(config, found):
    with started(**config, **{"recall_strategy.kind": "bm25"}) as instance:
        instance.store(OLD, "a")
        instance.store(NEW, "a")
        assert texts(instance, "nine") == found


def test_the_reports_say_whose_it_is(cli):
    result = cli("run", "--system", "milamem", "--suites", "smoke")
    assert result.code == 0
    pages = [path.read_text() for path in result.run.path.iterdir() if path.suffix in (".md", ".html")]
    assert len(pages) >= 2 and all(
        "own MilaMem-style implementation, not HEAMS" in each for each in [result.out, *pages]
    )
