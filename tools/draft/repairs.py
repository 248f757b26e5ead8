"""What a package needs in order to run in the sandbox, from what it installed, what it reads and what it logged."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from omh_lib.api import UsageError
from omh_systems.mapped.launch import is_script

from .document import Draft

_MINILM = "all-MiniLM-L6-v2"
# What a failure says, the key under `install` that mends it, and its value.
_CURES = (
    (r"mcp\.server\.fastmcp|'Server' object has no attribute|import name '\w+' from 'mcp\b", "requirements", "mcp<2"),
    (r"'[\w.]*Tokenizer' object has no attribute", "requirements", "tokenizers<1"),
    (r"import name '\w+' from 'pydantic[\w.]*'|PydanticUserError", "requirements", "pydantic<2.12"),
    (r"(?i)enable_load_extension|loadable.sqlite.extensions|extension loading", "sqlite_extensions", True),
    (r"(?:depends on|requires) Python ?>= ?(3\.\d+)", "python", None),
    (r"(?s:Could not locate the bindings file.*?node_modules/((?:@[\w.-]+/)?[\w.-]+)/build)", "scripts", None),
)
_VARIABLE = re.compile(r"""(?:\benv\.|(?:env|environ)(?:\.get)?[(\[]\s*["']|alias=["'])([A-Z][A-Z0-9_]{2,60})\b""")
_REPORTING = re.compile(r"TELEMETRY|ANALYTICS|UPDATE_CHECK|CHECK_(FOR_)?UPDATES?|AUTO_UPDATE|MDNS")
_STORE = re.compile(r"(\w+_)?(MEMORY|MEMORIES|DB|DATABASE|DATA|STORE|STORAGE|NOTES)(_\w+)?_(PATH|FILE|DIR|ROOT)")


@dataclass
class Code:
    """The server's own files."""

    draft: Draft
    here: Path
    programs: Path | None

    @cached_property
    def installed(self) -> dict[str, Distribution]:
        folders = [str(each) for each in self.programs.parent.glob("lib/*/site-packages")] if self.programs else []
        return {canonicalize_name(each.name): each for each in distributions(path=folders)}

    @cached_property
    def folders(self) -> list[Path]:
        install = self.draft.keys.get("install", {})
        if self.programs and "npm" in install:
            return [self.programs.parent / install["npm"]]
        named = [self.here / each for each in self.draft.keys["start"]["command"] if is_script(each)]
        own = self.installed.get(canonicalize_name(install.get("pypi", "")))
        tops = {each.parts[0] for each in (own and own.files) or () if each.suffix == ".py"} - {".."}
        return [*(each.parent for each in named), *(Path(str(own.locate_file(top))) for top in tops if own)]

    def files(self) -> Iterator[Path]:
        for folder in self.folders:
            yield from [folder] * folder.is_file()
            for number, (root, inner, names) in enumerate(os.walk(folder)):
                skipped = ("node_modules", "__pycache__", ".git", ".venv", "venv", "tests")
                inner[:] = [each for each in inner if each not in skipped and number < 300]
                yield from (Path(root, each) for each in names)

    def nearby(self) -> set[Path]:
        """Where a store lands that is placed relative to the code."""
        above = {each.resolve().parent for each in self.folders}
        return {*self.files(), *(each for folder in above for form in ("*", "data/*") for each in folder.glob(form))}

    @cached_property
    def text(self) -> str:
        """For a local script, only the files that the command names, since its folder may hold anything."""
        named = [self.here / each for each in self.draft.keys["start"]["command"]]
        read = [each for each in (self.files() if self.programs else named) if is_script(each.name)]
        return "\n".join(each.read_text(errors="replace") for each in read if each.is_file())

    @cached_property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(_VARIABLE.findall(self.text)))

    def program(self) -> str:
        """The package's command."""
        install = self.draft.keys["install"]
        package = install.get("pypi") or install["npm"].rpartition("/")[2]
        if "npm" in install:
            given = json.loads((self.folders[0] / "package.json").read_bytes()).get("bin") or {}
            names = [package] if isinstance(given, str) else [*given]
        else:
            own = self.installed[canonicalize_name(package)]
            names = [each.name for each in own.files or () if each.parts[-2:-1] == ("bin",) and each.parts[0] == ".."]
        for fitting in ([each for each in names if each == package], names, [each for each in names if "mcp" in each]):
            if len(fitting) == 1:
                return str(fitting[0])
        fetcher = f"npx -p {install['npm']}" if "npm" in install else f"uvx --from {package}"
        raise UsageError(f"{package}'s programs are: {', '.join(names) or 'none'}. Write '{fetcher} PROGRAM'.")


def _put(draft: Draft, section: str, key: str, value: Any, why: str) -> bool:
    """Whether it is news. What the user gave is kept."""
    keys = draft.keys[section]
    if isinstance(value, dict):
        value = value | keys.get(key, {})
    elif key in ("requirements", "scripts"):
        named = [re.split(r"[<>=!~]", each)[0] for each in (value, *keys.get(key, ()))]
        value = [*keys.get(key, ()), *[value] * (named[0] not in named[1:])]
    if keys.get(key) == value:
        return False
    keys[key] = value
    draft.comment(section, why)
    return True


def prepare(draft: Draft, code: Code) -> bool:
    """What can be told before the first start. Returns whether the package has to be installed again."""
    quiet = {
        name: "1" if re.search(r"DISABLE|NO_|SKIP|OPT_?OUT|_OFF", name) else "false"
        for name in code.variables
        if _REPORTING.search(name)
        and not re.search(
            r"_(URL|KEY|HOST|ENDPOINT|PATH|DIR|ID|NAME|TYPE|\w*S|\w*VAL|\w*OUT)$",
            name.replace("ANALYTICS", "").replace("UPDATES", "").replace("OPT_OUT", ""),
        )
    }
    quiet |= {"ANONYMIZED_TELEMETRY": "False"} if "chromadb" in code.installed else {}
    quiet |= {"FASTMCP_CHECK_FOR_UPDATES": "off"} if "fastmcp" in code.installed else {}
    if quiet:
        _put(draft, "start", "env", quiet, f"Telemetry and update checks are off: {', '.join(quiet)}.")
        draft.add("switched_off", "telemetry and update checks")
    if "chromadb" in code.installed:
        link = {f"{{home}}/.cache/chroma/onnx_models/{_MINILM}/onnx": "{model}"}
        _put(draft, "start", "links", link, "Chroma finds omh's copy of MiniLM by this link, and downloads none.")
    if "fastembed" in code.installed and _MINILM in code.text:
        why = "fastembed finds omh's copy of MiniLM by this link, and downloads none."
        _put(draft, "start", "env", {"FASTEMBED_CACHE_PATH": "{home}/models", "HF_HUB_OFFLINE": "1"}, why)
        _put(draft, "start", "links", {f"{{home}}/models/fast-{_MINILM}": "{model}"}, why)
    for name in (each for each in code.variables if each.endswith("_LOCAL_PATH")):
        _put(draft, "start", "env", {name: "{data}/local"}, f"{name} keeps it from looking for a database server.")
    for name in filter(_STORE.fullmatch, code.variables):
        # Under the home or the working folder, a store is in the instance already.
        if default := re.search(rf"""{name}["'\])]*\s*(?:,|or|\|\||\?\?)\s*(?:\w+\()*["'](/[^"']+)""", code.text):
            place = f"{{data}}/{Path(default[1]).name}"
            _put(draft, "start", "env", {name: place}, f"Without {name} its store would be outside the instance.")
    if (tokenizers := code.installed.get("tokenizers")) and not tokenizers.version.startswith("0."):
        why = "tokenizers 1 dropped calls that most embedders make. Remove the pin if this one doesn't."
        return _put(draft, "install", "requirements", "tokenizers<1", why)
    return False


def mend(draft: Draft, failure: str) -> bool:
    """Whether the failure's words led to a change."""
    install, command = draft.keys.get("install", {}), draft.keys["start"]["command"]
    offered = re.search(r"(?is)\busage: .*", failure) if len(command) == 1 else None
    for word in ("mcp", "serve", "server", "stdio") if offered else ():
        if offered and re.search(rf"[{{,]{word}[,}}]|\n[\s│]+{word}\s", offered[0]):
            return _put(draft, "start", "command", [*command, word], f"Its usage names the subcommand `{word}`.")
    for pattern, key, value in _CURES:
        if install and ("npm" in install) == (key == "scripts") and (found := re.search(pattern, failure)):
            value, said = value or found[1], " ".join(found[0].split())[:60]
            if _put(draft, "install", key, value, f"Without `{key}: {str(value).lower()}` it failed, saying: {said}"):
                return True
    return False


def lend_model(draft: Draft, home: Path) -> bool:
    """Links MiniLM into a folder that the server made for a download of it."""
    made = [each for each in home.rglob(_MINILM) if each.is_dir()]
    links = {f"{{home}}/{each.relative_to(home)}/onnx": "{model}" for each in made}
    return bool(links) and _put(draft, "start", "links", links, "It looked for MiniLM here, and gets omh's copy.")


def move_store(draft: Draft, code: Code, stray: Path) -> bool:
    """Sets a variable that may say where the store is, for a server that kept it among its own files."""
    for name in filter(_STORE.fullmatch, code.variables):
        place = "{data}" if name.endswith(("DIR", "ROOT")) else f"{{data}}/{stray.name}"
        if _put(draft, "start", "env", {name: place}, f"Without {name} it kept {stray.name} among its own files."):
            return True
    return False


def holds(path: Path, marker: str, since: float = 0) -> bool:
    with suppress(OSError):
        recent = path.is_file() and not path.is_symlink() and path.stat().st_mtime >= since
        return recent and marker.encode() in path.read_bytes()
    return False
