"""submetrics.csv: one row for each measure of each sample."""

import csv
import io
from collections.abc import Iterator

from omh_lib.artifacts.models import Record, Summary
from omh_lib.artifacts.reader import Run
from omh_lib.common.text import printable
from omh_lib.reports.scores import cases, number, retrieval, succeeded

from .folder import Campaign
from .tables import agent_model

_COLUMNS = (
    "campaign,experiment,run_id,memory_system,benchmark,metric_name,metric_value,agent_model_name,timestamp,sample_id"
)
_FIELDS = {"Latency (ms)": "latency_ms", "LLM input tokens": "input_tokens", "LLM output tokens": "output_tokens"}


def render(campaign: Campaign) -> str:
    snapshot, text = campaign.snapshot, io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS.split(","))
    for outcome in campaign.outcomes:
        asked = outcome.experiment
        for suite, sample, name, value in _rows(outcome.run) if outcome.run else ():
            before = [snapshot.run_name, asked.name, snapshot.run_id, asked.memory_system, suite, name]
            after = [agent_model(asked), snapshot.executed_at, sample]
            writer.writerow([*map(_inert, before), value, *map(_inert, after)])
    return text.getvalue()


def _inert(text: str) -> str:
    """Escapes a cell that a spreadsheet would run as a formula."""
    text = printable(text)
    return f"'{text}" if text.startswith(("\t", "\n")) or text.lstrip().startswith(("=", "+", "-", "@")) else text


def _rows(run: Run) -> Iterator[tuple[str, str, str, str]]:
    for suite, summary in run.summaries.items():
        for record in cases(run, summary):
            for name, value in _metrics(record, summary):
                yield suite, record.case_id, name, value


def _metrics(record: Record, summary: Summary) -> Iterator[tuple[str, str]]:
    """A record's metrics, by name. What is unknown is empty and never 0, since an error must not lower a mean."""
    passed = None if summary.status == "INVALID" else succeeded(record, summary)
    yield f"category={record.category or ''}", _figure(passed)
    yield "Run duration (ms)", _figure(record.elapsed_ms)
    for name, field in _FIELDS.items() if summary.sampled else ():
        yield name, _figure(number(record.fields.get(field)))
    if summary.sampled or record.cost_usd:
        yield "LLM total cost", _figure(record.cost_usd, decimals=8)
    for name in sorted(record.fields.keys() - _FIELDS.values()) if summary.sampled else ():
        if (own := number(record.fields[name])) is not None:
            yield name, _figure(own)
    for name, value in retrieval(record):
        yield f"retrieval:{name}", _figure(value)


def _figure(value: float | None, decimals: int = 4) -> str:
    return "" if value is None else f"{value:.{decimals}f}"
