"""Writes the reports that span a campaign into its folder."""

from pathlib import Path
from urllib.parse import quote

from omh_lib.artifacts.reader import Run
from omh_lib.common import files
from omh_lib.reports import markdown, wording
from omh_lib.reports.html import pages

from ..side_by_side import command as side_by_side
from . import submetrics
from .folder import MARKDOWN, PAGE, SUBMETRICS, Campaign
from .tables import Standings, remarks

TEMPLATES = (Path(__file__).with_name("templates"), side_by_side.TEMPLATES)


def contents(campaign: Campaign, across: Standings) -> dict[str, object]:
    """What campaign.html needs."""
    found = {"campaign": campaign, "result": result(campaign), "tables": across.tables, "contests": across.contests}
    return {**found, "facts": _facts(campaign), "remarks": remarks(campaign), "links": _links(campaign)}


def write_campaign_reports(campaign: Campaign, across: Standings, *, detailed: bool = False) -> list[Path]:
    page = pages.render("campaign.html", *TEMPLATES, **contents(campaign, across))
    reports = {MARKDOWN: as_markdown(campaign, across), PAGE: page}
    if detailed or (campaign.folder / SUBMETRICS).exists():  # an old one would contradict the rest
        reports[SUBMETRICS] = submetrics.render(campaign)
    for name, content in reports.items():
        files.replace(campaign.folder / name, content)
    return [campaign.folder / name for name in reports]


def result(campaign: Campaign) -> str:
    missing = len(campaign.outcomes) - len(campaign.runs)
    return f"No result yet from {missing} of {len(campaign.outcomes)} experiments" if missing else status(campaign)


def status(campaign: Campaign) -> str:
    return wording.status(*(each for run in campaign.runs for each in run.summaries.values()), stored=campaign.status)


def _facts(campaign: Campaign) -> dict[str, str]:
    return {"Run id": campaign.snapshot.run_id, "Started": wording.when(campaign.snapshot.executed_at)}


def _links(campaign: Campaign) -> dict[str, tuple[str, Run]]:
    """By experiment, its run and that run's address."""
    return {
        each.experiment.name: (quote("/".join(each.run.folder.parts[-3:])), each.run)
        for each in campaign.outcomes
        if each.run
    }


def as_markdown(campaign: Campaign, across: Standings) -> str:
    text, facts = markdown.text, {"Result": result(campaign), **_facts(campaign)}
    sections = [
        f"# omh campaign: {text(campaign.snapshot.run_name)}",
        "\n".join(f"- **{name}:** {text(value)}" for name, value in facts.items()),
        *map(text, across.leaders),
        *(f"> {text(remark)}" for remark in remarks(campaign)),
    ]
    for table in across.tables:
        sections += [f"## {text(table.title)}", text(table.note), markdown.table(table.header, table.rows)]
    if links := _links(campaign):
        lines = [
            f"- [{text(name)}]({place}/report.md): {text(wording.subject(run.manifest))}"
            for name, (place, run) in links.items()
        ]
        sections += ["## Each experiment's report", "\n".join(lines)]
    return "\n\n".join(filter(None, sections)) + "\n"
