"""Rewrites the marked blocks of docs/reference/ from the code: `python -m omh_tools.docs`.

A block lies between `<!-- generated: NAME WORDS -->` and `<!-- end -->`. NAME is in `_BLOCKS`, and takes the WORDS.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from omh_lib import api
from omh_lib.cli.commands import COMMANDS
from omh_lib.common.places import shipped
from omh_lib.instances.memory import FEATURES, METHODS
from omh_lib.run import registry
from omh_lib.run.options import Option
from omh_systems.mapped import format as mapping

PAGES = Path(__file__).parents[1] / "docs" / "reference"
_BLOCK = re.compile(r"^(<!-- generated: (.*?) -->\n).*?^(<!-- end -->)", re.M | re.S)
_LITERAL = re.compile(r"`[^`]*`|(--[a-z-]+|\{\w+\}|[\w/.<>-]+\.(?:jsonl?|yaml)\b|[\w/.-]*<\w+>[\w/]*)")
[_RUN] = (command for command in COMMANDS if command.name == "run")


def _table(header: str, rows: Iterable[Sequence[str]]) -> str:
    cells = [[cell.replace("\n", " ").replace("|", "\\|") for cell in row] for row in rows]
    lines = [f"| {header} |", "|---" * (header.count("|") + 1) + "|", *(f"| {' | '.join(row)} |" for row in cells)]
    return re.sub(" +", " ", "\n".join(lines)) + "\n"


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _prose(text: str) -> str:
    """Text from the code, as a sentence in Markdown. Flags, placeholders and file patterns become code."""
    marked = _LITERAL.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)
    return marked[:1].upper() + marked[1:]


def _summary(thing: Any) -> str:
    first = (thing.__doc__ or "").strip().partition("\n")[0]
    if not first or first.startswith(f"{thing.__name__}("):  # as a dataclass makes up
        raise ValueError(f"{thing.__name__} has no docstring. Give it one, for docs/reference/.")
    return _prose(first)


def _flag(option: Option) -> str:
    if option.kind in ("positional", "words"):
        return f"`{option.metavar}{' ...' * (option.kind == 'words')}`"
    return f"`--{option.name}{f' {option.metavar}' if option.metavar else ''}`"


def _run_options() -> Iterator[str]:
    rows = ([_flag(each), _prose(each.help), _code(filter(None, [each.campaign_key]))] for each in _RUN.options)
    yield _table("Option | Meaning | Campaign key", rows)


def _other_commands() -> Iterator[str]:
    for command in COMMANDS:
        if command is not _RUN:
            shared = _code(f"--{each.name}" for each in command.options if each in _RUN.options)
            yield f"### {command.name}\n\n{command.help}.{f' As for `run`: {shared}.' if shared else ''}\n"
            if own := [each for each in command.options if each not in _RUN.options]:
                yield _table("Option | Meaning", ([_flag(each), _prose(each.help)] for each in own))


def _built_in_suites() -> dict[str, type[api.Suite]]:
    found = {name: registry.suite_class(name) for name in sorted(registry.suite_names())}
    return {name: suite for name, suite in found.items() if suite.__module__.startswith(("omh_suites.", "omh_tools."))}


def _suites() -> Iterator[str]:
    rows = []
    for name, suite in _built_in_suites().items():
        words = sorted(word for word, suites in registry.groups().items() if name in suites)
        rows.append([f"`{name}`", _code(words), _code(sorted(suite.needs)), _summary(suite)])
    yield _table("Suite | Also run by | Needs | Tests", rows)


def _gates_and_terms() -> Iterator[str]:
    alike: dict[object, list[str]] = {}
    for name, suite in (suites := _built_in_suites()).items():
        alike.setdefault((suite.gates, *suite.terms.items()), []).append(name)
    for names in alike.values():
        suite = suites[names[0]]
        yield f"## {', '.join(names)}\n"
        gates = [[_prose(g.name), _code(g.checks), _code(sorted(g.needs)), _prose(g.source)] for g in suite.gates]
        yield _table("Gate | Checks | Needs | Source", gates) if gates else "No gate.\n"
        if suite.terms:
            yield _table("Term | Meaning", ([f"`{term}`", _prose(text)] for term, text in suite.terms.items()))


def _capabilities() -> Iterator[str]:
    commented = re.findall(r"^(?: +# (.*)\n)? +(\w+) = \S+(?:  # (.*))?$", inspect.getsource(api.Capability), re.M)
    rows = []
    for above, name, beside in commented:
        capability = api.Capability[name]
        writes = ", ".join(
            f"`{method}`" + "".join(f" (with `{other}`)" for other in sorted(needs - {capability}))
            for method, needs in METHODS.items()
            if capability in needs
        )
        if feature := FEATURES.get(capability):
            methods = _code(each for each in vars(feature) if each in feature.__abstractmethods__)
            writes = f"A subclass of `{feature.__name__}`: {methods}"
        rows.append([f"`{name}`", f"`{capability}`", writes, _prose(above or beside)])
    yield _table("Capability | Name | A driver writes | It declares that", rows)


def _signature(thing: Any) -> str:
    """Without types, whose spelling differs between versions of Python."""
    if inspect.isclass(thing) and (inspect.isabstract(thing) or issubclass(thing, Enum | BaseException)):
        return ""
    parameters = []
    for each in inspect.signature(thing).parameters.values():
        plain = each.default is each.empty or type(each.default) in (str, int, float, bool, type(None))
        parameters.append(each.replace(annotation=each.empty, default=each.default if plain else ...))
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def _api() -> Iterator[str]:
    things = {name: getattr(api, name) for name in api.__all__}
    rows = []
    for name, thing in things.items():
        if getattr(thing, "__module__", "").startswith("omh_lib."):  # a constant or a type alias has no docstring
            bases = [base.__name__ for base in getattr(thing, "__mro__", ())[1:] if base.__name__ in things]
            rows.append([f"`{name}{_signature(thing)}`", _code(bases[:1]), _summary(thing)])
    yield _table("Name | Derives from | Meaning", rows)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "Required"
    plain = isinstance(field.default, str | int) and field.default != ""
    return _code([json.dumps(field.default).strip('"')]) if plain else ""


def _mapping_keys(*models: str) -> Iterator[str]:
    rows = []
    for model in (getattr(mapping, name) for name in models):
        for name in inspect.get_annotations(model):  # its own keys, and none that it inherits
            if not (field := model.model_fields[name]).description:
                raise ValueError(f"{model.__name__}.{name} has no docstring. Give it one, for docs/reference/.")
            rows.append([f"`{field.alias or name}`", _default(field), _prose(field.description)])
    yield _table("Key | Default | Meaning", rows)


def _formats(*names: str) -> Iterator[str]:
    for name in names:
        schema = json.loads((shipped("omh_schemas") / f"{name}.schema.json").read_text())
        link = f"[Schema](../../schemas/{name}.schema.json)"
        yield f"## {name}\n\n{_prose(schema['description'])} {link}.\n"
        fields = {key: field.get("description") for key, field in schema["properties"].items()}
        if described := [[f"`{key}`", _prose(text)] for key, text in fields.items() if text]:
            yield _table("Field | Meaning", described)
        if others := [key for key, text in fields.items() if not text]:
            yield f"{'Also' if described else 'Fields'}: {_code(others)}.\n"


_BLOCKS: dict[str, Callable[..., Iterator[str]]] = {
    "run-options": _run_options,
    "other-commands": _other_commands,
    "suites": _suites,
    "gates-and-terms": _gates_and_terms,
    "capabilities": _capabilities,
    "api": _api,
    "mapping-keys": _mapping_keys,
    "formats": _formats,
}


def refreshed(page: str) -> str:
    def block(found: re.Match[str]) -> str:
        name, *words = found[2].split()
        return "\n".join([found[1], *_BLOCKS[name](*words), found[3]])

    return _BLOCK.sub(block, page)


if __name__ == "__main__":
    for path in PAGES.glob("*.md"):
        path.write_text(refreshed(path.read_text("utf-8")), "utf-8")
