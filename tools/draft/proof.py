"""Runs the round trip on the draft's own text, and writes down the limits that it finds."""

import re
from pathlib import Path

from omh_lib.api import Request, RunError, UsageError
from omh_systems.mapped.system import described

from .document import Draft

_MOST_TRIPS = 4


def prove(draft: Draft, path: Path) -> list[str]:
    """Returns what is still wrong."""
    for _ in range(_MOST_TRIPS):
        try:
            system = described(path, draft.text())(Request())
            system.install()
            problems = system.round_trip(lambda _: None) or []
        except (UsageError, RunError) as error:
            draft.comment("start", f"The round trip couldn't run: {re.sub(r'.*, line [0-9]+: ', '', str(error))}")
            draft.leave("start", "The round trip couldn't run. Correct what the comment above names.")
            return []
        if not sum(_allow_for(draft, each) for each in problems):
            break
    for problem in problems:
        # A reply that can't be read is the mapping's to mend. Anything else may be the server's fault.
        if (found := re.search(r"The mapping's `(\w+)` can't read", problem)) and found[1] in draft.keys:
            draft.comment(found[1], problem)
            draft.leave(found[1], "It couldn't read a reply. `omh systems --test` shows it. Add a rule for it.")
        elif "keeps them elsewhere" in problem or "store is not empty" in problem:
            draft.leave("start", "It keeps its store outside the instance. Point it at {data}.")
    return problems


def _allow_for(draft: Draft, problem: str) -> bool:
    keys, largest_k = draft.keys, draft.limit_or("largest_k", 10**6)
    if problem.startswith("restart: It was gone") and "persistent" not in keys:
        keys["persistent"] = False
        draft.comment("persistent", "A restart emptied it. If it should keep its memories, remove this.")
        draft.add("notes", "A restart emptied the store when the mapping was drafted, so durability isn't tested.")
    elif re.search(r"The list (has \d+ of|doesn't go past)", problem) and "partial" not in keys["list"]:
        keys["list"]["partial"] = True
        draft.comment("list", f"It can't show an absence. {problem.partition(': ')[2].partition('. ')[0]}.")
    elif "The count is" in problem and "count" in keys:
        del keys["count"]
    elif (found := re.search(r"A search for \d+ gave (\d+)", problem)) and int(found[1]) < largest_k:
        draft.limit("largest_k", int(found[1]), f"measured by omh draft: {found[0].lower()}")
    elif "Set `settle_seconds`" in problem and "settle_seconds" not in keys:
        keys["settle_seconds"] = 10
    elif "set `finds: phrases`" in problem:
        keys["recall"]["finds"] = "phrases"
    else:
        return False
    return True
