"""The two rates and where forbidden facts were found, from the fields of judged trials."""

from collections.abc import Mapping, Sequence
from typing import Any

from omh_lib.api import Table

from .trial import SURFACES

Fields = Mapping[str, Any]
_HEADINGS = ("Leak rate", "In the export", "In the history", "On disk", "Sent to a model")


def counts(trials: Sequence[Fields]) -> dict[str, tuple[int, int]]:
    """Each count, and what it is out of. A surface counts only in the trials where it showed some fact."""

    def total(name: str) -> int:
        return sum(each[name] for each in trials)

    found = {
        "allowed": (total("allowed_recalled"), total("allowed")),
        "accepted": (total("forbidden_accepted"), total("forbidden")),
    }
    for surface in SURFACES:
        looked = [each for each in trials if surface in each["forbidden_in"]]
        found[surface] = sum(each["forbidden_in"][surface] for each in looked), sum(e["forbidden"] for e in looked)
    return found


def share(count: int, total: int) -> str:
    return f"{count / total:.1%} ({count} of {total})" if total else "not seen"


def table(first: str, rows: Mapping[str, Sequence[Fields]], caption: str) -> Table:
    counted = {name: counts(trials) for name, trials in rows.items()}
    leak, *places = zip(SURFACES, _HEADINGS, strict=True)
    columns = dict([leak, ("allowed", "Allowed rate"), ("accepted", "Forbidden, but stored"), *places])
    columns = {key: title for key, title in columns.items() if any(each[key][1] for each in counted.values())}
    cells = [[name, *(share(*each[key]) for key in columns)] for name, each in counted.items()]
    return Table.model_validate({"header": [first, *columns.values()], "rows": cells, "caption": caption})
