"""The real LoCoMo file, which the repository doesn't hold."""

import json
from collections import Counter, defaultdict

import pytest
from harness import RunFolder, run_here

from omh_suites.benchmarks import files
from omh_suites.benchmarks.locomo import Locomo


@pytest.fixture
def real(samples, monkeypatch):
    monkeypatch.setattr(files, "data_file", lambda _: samples / "locomo" / "locomo10.json")
    assert files.is_fetched("locomo")  # it matches the pin
    return json.loads(files.data_file("locomo").read_bytes())


def loaded():
    return {entry: entry.load() for entry in Locomo().sampled()}


def test_every_question_and_turn_is_kept(real):
    samples = loaded()
    assert [each.question for each in samples.values()] == [asked["question"] for item in real for asked in item["qa"]]
    assert len({entry.id for entry in samples}) == 1986
    assert sum({entry.history: entry.size.turns for entry in samples}.values()) == 5882
    assert Counter(entry.rule for entry in samples) == {"fact": 1221, "time": 321, "abstention": 444}


def test_each_quirk_is_named(real):
    found, samples = defaultdict(list), {}
    for entry, sample in loaded().items():
        samples[place := f"{entry.history[5:]}:{sample.fields['number']}"] = sample
        for quirk in sample.quirks:
            found[quirk.partition(",")[0] if "Adversarial" not in quirk else quirk[:16]].append(place)
    assert found == {
        "An evidence id names no turn": ["42:59", "42:89", "47:39"],
        "Evidence ids are misspelt or run together": ["26:38", "43:19", "49:32", "49:39", "49:47", "50:70"],
        "The data gives no evidence": ["26:31", "26:47", "50:40", "50:43"],
        "Adversarial, but": ["26:168", "26:179"],
        "Adversarial, tho": ["30:96"],
        "A repeat of an earlier question": [f"48:{number}" for number in range(90, 101)],
    }
    unknown = [samples[place].fields["unknown_evidence"] for place in ("42:59", "42:89", "47:39")]
    assert unknown == [["D10:19"], ["D"], ["D4:36"]]
    assert [len(samples[place].evidence) for place in ("42:59", "26:38", "43:19", "49:39", "50:70")] == [6, 2, 7, 4, 1]
    assert samples["26:168"].expected == samples["26:179"].expected == "No"


def test_ids_stay_when_a_fork_removes_questions(real, tmp_path, monkeypatch):
    def questions():
        return {entry.id: (entry.type, each.question, each.expected) for entry, each in loaded().items()}

    before = questions()
    for item in real:
        del item["qa"][61], item["qa"][0]  # in two conversations, the 62nd is asked again later
    (fork := tmp_path / "fork.json").write_text(json.dumps(real))
    monkeypatch.setattr(files, "data_file", lambda _: fork)
    after = questions()
    assert len(after) == len(before) - 20 and after.items() <= before.items()


@pytest.mark.slow
def test_a_conversation_runs_and_its_summary_accounts_for_every_question(real, tmp_path):
    summary = RunFolder(run_here(tmp_path, "in-memory", "locomo", only="conv-26:*").folder).summary("locomo")
    assert (summary["extra"]["score"]["total"], summary["extra"]["not_applicable"]) == (152, 47)
    assert any(note.startswith("Adversarial, but") and "2 questions" in note for note in summary["notes"])
