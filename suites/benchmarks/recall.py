"""A small benchmark of LongMemEval's shape, generated from recall.toml and recall_store.toml."""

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

_HISTORIES = ("recall", "recall_store")
_MARKS = "*>-^ "
_SESSIONS = 60
_ASIDES = 2  # turns of small talk on each story's topic
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # strftime's depend on the locale


class Recall(Benchmark):
    """Questions on invented chat histories, among look-alikes. Needs no download."""

    title = "Recall"
    version = 3

    def sampled(self) -> Sequence[Entry]:
        return stratified(_generated(), self.options.limit, self.options.seed, by_type)


@cache
def _generated() -> list[Entry]:
    """The same whatever the seed, which only chooses among them. Any change needs a new `Recall.version`."""
    return [
        entry for name in _HISTORIES for entry in _entries(name, read_toml(Path(__file__).with_name(f"{name}.toml")))
    ]


def _entries(history: str, source: dict[str, Any]) -> Iterator[Entry]:
    draw, talk = random.Random(history), source["small_talk"]
    stories = [(kind, name, script) for kind, each in source["stories"].items() for name, script in each.items()]
    days = [datetime(2024, 1, 8, 8) + timedelta(days=day) for day in sorted(draw.sample(range(340), _SESSIONS))]
    dates = [_date(day + timedelta(minutes=draw.randrange(720))) for day in days]
    # The session, the story if any, and the line with its marks.
    lines = [(n, "", draw.choice(talk["forms"]).format(topic)) for topic in talk["topics"] for n in (0, _SESSIONS - 1)]
    busy = range(1, _SESSIONS - 1)  # so that neither the oldest turns nor the newest hold an answer
    answers = {}
    for _, story, script in stories:
        said = [each for line in script["said"] for each in _repeated(line, source.get("rewordings", ()))]
        slots = _slots(" ".join(said), source.get("slots", {}), draw)
        sessions = sorted(draw.sample(busy, len(said)))
        placed = [(n, story, line.format_map(slots)) for n, line in zip(sessions, said, strict=True)]
        marked = [days[n] for n, _, line in placed if line.startswith("*")]
        answers[story] = script["answer"].format(days=(marked[-1] - marked[0]).days, **slots)
        lines += placed
        if topic := script.get("topic"):
            lines += [(draw.choice(busy), "", form.format(topic)) for form in draw.sample(talk["forms"], _ASIDES)]
    for crowd in source.get("crowds", {}).values():
        lines += [(draw.choice(busy), "", crowd["form"].format(*row.split(", "))) for row in crowd["rows"]]
    draw.shuffle(lines)
    lines.sort(key=lambda line: line[0])
    turns: list[Turn] = []
    latest: dict[str, int] = {}  # each story's last position so far
    for position, (n, story, line) in enumerate(lines):
        words, live, old = line.lstrip(_MARKS), ">" in line[:2], latest[story] if "^" in line[:2] else None
        turns.append(Turn(session=n, date=dates[n], speaker="user", words=words, live=live, replaces=old))
        latest[story] = position
    for kind, story, script in stories:
        own = [position for position, (_, owner, _) in enumerate(lines) if owner == story]
        told = [position for position in own if turns[position].live]
        stale = frozenset(position for position in own if lines[position][2].startswith("-"))
        load = partial(
            Sample,
            turns=turns,
            question=script["ask"],
            expected=answers[story],
            evidence=frozenset(position for position in own if lines[position][2].startswith("*")),
            stale=stale,
            told=told,
            date=_date(days[-1] + timedelta(days=2)),
        )
        size, rule = Size.of(turns), "update" if stale else rule_for(kind)
        yield Entry(id=f"{kind}:{story}", type=kind, rule=rule, history=history, size=size, load=load, told=len(told))


def _repeated(line: str, rewordings: Sequence[str]) -> list[str]:
    if line.startswith("~ "):
        return [form.format(line[2:]) for form in rewordings]
    times = re.fullmatch(r"(\d+)x (.*)", line)
    return [times[2]] * int(times[1]) if times else [line]


def _slots(text: str, values: dict[str, str], draw: random.Random) -> dict[str, str]:
    """A different value for each of {name1}, {name2} and so on."""
    drawn = {kind: draw.sample(words.split(), 4) for kind, words in values.items()}
    return {f"{kind}{n}": drawn[kind][int(n) - 1] for kind, n in re.findall(r"\{([a-z]+)(\d)\}", text)}


def _date(moment: datetime) -> str:
    return f"{moment:%Y/%m/%d} ({_WEEKDAYS[moment.weekday()]}) {moment:%H:%M}"
