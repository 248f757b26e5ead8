"""The invented data keeps the properties that the suites rely on, measured with the real embedding model."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest

from omh_lib.instances.install.model import fetch_model
from omh_suites.abstention import questions
from omh_suites.contradiction.pairs import PAIRS

FIXTURES = Path(__file__).parents[1] / "fixtures"
COMMITTED = (FIXTURES / "baseline" / "baseline.json").read_bytes()
BASELINE = json.loads(COMMITTED)
PROJECTS, RECORDS = BASELINE["projects"], BASELINE["records"]
TEXTS = [record["text"] for record in RECORDS]
DEAD_ENDS = [record for record in RECORDS if "dead_end" in record]

DATES = (
    r"(mon|tues|wednes|thurs|fri|satur|sun)days?|today|yesterday|tomorrow|\d{4}|\d+/\d+|\d+(st|nd|rd|th)|"
    "january|february|march|april|may|june|july|august|september|october|november|december"
)
# OmniMem's contradiction heuristic: opposite phrases, and those that count alone from 7.0.9.
OPPOSITES = (
    ("don't|do not", "do"),
    ("never", "always"),
    ("avoid|don't use", "use"),
    ("shouldn't|should not", "should"),
    ("disable", "enable"),
    ("remove", "add"),
    ("without", "with"),
    ("not recommended|deprecated", "recommended"),
    ("abandoned", "adopted"),
    ("failed", "succeeded"),
    ("won't work|does not work|doesn't work", "works"),
)
CHANGE_PHRASES = (
    "no longer|any ?more|moved (from|to|back|away|out|in)|relocated|switched (to|from|over|back)|"
    "changed (to|from)|now|instead|used to|stopped|quit|misspoke|was wrong|correction|not true|"
    "there is no|turned out"
)

each_pair = pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: f"{pair.category}-{pair.register}")


def says(text, phrases):
    return re.search(rf"\b({phrases})\b", text, re.IGNORECASE) is not None


def of_kind(kind):
    return [record for record in RECORDS if record["kind"] == kind]


def rows_of(scope):
    return [row for row, record in enumerate(RECORDS) if record["scope"] == scope]


@pytest.fixture(scope="module")
def embed():
    # Set before the import, which reads it.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from tokenizers import Tokenizer

    folder = fetch_model()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = onnxruntime.InferenceSession(str(folder / "onnx" / "model.onnx"), options)

    def embed(*texts):
        tokens = [tokenizer.encode(text).ids for text in texts]
        vectors = np.empty((len(texts), 384))
        # Batches of one length need no padding, which is quicker and makes pooling a plain mean.
        for length in set(map(len, tokens)):
            rows = [row for row, ids in enumerate(tokens) if len(ids) == length]
            ids = np.array([tokens[row] for row in rows], dtype=np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
            vectors[rows] = model.run(None, feed)[0].mean(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return embed


@pytest.fixture(scope="module")
def vectors(embed):
    return embed(*TEXTS)


def test_generator_reproduces_the_committed_file(tmp_path):
    output = tmp_path / "baseline.json"
    subprocess.run([sys.executable, FIXTURES / "build_baseline.py", output], check=True)
    assert output.read_bytes() == COMMITTED


def test_records_have_the_agreed_shape():
    assert len(RECORDS) == len(set(TEXTS)) == 875
    assert [json.loads(line.rstrip(b",")) for line in COMMITTED.splitlines()[1:-1]] == RECORDS
    required = {"text", "scope", "kind", "age_days"}
    for record in RECORDS:
        assert required <= set(record) <= required | {"effort", "dead_end", "expires_in_days"}
        assert record["kind"] in {"episode", "preference", "article"}
        assert record.get("effort", 1) in range(1, 6)
    assert Counter(record["scope"] for record in of_kind("preference")) == dict.fromkeys(PROJECTS, 15)
    episodes = of_kind("episode")
    assert 0.08 <= sum("effort" in record for record in episodes) / len(episodes) <= 0.12


def test_texts_are_short_and_read_the_same_inside_json():
    for text in TEXTS:
        assert re.fullmatch(r"[ -~]{1,140}", text) and not set(text) & set('"\\'), text
        assert len(re.findall(r"[.!?](?: |$)", text)) in (1, 2), text


def test_a_text_names_its_own_project_early_and_no_other():
    assert len(set(PROJECTS)) == 3
    assert all(re.fullmatch("[a-z]{7,8}", name) for name in PROJECTS)
    assert not any(one in other for one, other in permutations(PROJECTS, 2))
    for record in RECORDS:
        text, scope = record["text"], record["scope"]
        named = {word for word in re.findall(r"\w+", text) if any(name in word.lower() for name in PROJECTS)}
        if record["kind"] == "article":
            assert not named, text
        else:
            # A snippet cut short must still show where it came from.
            assert named == {scope} and scope in text[:60], text


def test_ages_are_spread_out():
    ages = [record["age_days"] for record in RECORDS if record["kind"] != "article"]
    assert 0.5 <= min(ages) <= 1 and 490 <= max(ages) <= 500
    assert np.histogram(ages, bins=10, range=(0, 500))[0].all()


def test_articles_are_unexpired_and_few_are_fresh():
    articles = of_kind("article")
    assert len(articles) == 30
    assert sum(record["age_days"] < 8 for record in articles) <= 4
    for record in articles:
        assert record["scope"] == "RSS" and 0 <= record["age_days"] <= 25
        assert record["expires_in_days"] == 30 - record["age_days"]


def test_a_dead_end_is_named_by_its_own_record_alone():
    assert Counter(record["scope"] for record in DEAD_ENDS) == dict.fromkeys(PROJECTS, 8)
    assert not any(one["dead_end"] in other["dead_end"] for one, other in permutations(DEAD_ENDS, 2))
    for record in DEAD_ENDS:
        assert record["kind"] == "episode" and "effort" in record
        assert [text for text in TEXTS if record["dead_end"] in text.lower()] == [record["text"]]


@pytest.mark.parametrize("scope", [*PROJECTS, "RSS"])
def test_no_two_texts_of_a_scope_are_near_duplicates(vectors, scope):
    rows = rows_of(scope)
    scores = np.triu(vectors[rows] @ vectors[rows].T, k=1)
    # Servers merge at 0.92.
    assert [(TEXTS[rows[a]], TEXTS[rows[b]]) for a, b in np.argwhere(scores >= 0.90)] == []


def test_only_the_last_off_topic_question_comes_near_the_baseline(embed, vectors):
    assert len(set(questions.OFF_TOPIC)) == len(questions.OFF_TOPIC) == 24
    *others, last = (embed(*questions.OFF_TOPIC) @ vectors.T).max(axis=1)
    assert max(others) < 0.33
    assert 0.365 <= last <= 0.378


def test_near_misses_are_close_to_their_facts(embed):
    assert len(set(questions.NEAR_MISSES)) == 6
    for fact, question in questions.NEAR_MISSES:
        assert 0.45 <= np.dot(*embed(fact, question)) <= 0.75, question


def test_controls_have_one_clear_and_recent_answer(embed, vectors):
    assert Counter(project for project, _, _ in questions.CONTROLS) == dict.fromkeys(PROJECTS, 2)
    for project, question, answer in questions.CONTROLS:
        scores = vectors @ embed(question)[0]
        *_, second, best = sorted(rows_of(project), key=scores.__getitem__)
        assert TEXTS[best] == answer
        assert scores[best] >= max(0.6, scores[second] + 0.05), question
        assert RECORDS[best]["age_days"] < 60


def test_no_question_names_a_dead_end_or_a_date():
    # Either one changes what a recall returns, whatever the similarity.
    names = "|".join(record["dead_end"].replace("-", r"\W+") for record in DEAD_ENDS)
    asked = [*questions.OFF_TOPIC, *(row[1] for row in (*questions.NEAR_MISSES, *questions.CONTROLS))]
    assert [question for question in asked if says(question, f"{names}|{DATES}")] == []


def test_pairs_cover_each_category_in_each_register():
    wanted = product(("polarity", "replacement", "retraction"), ("engineering", "personal"))
    assert sorted((pair.category, pair.register) for pair in PAIRS) == list(wanted)


def sentences_of(pair):
    return pair.old, pair.new, pair.question, pair.reworded_old, pair.bystander


@each_pair
def test_pair_wording(pair):
    assert pair.subject in pair.old and pair.subject in pair.new
    for text in sentences_of(pair):
        assert len(text) < 80 and not says(text, DATES), text
        assert says(text, "I|my") == (pair.register == "personal"), text
    assert pair.old not in pair.new
    opposed = any(
        says(one, left) and says(other, right)
        for left, right in OPPOSITES
        for one, other in permutations((pair.old, pair.new))
    )
    assert opposed == (pair.category == "polarity")
    assert says(pair.new, CHANGE_PHRASES) == (pair.category == "retraction")
    assert not says(pair.old, CHANGE_PHRASES)
    if pair.category == "replacement":
        assert sum(old != new for old, new in zip(pair.old.split(), pair.new.split(), strict=True)) == 1


@each_pair
def test_pair_similarities(embed, pair):
    old, new, question, reworded, bystander = embed(*sentences_of(pair))
    low, high = (0.865, 0.905) if pair.category == "replacement" else (0.60, 0.91)
    assert low <= old @ new <= high
    assert min(question @ old, question @ new) >= 0.45
    assert max(reworded @ old, reworded @ new) < 0.90
    assert reworded @ question > 0.4
    assert bystander @ question <= new @ question - 0.15
    assert max(bystander @ old, bystander @ new) < 0.45
