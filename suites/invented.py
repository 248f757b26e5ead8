"""Words that appear nowhere else, so that finding one can't be a coincidence."""

import random


def word(seed: str) -> str:
    """The same twelve letters and digits for the same seed: one token to any word splitter."""
    draw = random.Random(seed).choice
    syllables = "".join(draw("bdfgklmnprstvz") + draw("aeiou") for _ in range(4))
    return syllables + "".join(draw("23456789") + draw("hjqwxy") for _ in range(2))
