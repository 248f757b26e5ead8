"""The generated blocks of docs/reference/ say what the code says."""

import re

from omh_lib import api
from omh_systems.mapped import format as mapping
from omh_tools.docs import PAGES, refreshed


def test_the_generated_blocks_are_up_to_date():
    pages = {path.name: path.read_text("utf-8") for path in PAGES.glob("*.md")}
    assert [name for name, text in pages.items() if refreshed(text) != text] == [], "run `python -m omh_tools.docs`"
    stale = pages["commands.md"].replace("| `--dry-run` |", "| `--dry` |")
    assert stale != refreshed(stale) == pages["commands.md"]

    # What no block lists by itself.
    assert [name for name in api.__all__ if not re.search(rf"^\| `{name}\b", pages["api.md"], re.M)] == []
    models = {name for name, each in vars(mapping).items() if isinstance(each, type) and issubclass(each, mapping.Keys)}
    shown = " ".join(re.findall(r"generated: mapping-keys (.*) -->", pages["mappings.md"] + pages["models.md"]))
    assert {name for name in models if name.isidentifier()} - set(shown.split()) == {"Keys"}
