"""The matcher: seeded properties, other scripts, and JavaScript's ways against a real Node."""

import json
import random
import re
import struct
import subprocess
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from omh_lib.run.shrinker import shrink
from omh_tools.regress import javascript
from omh_tools.regress.matcher import matches
from omh_tools.regress.reader import parse
from omh_tools.regress.words import affirmed, occurs, tokens

seeded = settings(derandomize=True, database=None, max_examples=40, deadline=None)
ascii_text = st.text("abXY09'' _-.\n\x1c\x00", max_size=20) | st.text(list(map(chr, range(128))), max_size=20)
words = st.lists(st.sampled_from(["red", "kite", "mill", "7", "anna's"]), min_size=1, max_size=4).map(" ".join)
negations = st.sampled_from(["no", "not", "never", "without", "don't", "Isn’t", "cannot"])


@seeded
@given(ascii_text)
def test_on_ascii_the_tokens_are_engram_s(text):
    assert list(tokens(text)) == re.findall(r"[a-z0-9]+(?:'[a-z0-9]+)?", text.lower())


@seeded
@given(ascii_text, words, st.sampled_from([" ", "_", " -- ", ",\r"]))
def test_a_phrase_is_found_whole_in_any_case_and_spacing(around, phrase, gap):
    assert occurs(phrase, f"{around} {phrase.upper().replace(' ', gap)} {around}")
    assert not occurs(phrase, f"q{phrase}") and not occurs(phrase, f"{phrase}q")
    assert affirmed(phrase, f"{around}. {phrase.replace(' ', gap)}; {around}")


@seeded
@given(words, negations, st.integers(0, 9))
def test_a_negation_reaches_seven_tokens_and_stops_at_a_boundary(phrase, negation, distance):
    between = "very " * distance
    assert affirmed(phrase, f"{negation} {between}{phrase}") == (distance >= 7)
    for shield in ("but", "only", ".", "\n"):
        assert affirmed(phrase, f"{negation} {shield} {between}{phrase}")
    for ending in (f", {negation} only", f" was {negation}"):
        assert occurs(phrase, phrase + ending) and not affirmed(phrase, phrase + ending)
        assert affirmed(phrase, f"{phrase}{ending}. {phrase}")


@seeded
@given(st.text("aéÅñçžệйёάガパ한글東京ก่าकि ", max_size=12))
def test_composition_and_case_change_no_token(text):
    assert tokens(unicodedata.normalize("NFD", text)) == tokens(text) == tokens(text.upper())
    assert occurs(text, f"({text})") == bool(text.strip())


@seeded
@given(st.sets(st.integers(0, 39), max_size=6))
def test_shrinking_keeps_exactly_what_is_needed(needed):
    assert shrink(range(40), needed.issubset) == sorted(needed)


def test_every_script_counts_and_only_accents_fold():
    for phrase, right, wrong in (
        ("東京", "あなたは東京に住んでいます。", "あなたは大阪に住んでいます。"),
        ("パン", "ﾊﾟﾝが好き", "バンが好き"),
        ("Porto", "Portoに住む", "Portoaに住む"),
        ("서울", "서울에 삽니다", "부산에 삽니다"),
        ("Москва", "Это МОСКВА.", "Это Москвариум."),
        ("Cadiz", "en Cádiz", "en Ca diz"),
        ("Łódź", "Lodz", "Odz"),
        ("مكتبة", "مَكْتَبَة", "مدرسة"),
        ("किला", "यह किला है", "यह केला है"),
        ("ม้า", "ฉันมีม้า", "ฉันมา"),
    ):
        assert affirmed(phrase, right) and not occurs(phrase, wrong), phrase


def test_engram_s_crude_spots_are_kept():
    assert not affirmed("blue", "It is blue, not red")
    assert not affirmed("2.5", "It is 2.5") and occurs("2.5", "It is 2.5")
    assert not occurs("Anna", "Anna's") and not occurs("?!", "?!")
    memory = {"status": "active", "content": "kite", "value": {"b": 2.0, "1": "x\ty"}}
    assert matches({"valueContains": "1 x ty b 2"}, memory) and not matches({"valueContains": "kite"}, memory)
    assert matches({"subject": "--"}, memory) and not matches({"subject": "kite"}, memory)


def test_json_replacement_and_trimming_are_a_real_node_s():
    draw = random.Random(7)

    def text(pieces, most):
        return "".join(draw.choices(pieces, k=draw.randint(1, most)))

    numbers = [struct.unpack("d", draw.randbytes(7) + bytes([draw.randrange(0x3D, 0x46)]))[0] for _ in range(200)]
    keyed = [{text("012a-", 3): text('a"\\\t\x7f\u2028é😀\ud800', 4) for _ in range(4)} for _ in range(50)]
    values = [
        *numbers,
        *keyed,
        2.0,
        -0.0,
        1e21,
        1e20,
        1e-6,
        1e-7,
        2**60,
        {"a": 1, "4294967295": 2, "4294967294": [None]},
    ]
    swaps = [[text("aAb. ", 9), text("ab.", 2), text(["$", "&", "`", "'", "1", "\\", "x"], 5)] for _ in range(300)]
    padded = [f"{chr(code)}x" for code in (*range(0xA1), *range(0x2000, 0x2030), 0x180E, 0x3000, 0xFEFF)]
    script = """
        const [values, swaps, padded] = JSON.parse(require("fs").readFileSync(0));
        const swap = ([text, from, to]) => text.replace(new RegExp(from.replaceAll(".", "[.]"), "gi"), to);
        const written = values.map((value) => JSON.stringify(value));
        console.log(JSON.stringify([written, swaps.map(swap), padded.map((text) => text.trim())]));
    """
    sent = json.dumps([values, swaps, padded]).encode()
    assert json.loads(subprocess.run(["node", "-e", script], input=sent, capture_output=True, check=True).stdout) == [
        list(map(javascript.stringify, parse(sent)[0])),
        [javascript.replace(*each, longest=1000) for each in swaps],
        list(map(javascript.trim, padded)),
    ]
