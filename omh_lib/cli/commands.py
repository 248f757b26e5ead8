"""Every command and its options, defined once for `omh` and for Invoke. Standard library only."""

import re
from typing import NamedTuple

from ..common.text import typed_path
from ..errors import UsageError
from ..run.options import SPEC_OPTIONS, SYSTEM, TARGET_OPTIONS, TEST_OPTIONS, Option, whole_number


class Command(NamedTuple):
    name: str
    help: str
    handler: str  # module:function, imported only when the command runs
    options: tuple[Option, ...] = ()
    on_refusal: str | None = None  # module:function, called with a command line that can't be parsed


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\$?([0-9]{1,6}(\.[0-9]*)?|\.[0-9]+)", text := text.strip()):
        raise UsageError(f"{text!r} is not an amount in US dollars. Give one such as 30 or 0.50.")
    return float(text.removeprefix("$"))


def _versions(text: str) -> list[str]:
    return [_VERSION(word) for word in text.replace(",", " ").split()]


_VERSION = SPEC_OPTIONS["reference"].parse
_RESULTS = Option("results", "where runs live (default: results)", "DIR", parse=typed_path, default="results")
_RUN = Option("run", "a run folder, an instance name (its latest run) or name/date/time", "RUN", "positional")
_NO_PDF = Option("no-pdf", "write the comparison without its PDF")
_SHARE_DATA = Option("share-data", "include runs that hold your own data, without asking")
_JOBS = Option("jobs", "how many instances run at once (default: the cores, at most 4)", "N", parse=whole_number(1))
_SCHEDULER = Option("scheduler", "spread the work over the Dask cluster at this address", "ADDRESS", parse=str.strip)
_MAX_COST = Option("max-cost", "allow spending on models, and stop at this amount", "USD", parse=_dollars)

# `report` and `validate` hand a campaign's folder on to these.
CAMPAIGN_HANDLERS = {
    "report": "omh_tools.campaign.folder_commands:report",
    "validate": "omh_tools.campaign.folder_commands:validate",
}
# `compare` has this make the page for runs of different systems.
SIDE_BY_SIDE = "omh_tools.side_by_side.command:page"

COMMANDS = (
    Command(
        "run",
        "Test a memory system, by default the reference server",
        "omh_lib.cli.run:run",
        (
            *SPEC_OPTIONS.values(),
            _MAX_COST,
            Option("resume", "carry on with a run that was cut off or ended in ERROR", "RUN"),
            Option("compare", "afterwards, compare with this run or with the last version's", "auto|RUN"),
            _NO_PDF,
            _JOBS,
            _SCHEDULER,
            Option("dry-run", "show what would run, and write nothing"),
            _RESULTS,
        ),
    ),
    Command(
        "fetch",
        "Download what a run needs, so that it needs no network",
        "omh_lib.cli.run:fetch",
        (
            SPEC_OPTIONS["suites"]._replace(help="suites and groups whose data to fetch"),
            SPEC_OPTIONS["omnimem"],
            SYSTEM,
            SPEC_OPTIONS["source"],
            SPEC_OPTIONS["config"]._replace(help="a setting, which may need further packages; repeats"),
        ),
    ),
    Command(
        "report",
        "Write a run's reports again",
        "omh_lib.cli.report:report",
        (
            _RUN,
            Option("detailed", "list every case"),
            Option(
                "max-examples", "failed cases shown in full for each suite (default: 10)", "N", parse=whole_number(0)
            ),
            _RESULTS,
        ),
    ),
    Command(
        "compare",
        "Show what got worse between two runs, or set several systems side by side",
        "omh_lib.cli.compare:compare",
        (
            Option("runs", "the baseline, then the candidate; or runs of different systems", "RUN", "words"),
            Option("baseline", "the earlier run (default: auto, the last version's)", "auto|RUN"),
            Option("candidate", "the later run (default: the newest)", "RUN"),
            Option("exit-code", "exit 1 if something got worse, and 0 only if the runs show that nothing did"),
            _NO_PDF,
            _RESULTS,
        ),
    ),
    Command(
        "gaps",
        "Write a run's failures as known gaps, so that only a new failure is red",
        "omh_tools.gaps.command:gaps",
        (
            _RUN,
            Option(
                "output",
                "the file to make or add to (default: known-gaps.toml)",
                "FILE",
                parse=typed_path,
                default="known-gaps.toml",
            ),
            _RESULTS,
        ),
    ),
    Command(
        "validate",
        "Check a run's files against their schemas, and recompute every total",
        "omh_lib.cli.report:validate",
        (_RUN, _RESULTS),
    ),
    Command(
        "publish",
        "Commit a run to the results branch of a git repository",
        "omh_tools.publish.command:publish",
        (_RUN, Option("remote", "a URL, a path or a remote's name (default: origin)", "URL"), _SHARE_DATA, _RESULTS),
    ),
    Command(
        "browse",
        "Serve a read-only site over a run, a campaign or a results folder",
        "omh_tools.browse.command:browse",
        (
            Option("folders", "what to show (default: the results folder)", "RUN|DIR", "words"),
            Option("folder", "the same, as a flag", "RUN|DIR"),
            Option("port", "the loopback port (default: any free one)", "N", parse=whole_number(0)),
            Option("export", "write the site as static files instead", "DIR", parse=typed_path),
            _SHARE_DATA,
            _RESULTS,
        ),
    ),
    Command(
        "mutate",
        "Show that the suites catch each fault that can be switched on",
        "omh_tools.mutate.command:mutate",
        (
            Option("fault", "only this fault; repeats (default: all)", "NAME", "repeated"),
            _JOBS,
            _RESULTS,
        ),
    ),
    Command(
        "campaign",
        "Run a list of experiments from YAML, or carry on with one",
        "omh_tools.campaign.command:campaign",
        (
            Option("config", "the campaign's file, under configs/runs/", "FILE", parse=typed_path),
            Option("output-dir", "the campaign's own folder", "DIR", parse=typed_path),
            Option("overwrite", "start that folder's campaign again"),
            Option("dry-run", "check the files and show the plan, and write nothing"),
            _JOBS,
            _SCHEDULER,
            _MAX_COST,
        ),
    ),
    Command(
        "regress",
        "Check Engram memory-regression files, or make one from a failed case",
        "omh_tools.regress.command:regress",
        (
            Option("paths", "files and folders (default: what engram.config.json names)", "PATH", "words"),
            Option("path", "the same, as a flag; repeats", "PATH", "repeated"),
            Option("observation", "judge this recorded observation, or a folder of them", "FILE|DIR"),
            Option("executor", "a JavaScript module or a Python file that makes the observations", "FILE"),
            *TARGET_OPTIONS,
            *(SPEC_OPTIONS[name] for name in ("config", "name", "agent")),
            _MAX_COST,
            _JOBS,
            _SCHEDULER,
            Option("format", "how results are printed (default: pretty)", "pretty|json|github"),
            Option("output", "also write the JSON report here; with --from, the new file", "FILE"),
            Option("from", "the run that holds a failed case", "RUN"),
            Option("case", "that case's id", "ID"),
            _RESULTS,
        ),
        on_refusal="omh_tools.regress.output:discard_report_of_refused",
    ),
    Command(
        "replay",
        "Run saved sequences of operations on a system",
        "omh_tools.replay.command:replay",
        (
            Option("paths", "sequence files, and folders of them", "PATH", "words"),
            Option("path", "the same, as a flag; repeats", "PATH", "repeated"),
            *TARGET_OPTIONS,
            *(SPEC_OPTIONS[name] for name in ("config", "model", "enrichment", "name", "known-gaps")),
            _MAX_COST,
            _JOBS,
            _SCHEDULER,
            _RESULTS,
        ),
    ),
    Command(
        "shrink",
        "Cut a failed case down to a sequence for `omh replay`, and a standalone script",
        "omh_tools.replay.command:shrink",
        (
            _RUN,
            Option("case", "the case's id", "ID"),
            Option("check", "which of its failed checks to show (default: any)", "NAME"),
            Option("output", "the new file; the script goes beside it", "FILE", parse=typed_path),
            Option("seconds", "how long to go on shrinking (default: 120)", "N", parse=whole_number(0), default="120"),
            SPEC_OPTIONS["config"]._replace(help="a setting that the run holds only as a digest; repeats"),
            SPEC_OPTIONS["model"]._replace(help="another model than the run's, such as the free script"),
            _MAX_COST,
            _RESULTS,
        ),
    ),
    Command(
        "bisect",
        "Find the first release or commit in which a result changed",
        "omh_tools.bisect.command:bisect",
        (
            SYSTEM._replace(help="the memory system, or a mapping file", metavar="NAME|FILE"),
            SPEC_OPTIONS["source"]._replace(help="a git working tree, whose commits are tested in place of releases"),
            Option("from", "the older release or, with --source, commit", "VERSION|REV", parse=str.strip),
            Option("to", "the newer one", "VERSION|REV", parse=str.strip),
            Option("versions", "further releases between the two, separated by commas", "LIST", parse=_versions),
            Option("replay", "test this sequence file or folder in place of suites; repeats", "PATH", "repeated"),
            *(option for option in TEST_OPTIONS if option.name != "name"),
            Option("runs", "runs that a pass takes (default: 1, and 3 for a race)", "N", parse=whole_number(1)),
            _MAX_COST,
            _JOBS,
            _RESULTS,
        ),
    ),
    Command(
        "draft",
        "Write a mapping file for a memory server, from what it does on a throwaway store",
        "omh_tools.draft.command:draft",
        (
            Option("server", "the command that starts the server, in quotes", "COMMAND", "positional"),
            Option("output", "the new mapping file", "FILE", parse=typed_path),
        ),
    ),
    Command(
        "cache",
        "Show what omh has installed and fetched, or remove some of it",
        "omh_tools.cache:cache",
        (
            Option("unused", "remove what no run has used for this many days", "DAYS", parse=whole_number(0)),
            Option("remove", "remove this item; repeats", "NAME", "repeated"),
        ),
    ),
    Command("suites", "List the suites", "omh_lib.cli.lists:suites"),
    Command(
        "systems",
        "List the systems and their capabilities",
        "omh_lib.cli.lists:systems",
        (
            Option("test", "install and start each, store a sentinel and look for it"),
            SYSTEM._replace(help="only this one; repeats", kind="repeated"),
        ),
    ),
)
