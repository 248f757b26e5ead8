"""Every command and its options, defined once for `omh` and for Invoke. Standard library only."""

from typing import Literal, NamedTuple


class Option(NamedTuple):
    name: str
    help: str
    metavar: str | None = None  # None for a switch
    # "words" are optional positionals. Invoke has none, so a command that takes them has flags for them too.
    kind: Literal["option", "repeated", "positional", "words"] = "option"


class Command(NamedTuple):
    name: str
    help: str
    handler: str  # module:function, imported only when the command runs
    options: tuple[Option, ...] = ()
    on_refusal: str | None = None  # module:function, called with a command line that can't be parsed


_RESULTS = Option("results", "where runs live (default: results)", "DIR")
_RUN = Option("run", "a run folder, an instance name (its latest run) or name/date/time", "RUN", "positional")
_NO_PDF = Option("no-pdf", "write the comparison without its PDF")
_OMNIMEM = Option("omnimem", "an OmniMem release", "VERSION")
_SYSTEM = Option("system", "another memory system; `omh systems` lists them", "NAME[==VERSION]")
_BINARY = Option("binary", "your own OmniMem binary or launcher, or the program of a --system", "PATH")
_REFERENCE = Option("reference", "the reference server, with the bugs that this release had", "VERSION")
_FAULT = Option("fault", "switch on a bug in the reference server; repeats", "NAME", "repeated")
_CONFIG = Option("config", "a setting for the server; repeats", "KEY=VALUE", "repeated")
_AGENT = Option("agent", "the model that answers the questions", "PROVIDER:MODEL")
_JOBS = Option("jobs", "how many instances run at once (default: the cores, at most 4)", "N")
_SCHEDULER = Option("scheduler", "spread the work over the Dask cluster at this address", "ADDRESS")
_MAX_COST = Option("max-cost", "allow spending on models, and stop at this amount", "USD")

TARGET_FLAGS = tuple(each.name for each in (_OMNIMEM, _BINARY, _SYSTEM, _REFERENCE, _FAULT))

# `report` and `validate` hand a campaign's folder on to these.
CAMPAIGN_HANDLERS = {
    "report": "omh_tools.campaign.folder_commands:report",
    "validate": "omh_tools.campaign.folder_commands:validate",
}

COMMANDS = (
    Command(
        "run",
        "Test a memory system, by default the reference server",
        "omh_lib.cli.run:run",
        (
            _OMNIMEM,
            _BINARY,
            _SYSTEM,
            _REFERENCE,
            _FAULT,
            Option("name", "the instance name, under which the run is kept", "NAME"),
            Option("suites", "suites and groups, separated by commas (default: core)", "LIST"),
            Option("only", "run only the cases whose id matches", "GLOB"),
            _CONFIG,
            Option("enrichment", "give the server ANTHROPIC_API_KEY, to extract facts; this costs money"),
            Option("upgrade-from", "the older version or binary, for the upgrade suite", "VERSION|PATH"),
            Option("limit", "how many samples a benchmark takes", "N"),
            _AGENT,
            Option("judge", "the model that judges the answers (default: the agent's)", "PROVIDER:MODEL"),
            _MAX_COST,
            Option("resume", "carry on with a run that was cut off or ended in ERROR", "RUN"),
            Option("compare", "afterwards, compare with this run or with the last version's", "auto|RUN"),
            _NO_PDF,
            _JOBS,
            _SCHEDULER,
            Option("strict", "make missing data an ERROR instead of N/A"),
            Option("dry-run", "show what would run, and write nothing"),
            _RESULTS,
        ),
    ),
    Command(
        "fetch",
        "Download what a run needs, so that it needs no network",
        "omh_lib.cli.run:fetch",
        (Option("suites", "suites and groups whose data to fetch", "LIST"), _OMNIMEM, _SYSTEM),
    ),
    Command(
        "report",
        "Write a run's reports again",
        "omh_lib.cli.report:report",
        (
            _RUN,
            Option("detailed", "list every case"),
            Option("max-examples", "failed cases shown in full for each suite (default: 10)", "N"),
            _RESULTS,
        ),
    ),
    Command(
        "compare",
        "Show what got worse between two runs",
        "omh_lib.cli.compare:compare",
        (
            Option("runs", "the baseline, then the candidate", "RUN", "words"),
            Option("baseline", "the earlier run (default: auto, the last version's)", "auto|RUN"),
            Option("candidate", "the later run (default: the newest)", "RUN"),
            _NO_PDF,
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
        (_RUN, Option("remote", "a URL, a path or a remote's name (default: origin)", "URL"), _RESULTS),
    ),
    Command(
        "browse",
        "Serve a read-only site over a run, a campaign or a results folder",
        "omh_tools.browse.command:browse",
        (
            Option("folders", "what to show (default: the results folder)", "RUN|DIR", "words"),
            Option("folder", "the same, as a flag", "RUN|DIR"),
            Option("port", "the loopback port (default: any free one)", "N"),
            Option("export", "write the site as static files instead", "DIR"),
            _RESULTS,
        ),
    ),
    Command(
        "mutate",
        "Show that the suites catch each fault of the reference server",
        "omh_tools.mutate.command:mutate",
        (
            Option("fault", "only this fault; repeats (default: all)", "NAME", "repeated"),
            Option("jobs", "how many faults run at once (default: the cores, at most 4)", "N"),
            _RESULTS,
        ),
    ),
    Command(
        "campaign",
        "Run a list of experiments from YAML, or carry on with one",
        "omh_tools.campaign.command:campaign",
        (
            Option("config", "the campaign's file, under configs/runs/", "FILE"),
            Option("output-dir", "the campaign's own folder", "DIR"),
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
            _OMNIMEM,
            _BINARY,
            _SYSTEM,
            _REFERENCE,
            _FAULT,
            _CONFIG,
            Option("name", "the instance name, under which a system's run is kept", "NAME"),
            _AGENT,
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
    Command("suites", "List the suites", "omh_lib.cli.lists:suites"),
    Command(
        "systems",
        "List the systems and their capabilities",
        "omh_lib.cli.lists:systems",
        (
            Option("test", "install and start each, store a sentinel and look for it"),
            Option("system", "only this one; repeats", "NAME[==VERSION]", "repeated"),
        ),
    ),
)
