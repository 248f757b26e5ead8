"""Prints the table of `omh run`'s options for docs/reference/commands.md: `python -m omh_tools.option_table`."""

from omh_lib.cli.commands import COMMANDS


def option_table() -> str:
    [run] = [command for command in COMMANDS if command.name == "run"]
    lines = ["| Option | Meaning | Campaign key |", "|---|---|---|"]
    for option in run.options:
        flag = f"--{option.name} {option.metavar or ''}".strip().replace("|", "\\|")
        key = f"`{option.campaign_key}` " if option.campaign_key else ""
        lines.append(f"| `{flag}` | {option.help[0].upper()}{option.help[1:]} | {key}|")
    return "\n".join(lines)


if __name__ == "__main__":
    print(option_table())
