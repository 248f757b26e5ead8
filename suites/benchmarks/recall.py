"""A small benchmark of LongMemEval's shape, generated from recall.toml."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

from omh_lib.common.files import read_toml

from .samples import Entry, Sample, Size, Turn, by_type, rule_for, stratified
from .suite import Benchmark

_SESSIONS = 60
_ASIDES = 2  # turns of small talk on each story's topic
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # strftime's depend on the locale


class Recall(Benchmark):
    """Questions on an invented chat history, among look-alikes. Needs no download."""

    title = "Recall"

    def sampled(self) -> Sequence[Entry]:
        return stratified(_generated(), self.options.limit, self.options.seed, by_type)


@cache
def _generated() -> list[Entry]:
    """The same whatever the seed, which only chooses among them. Any change needs a new `Recall.version`."""
    return list(_entries(read_toml(Path(__file__).with_suffix(".toml"))))


def _entries(source: dict[str, Any]) -> Iterator[Entry]:
    draw, talk = random.Random("recall"), source["small_talk"]
    stories = [(kind, name, script) for kind, each in source["stories"].items() for name, script in each.items()]
    days = [datetime(2024, 1, 8, 8) + timedelta(days=day) for day in sorted(draw.sample(range(340), _SESSIONS))]
    dates = [_date(day + timedelta(minutes=draw.randrange(720))) for day in days]
    # The session, the story if any, and the line with its marks.
    lines = [(n, "", draw.choice(talk["forms"]).format(topic)) for topic in talk["topics"] for n in (0, _SESSIONS - 1)]
    busy = range(1, _SESSIONS - 1)  # so that neither the oldest turns nor the newest hold an answer
    answers = {}
    for _, story, script in stories:
        slots = _slots(" ".join(script["said"]), source["slots"], draw)
        sessions = sorted(draw.sample(busy, len(script["said"])))
        placed = [(n, story, line.format_map(slots)) for n, line in zip(sessions, script["said"], strict=True)]
        marked = [days[n] for n, _, line in placed if line.startswith("*")]
        answers[story] = script["answer"].format(days=(marked[-1] - marked[0]).days, **slots)
        lines += placed
        lines += [(draw.choice(busy), "", form.format(script["topic"])) for form in draw.sample(talk["forms"], _ASIDES)]
    draw.shuffle(lines)
    lines.sort(key=lambda line: line[0])
    turns = [
        Turn(session=n, date=dates[n], speaker="user", words=line.lstrip("*> "), live=">" in line[:2])
        for n, _, line in lines
    ]
    for kind, story, script in stories:
        own = [position for position, (_, owner, _) in enumerate(lines) if owner == story]
        told = [position for position in own if turns[position].live]
        load = partial(
            Sample,
            turns=turns,
            question=script["ask"],
            expected=answers[story],
            evidence=frozenset(position for position in own if lines[position][2].startswith("*")),
            told=told,
            date=_date(days[-1] + timedelta(days=2)),
        )
        size, rule = Size.of(turns), rule_for(kind)
        yield Entry(id=f"{kind}:{story}", type=kind, rule=rule, history="recall", size=size, load=load, told=len(told))


def _slots(text: str, values: dict[str, str], draw: random.Random) -> dict[str, str]:
    """A different value for each of {name1}, {name2} and so on."""
    drawn = {kind: draw.sample(words.split(), 4) for kind, words in values.items()}
    return {f"{kind}{n}": drawn[kind][int(n) - 1] for kind, n in re.findall(r"\{([a-z]+)(\d)\}", text)}


def _date(moment: datetime) -> str:
    return f"{moment:%Y/%m/%d} ({_WEEKDAYS[moment.weekday()]}) {moment:%H:%M}"
