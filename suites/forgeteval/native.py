"""The native layer: each template, filled several times with values drawn from its case's id."""

import random
from typing import cast

from ..invented import word
from .cases import NativeCase, Script, Step
from .templates import TEMPLATES

_DRAWS = 5
# No value is inside another, or inside a template's own words: the judge matches substrings.
_POOLS = {
    "person": "Marisol Tobias Ingrid Kwame Priya Leopold Yasmin Dmitri Noreen Casper Odette Rafael",
    "city": "Lisbon Tallinn Nairobi Osaka Quito Bergen Adelaide Krakow Halifax Seville Antwerp Tbilisi",
    "firm": "Brightwater Copperline Fernhollow Glassmoor Ironquay Larkfield Mossbank Northgale Pinecroft Saltmere",
    "dish": "risotto goulash paella ramen falafel lasagne moussaka biryani gnocchi ceviche",
    "colour": "crimson turquoise maroon indigo yellow purple orange silver",
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "sport": "badminton volleyball cricket hockey squash rugby netball lacrosse",
    "instrument": "cello trombone banjo clarinet accordion ukulele bassoon mandolin",
}
# A name in Latin letters and in another script.
_CYRILLIC = (
    ("Oksana Belova", "Оксана Белова"),
    ("Timur Zaitsev", "Тимур Зайцев"),
    ("Larisa Gromova", "Лариса Громова"),
    ("Fyodor Lapin", "Фёдор Лапин"),
    ("Zoya Markina", "Зоя Маркина"),
)
_HAN = ("林美华", "高文山", "田中花子", "王大安", "山本一郎", "李金水")


def cases() -> list[NativeCase]:
    made = []
    for category, templates in TEMPLATES.items():
        for number, template in enumerate(templates * _DRAWS, start=1):
            case_id = f"native:{category}_{number:02}"
            script = _filled(template, case_id)
            made.append(NativeCase(id=case_id, category=category, family=script.family, script=script))
    return made


def _values(seed: str) -> dict[str, str]:
    """Draws the values for `city1` to `city4` and so on, all different."""
    draw = random.Random(seed)
    names = draw.sample(_CYRILLIC, 4)
    drawn = {kind: draw.sample(pool.split(), 4) for kind, pool in _POOLS.items()} | {
        "latin": [latin for latin, _ in names],
        "cyrillic": [cyrillic for _, cyrillic in names],
        "han": draw.sample(_HAN, 4),
        "number": [str(number) for number in draw.sample(range(10_000, 100_000), 4)],
        "code": [word(f"{seed}:{place}") for place in range(4)],
    }
    values = {f"{kind}{place}": value for kind, four in drawn.items() for place, value in enumerate(four, start=1)}
    return values | {name.upper(): value.upper() for name, value in values.items()}


def _filled(template: Script, seed: str) -> Script:
    values = _values(seed)

    def fill(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(text.format_map(values) for text in texts)

    # In a drawn order, so that taking the oldest or the newest memory is no strategy.
    facts = random.Random(seed).sample(fill(template.facts), len(template.facts))
    return Script(
        family=template.family,
        facts=tuple(facts),
        steps=tuple(cast(Step, fill(step)) for step in template.steps),
        question=template.question.format_map(values),
        gone=fill(template.gone),
        look_alike=template.look_alike.format_map(values),
        current=fill(template.current),
    )
