"""`omh report` and `omh validate` on a campaign's folder."""

import logging
from pathlib import Path

from omh_lib.cli.console import say, say_written
from omh_lib.cli.report import prints_instead, report_run, validate_run
from omh_lib.errors import UsageError

from .folder import open_campaign, resume_command
from .report import as_markdown, write_campaign_reports
from .tables import standings

log = logging.getLogger("omh")


def report(folder: Path, detailed: bool, most: int) -> None:
    campaign = open_campaign(folder)
    for outcome in campaign.outcomes:
        try:
            if outcome.run:
                report_run(outcome.run, detailed, most)
            else:
                log.warning("%s has no report. %s", outcome.experiment.name, outcome.problem)
        except UsageError as error:  # damaged calls, which the tables don't need
            log.warning("%s has no new report. %s", outcome.experiment.name, error)
    if prints_instead(folder):
        say(as_markdown(campaign, standings(campaign)))
    else:
        say_written(write_campaign_reports(campaign, standings(campaign), detailed=detailed))


def validate(folder: Path) -> int:
    from .snapshot_schema import check_snapshot  # slow to import

    campaign = open_campaign(folder)
    check_snapshot(folder / campaign.snapshot.file_name)
    code = max(map(validate_run, campaign.runs), default=0)
    if lacking := [f"{each.experiment.name}: {each.problem}" for each in campaign.outcomes if each.run is None]:
        raise UsageError("\n".join([*lacking, f"`{resume_command(folder)}` finishes what was cut off."]))
    return code
