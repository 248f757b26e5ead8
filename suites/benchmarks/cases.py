"""A benchmark's question, asked of the memory alone or of an agent that uses it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from omh_lib.api import Case, Check, Hit, Instance, Verdict
from omh_lib.common.excerpts import clip

from ..agents.agent import Agent
from ..agents.judge import Judge, Ruling
from ..agents.reply import Reply
from . import measures
from .samples import Entry, Sample, Turn
from .store import Store

_DEEP = 50  # hits to span top_k sessions with: the largest official cut-off


@dataclass(frozen=True)
class Examiners:
    agent: Agent
    judge: Judge


@dataclass
class Search:
    hits: list[str]
    ranking: measures.Ranking
    deep_ranking: measures.Ranking
    misleading: list[str]  # wrong answers that came before the evidence, and weren't marked as replaced
    ms: float


@dataclass
class Seen:
    sample: Sample
    refused: set[int] = field(default_factory=set)
    costs: Mapping[str, float] = field(default_factory=dict)  # of storing the history, if this case did that
    search: Search | None = None
    replies: list[Reply] = field(default_factory=list)  # the answer is the last
    answer_ms: float = 0
    ruling: Ruling | None = None


@dataclass(frozen=True, kw_only=True)
class Question(Case[Seen]):
    entry: Entry
    top_k: int
    examiners: Examiners | None = None
    prompt: str | None = None  # the user's own, with a place for the question
    # For estimates: how much the system will hand an agent, and whether this case is the one to store the history.
    memory_chars: float = 0
    opens_history: bool = True

    def drive(self, instance: Instance) -> Seen:
        seen = Seen(sample := self.entry.load())
        measurable = bool(sample.evidence) and self.entry.rule != "abstention"
        agent = self.examiners and self.examiners.agent
        if not (agent or measurable):
            return seen

        def stored(turn: Turn) -> tuple[Turn, str]:
            left_out = agent and (not agent.reads or (agent.writes and turn.live))
            return turn, "" if left_out else turn.text(with_reply=bool(agent))

        store = Store.holding(instance, self.entry.history, map(stored, sample.turns), self.top_k)
        store.notebook.scope = store.scope(sample.scope)
        seen.refused, seen.costs, store.costs = store.refused, store.costs, {}
        told_turns: dict[str, int] = {}  # positions, by key
        if agent and agent.writes:
            for position in sample.told:
                told = sample.turns[position]
                seen.replies.append(agent.turn(store.notebook, told.words, date=told.date))
                told_turns = dict.fromkeys(store.notebook.written, position) | told_turns
        if measurable and (not agent or agent.reads):
            seen.search = self._search(store, sample, told_turns)
        if self.examiners:
            started = time.perf_counter()
            reply = self.examiners.agent.turn(
                store.notebook, sample.question, date=sample.date, hint=sample.hint, template=self.prompt
            )
            seen.answer_ms = (time.perf_counter() - started) * 1000
            seen.replies.append(reply)
            judge = self.examiners.judge
            evidence = "\n".join(sample.turns[each].text(with_reply=True) for each in sorted(sample.evidence))
            seen.ruling = judge.rule(instance, self.entry.rule, sample.question, sample.expected, reply.text, evidence)
        return seen

    def _search(self, store: Store, sample: Sample, told: Mapping[str, int]) -> Search:
        def position(hit: Hit) -> int | None:
            return told.get(hit.source or hit.key) if (found := store.position(hit)) is None else found

        started = time.perf_counter()
        hits = store.search(sample.question, self.top_k)
        elapsed = (time.perf_counter() - started) * 1000
        hits = store.notebook.instance.whole(hits) if store.replaced else hits
        deep = sample.has_sessions and len(hits) == self.top_k < _DEEP
        deeper = store.search(sample.question, _DEEP) if deep else hits
        unmarked = [None if hit.outdated else position(hit) for hit in hits]
        first = next((place for place, turn in enumerate(unmarked) if turn in sample.evidence), len(hits))
        misleading = [hit.text for hit, turn in zip(hits[:first], unmarked, strict=False) if turn in sample.stale]
        return Search([hit.text for hit in hits], [*map(position, hits)], [*map(position, deeper)], misleading, elapsed)

    def judge(self, seen: Seen) -> Verdict:
        sample = seen.sample
        fields: dict[str, object] = {"question": sample.question, "expected": sample.expected, **seen.costs}
        fields |= {"unanswerable": True} if self.entry.rule == "abstention" else {}
        fields |= sample.fields
        quirks = [*sample.quirks]
        if seen.search and len(sample.evidence) > self.top_k:
            quirks.append(f"The evidence is more than {self.top_k} turns, so `recall_all@{self.top_k}` is out of reach")
        fields |= {"quirks": quirks} if quirks else {}
        if seen.refused:
            fields |= {"refused_turns": len(seen.refused), "refused_evidence": len(seen.refused & sample.evidence)}
        if search := seen.search:
            retrieval = measures.up_to(self.top_k, search.ranking, sample.evidence)
            if sample.has_sessions:
                sessions = [turn.session or 0 for turn in sample.turns]
                retrieval |= measures.of_sessions(self.top_k, search.deep_ranking, sample.evidence, sessions)
            fields["hit_bytes"] = sum(len(hit.encode(errors="replace")) for hit in search.hits)
            fields |= {"retrieval": retrieval, "recall_ms": round(search.ms, 1), "latency_ms": round(search.ms, 1)}
        if seen.ruling:
            check = Check("right-answer", seen.ruling.right, sample.expected, seen.replies[-1].text)
            shown = _ranked(sample, search) if search and not seen.ruling.right else {}
            return Verdict([check], fields | shown | _answer_fields(seen, seen.ruling))
        if search:
            wanted = [clip(sample.turns[each].text(with_reply=False), 200) for each in sorted(sample.evidence)]
            held, hits = retrieval[f"recall_all@{self.top_k}"] == 1, [clip(hit, 200) for hit in search.hits]
            checks = [Check("all-evidence", held, f"in the top {self.top_k}: {' | '.join(wanted)}", hits)]
            if sample.stale:
                checks.append(
                    Check("right-first", not search.misleading, "no wrong answer before it", search.misleading)
                )
            return Verdict(checks, fields if all(each.held for each in checks) else fields | _ranked(sample, search))
        lack = "has no answer" if self.entry.rule == "abstention" else "has no evidence among the turns that are stored"
        return Verdict(fields=fields, not_applicable=f"The question {lack}, so only an agent can be tested on it.")


def _ranked(sample: Sample, search: Search) -> dict[str, object]:
    """The hits beside the evidence, for the report of a question that was missed."""
    ranks = {turn: rank for rank, turn in reversed([*enumerate(search.ranking, 1)])}
    hits = zip(search.hits, search.ranking, strict=True)
    return {
        "ranked_hits": [[clip(text, 300), turn in sample.evidence] for text, turn in hits],
        "wanted": [
            [clip(sample.turns[turn].text(with_reply=False), 300), ranks.get(turn)] for turn in sorted(sample.evidence)
        ],
    }


def _answer_fields(seen: Seen, ruling: Ruling) -> dict[str, object]:
    answer = seen.replies[-1].text
    fields: dict[str, object] = {
        "answer": answer,
        "transcript": [entry for reply in seen.replies for entry in reply.transcript],
        "judge_output": ruling.reply.text,
        "input_tokens": sum(reply.input_tokens for reply in seen.replies),
        "output_tokens": sum(reply.output_tokens for reply in seen.replies),
        "judge_input_tokens": ruling.reply.input_tokens,
        "judge_output_tokens": ruling.reply.output_tokens,
        "latency_ms": round(seen.answer_ms, 1),
        "context_truncated": seen.replies[-1].truncated,
    }
    return fields | ({"official_score": round(seen.sample.score(answer), 4)} if seen.sample.score else {})
