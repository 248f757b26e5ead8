"""Prints the table for docs/reference/capabilities.md: `python -m omh_tools.capability_table`."""

from omh_lib.api import Capability  # which also loads every feature
from omh_lib.instances.memory import FEATURES, METHODS


def capability_table() -> str:
    lines = ["| With | A driver writes |", "|---|---|"]
    for needs in dict.fromkeys(METHODS.values()):
        lines.append(f"| {_names(needs)} | {', '.join(f'`{name}`' for name in METHODS if METHODS[name] == needs)} |")
    for capability, interface in sorted(FEATURES.items()):
        methods = ", ".join(f"`{name}`" for name in vars(interface) if name in interface.__abstractmethods__)
        lines.append(f"| `{capability.name}` | A subclass of `{interface.__name__}`: {methods} |")
    return "\n".join(lines)


def _names(capabilities: frozenset[Capability]) -> str:
    return " and ".join(f"`{each.name}`" for each in sorted(capabilities))


if __name__ == "__main__":
    print(capability_table())
