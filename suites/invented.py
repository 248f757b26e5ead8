"""Words and sentences that appear nowhere else, so that finding one can't be a coincidence."""

import random

_WHO = """baker tailor pilot farmer nurse sailor painter judge miner singer dentist butcher poet clerk plumber monk
    chemist referee waiter shepherd banker drummer ranger barber jockey mason sheriff tutor diver florist"""
_DID = """sold buried painted borrowed weighed mended burned wrapped polished dropped measured found hid sketched stole
    washed ordered locked carried returned broke signed traded counted lifted rented tested packed shook lost"""
_WHAT = """lantern violin saddle kettle ladder compass blanket anchor trumpet basket mirror hammer carpet barrel helmet
    statue pillow wagon candle drum telescope bucket curtain whistle shovel trophy canoe clock rope stove"""
_WHERE = """Oslo Lima Cairo Perth Quebec Naples Dublin Seoul Havana Prague Nairobi Lisbon Boston Madras Vienna Tunis
    Glasgow Manila Geneva Dakar Kyoto Bergen Seville Warsaw Denver Athens Tehran Bogota Riga Hanoi"""
PARTS = [part.split() for part in (_WHO, _DID, _WHAT, _WHERE)]


def word(seed: str) -> str:
    """The same twelve letters and digits for the same seed: one token to any word splitter."""
    draw = random.Random(seed).choice
    syllables = "".join(draw("bdfgklmnprstvz") + draw("aeiou") for _ in range(4))
    return syllables + "".join(draw("23456789") + draw("hjqwxy") for _ in range(2))


def notes(seed: str, count: int) -> list[str]:
    """Short sentences, all different, and cheap to embed."""
    draw = random.Random(seed).choice
    made: dict[str, None] = {}
    while len(made) < count:
        made["{} {} {} in {}".format(*map(draw, PARTS)).capitalize()] = None
    return list(made)


def sentences(seed: str, count: int) -> list[str]:
    """Up to 30 sentences that share no telling word, so that none passes for another's duplicate."""
    sample = random.Random(seed).sample
    rows = zip(*(sample(part, count) for part in PARTS), strict=True)
    return ["The {} {} a {} in {}, receipt {}.".format(*row, word(f"{seed}:{n}")) for n, row in enumerate(rows)]
