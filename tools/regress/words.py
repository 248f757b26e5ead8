"""How version 2 finds a phrase in a text. On ASCII this is Engram's rule, to the letter."""

import re
import unicodedata
from functools import cache, lru_cache

Tokens = tuple[str, ...]

_TOKEN = re.compile("[^ ']+(?:'[^ ']+)?")
_CLAUSE_END = re.compile("[.!?;\n]")
# Marks that a writer may leave out: accents, Hebrew and Arabic vowel points, and variation selectors.
# Those of other scripts stay, as they make another word: パン is not バン.
_ACCENT = re.compile(
    "[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\U000e0100-\U000e01ef"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670]"
)
_UNDECOMPOSED = str.maketrans("’øłđħı", "'oldhi")
# These put no space between words, or between a word and its particles, so each character is a token.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")

_WINDOW = 7
_BOUNDARIES = {"but", "however", "instead", "rather", "yet"}
_AUXILIARIES = {
    *("is", "are", "was", "were", "do", "does", "did", "has", "have", "had"),
    *("can", "could", "will", "would", "should"),
}
_NEGATIONS = {
    *("no", "not", "never", "neither", "nor", "without", "cannot", "can't", "couldn't", "don't", "doesn't", "didn't"),
    *("isn't", "aren't", "wasn't", "weren't", "hasn't", "haven't", "hadn't", "won't", "wouldn't", "shouldn't"),
}


@cache
def _spaced(character: str) -> str:
    if character != "'" and unicodedata.category(character)[0] not in "LMN":
        return " "
    return f" {character} " if unicodedata.name(character, "").startswith(_UNSPACED) else character


@lru_cache(maxsize=1024)
def tokens(text: str) -> Tokens:
    folded = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_UNDECOMPOSED)
    return tuple(_TOKEN.findall("".join(map(_spaced, unicodedata.normalize("NFC", folded)))))


def occurs(phrase: str, text: str) -> bool:
    return bool(tokens(phrase)) and f" {' '.join(tokens(phrase))} " in f" {' '.join(tokens(text))} "


def affirmed(phrase: str, text: str) -> bool:
    """Whether the phrase occurs within one clause, with no negation close by."""
    wanted = tokens(phrase)
    for clause in map(tokens, _CLAUSE_END.split(text) if occurs(phrase, text) else ()):
        for start in (place for place, token in enumerate(clause) if token == wanted[0]):
            end = start + len(wanted)
            if clause[start:end] == wanted and not _negated(
                clause[max(start - _WINDOW, 0) : start], clause[end : end + 2]
            ):
                return True
    return False


def _negated(before: Tokens, after: Tokens) -> bool:
    near = before[max((place + 1 for place, token in enumerate(before) if token in _BOUNDARIES), default=0) :]
    if any(token in _NEGATIONS and near[place + 1 : place + 2] != ("only",) for place, token in enumerate(near)):
        return True
    first, second, *_ = (*after, "", "")
    return first in _NEGATIONS or (first in _AUXILIARIES and second in _NEGATIONS)
