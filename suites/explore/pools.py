"""Small pools of names, texts and sizes, built to collide. Uniformly random ones would never meet."""

import unicodedata
import zlib

from ..invented import PARTS

_LONG_NAME = "customer-accounts-for-the-northern-and-eastern-regions-and-their-partners"
_CHOICES = 29  # a prime, and no more than the words in each part

# Each family holds names that some way of storing or matching them takes for the same.
SCOPES: tuple[tuple[str, ...], ...] = (
    ("team", "Team", "TEAM"),  # folded case
    ("team", "team1", "team12", "my-team"),  # a prefix, a suffix or a substring
    ("a_b", "axb", "a-b", "a.b"),  # LIKE, a regular expression or a slug
    ("a%", "ab", "a*", "a?"),  # LIKE or a glob
    ("*", "%", "_"),
    ("default", "all", "global", "shared"),  # a name that the system keeps for itself
    ("0", "null", "None", "false"),  # a name that is taken for no name
    (f"{_LONG_NAME}-1", f"{_LONG_NAME}-2", _LONG_NAME[:32]),  # truncation
    ("org", "org:a", "org/a", "org|a"),  # a separator in a compound key
    ("café", unicodedata.normalize("NFD", "café"), "cafe", "caf"),  # normalising, or dropping all but ASCII
    ("東京", "大阪", "équipe"),
    ("1", "01", "1.0", "10"),  # read as a number
    ("o'brien", 'o"brien', "obrien", "o\\brien"),  # quoting
    ("ab", "ba", "Aa", "BB"),  # a weak hash
    ("my team", "my_team", "myteam", "my  team"),
    ("a,b", "a", "b", "a b"),  # a list in one field
    ("a+b", "a%20b", "a&b", "a#b"),  # a URL
)
KEYS = ("k1", "K1", "k10", "k_1")
METADATA = ({"colour": "teal"}, {"colour": "plum", "shelf": "upper left"}, {"shelf": "lower right"})
# Real code pages or caps at round numbers. Each size is at one, or just past it.
SIZES = {
    "small": (6, 10, 11, 12, 17, 20, 21, 26, 33),
    "medium": (50, 51, 64, 65, 70, 100),
    "hundred": (101, 103, 129, 130),
    "large": (200, 201, 257, 260),
    "huge": (1001, 1025, 1030),
}
KS = (1, 2, 3, 5, 10, 20, 25, 50, 100, 150)


def text_families(plain: str, other: str) -> list[list[str]]:
    """Texts that a hash, a cache, a duplicate filter or a truncation takes for the same, made from two sentences."""
    stem, words = plain.removesuffix("."), plain.removesuffix(".").split()
    swapped = " ".join([words[0], words[4], *words[2:4], words[1], *words[5:]])

    def padded(length: int) -> str:
        return f"{plain} {'. '.join(filler(plain, length // 20))}"[:length].rpartition(" ")[0]

    return [
        [plain, plain.lower(), plain.upper()],
        [plain, stem, f"{stem}?", plain.replace(" ", "  ", 1)],
        [f"{padded(140)} on Monday.", f"{padded(140)} on Friday.", f"{padded(140)}. {other}"],
        [f"{padded(420)}. It went north.", f"{padded(420)}. {other}"],
        [f"{padded(1100)}. It went north.", f"{padded(1100)}. {other}"],
        [plain, f"{swapped}.", f"It is not true that {plain.lower()}"],
        [f"12 times: {plain}", f"2 times: {plain}", f"21 times: {plain}"],
        [f"{stem} at the café.", unicodedata.normalize("NFD", f"{stem} at the café."), f"{stem} at the cafe."],
        [f"{stem} 東京 🙂", f"{stem} 大阪 🙃", "東京の倉庫", "大阪の倉庫"],
        [f"{stem}: 100% 'done'", f'{stem}: 100_ "done"', f"{stem} \\n C:\\new", f"{stem} <b>&amp;</b>"],
        [f"{plain}\n{other}", f"{plain}\n\n{other}", f"{plain}\t{other}", plain],
        [f'{{"note": "{stem}"}}', "null", "0", "42"],
        [plain, f"{plain} {other}", f"{other} {plain}"],
    ]


def filler(name: str, count: int) -> list[str]:
    """Short sentences, of which any two among 841 share one word at most. A smaller count gives the first of them.

    A saved sequence names these by `name` and `count` alone, so they must never change.
    """
    first, texts = zlib.crc32(name.encode(errors="replace")), []
    for number in range(first, first + count):
        a, b, c = (number // _CHOICES**power for power in range(3))
        picks = (a, a + b, a + 2 * b + c, a + 3 * b + 2 * c)
        words = (part[pick % _CHOICES] for part, pick in zip(PARTS, picks, strict=True))
        texts.append("{} {} {} in {}".format(*words).capitalize())
    return texts


def clause(note: str) -> str:
    """A text of `filler` with its articles and capitals."""
    who, did, what, _, where = note.split()
    return f"The {who.lower()} {did} a {what} in {where.title()}"


def crowd(text: str, count: int) -> list[str]:
    return [f"{text} {number}" for number in range(1, count + 1)]
