"""A standalone script's folder and environment, and its own names for all that was particular to one instance."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.api import Instance, NodeSystem, Wire
from omh_lib.common.places import data_folder
from omh_lib.common.secrets import is_plain

_MODEL = re.compile(r".*/models--(?P<owner>[^/]+)--(?P<name>[^/]+)/snapshots/[^/]+(?P<rest>/.*)?")
_SMALL_FILE = 10_000
_SERVED = {"<gateway>": "GATEWAY", "<gateway-key>": "GATEWAY_KEY", "<postgres>": "DATABASE_URL"}


class Unscriptable(Exception):
    """Says why."""


def is_postgres(wire: Wire) -> bool:
    """Whether it started omh's own cluster, in whose place a script takes the user's database."""
    return wire.kind == "spawn" and wire.sent["service"] == "postgres"


def _is_output(path: Path, folder: Path) -> bool:
    return path.suffix == ".log" or path.is_relative_to(folder / "data")


@dataclass
class Places:
    instance: Instance
    spawn: Wire
    variables: dict[str, str] = field(default_factory=dict)  # where it has each key, or file, that the system gave

    @property
    def served(self) -> dict[str, str]:
        return self.instance.sandbox.places

    def set_up(self) -> str:
        folder, system, lines = Path(self.spawn.target), self.instance.system, []
        if isinstance(system, NodeSystem):
            packages = system.script_requirements()
            lines.append(f'NPM = CACHE + "/" + {packages[0].replace("/", "-")!r}')
            install = ["npm", "install", "--silent", "--ignore-scripts", *packages, "--prefix"]
            lines.append(f'if not Path(NPM, "node_modules").exists():\n    subprocess.check_call({install!r} + [NPM])')
            if system.pin.scripts:
                lines.append(f"    subprocess.check_call({['npm', 'rebuild', *system.pin.scripts]!r}, cwd=NPM)")
        for path in sorted(self.spawn.sent["files"]):
            place = f"Path(FOLDER, {str(path.relative_to(folder))!r})"
            if "<postgres>" in self.served and path.is_relative_to(folder / "data" / "postgres"):
                continue
            if path.is_symlink():
                lines.append(f"{place}.symlink_to({self.source(str(path.readlink()))})")
            elif path.is_dir():
                lines.append(f"{place}.mkdir()")
            elif path.is_file() and path.stat().st_size < _SMALL_FILE and not _is_output(path, folder):
                lines.append(f"{place}.write_text({self.source(path.read_text(errors='replace'))})")
        # A setting that isn't known to be harmless is taken from the shell, as a secret is.
        config, env = system.request.config, self.spawn.sent["env"]
        unknown = sorted(config.keys() - system.known_settings)
        if withheld := [name for name in unknown if name not in env and not is_plain(config[name])]:
            raise Unscriptable(f"it would hold the setting {withheld[0]}, which isn't known to be harmless")
        asked = [*(name for name in unknown if name in env), *self.spawn.sent["secrets"]]
        values = {name: self.source(value) for name, value in env.items() if name != "PATH"}
        values |= {"HF_HUB_CACHE": 'CACHE + "/hub"'} | {name: f"os.environ[{name!r}]" for name in asked}
        lines.append(f"CWD = {self.source(self.spawn.sent['cwd'])}")
        return "\n".join([*lines, "ENV = {", *(f"    {name!r}: {each}," for name, each in values.items()), "}"])

    def argv(self, argv: Sequence[str]) -> str:
        first = Path(argv[0])
        ours = first.is_relative_to(data_folder()) or first.is_relative_to(sys.prefix) or first.name == "node"
        program = f"program({first.name!r})" if ours and "node_modules" not in first.parts else self.source(argv[0])
        return f"[{', '.join([program, *map(self.source, argv[1:])])}]"

    def source(self, value: object, keys: set[str] | None = None) -> str:
        """Python for a value, with variables for the keys that the system chose and for this instance's places."""
        if isinstance(value, dict):
            return f"{{{', '.join(f'{name!r}: {self.source(each, keys)}' for name, each in value.items())}}}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(self.source(each, keys) for each in value)}]"
        if isinstance(value, str | int) and str(value) in (keys or ()):
            return self.variables[str(value)]
        if not isinstance(value, str):
            return repr(value)
        if model := _MODEL.fullmatch(value):
            return f"model('{model['owner']}/{model['name']}')" + (f" + {model['rest']!r}" if model["rest"] else "")
        if "/node_modules/" in value and Path(value).is_relative_to(data_folder()):
            return f"NPM + {value[value.index('/node_modules/') :]!r}"
        places = {self.served[place]: name for place, name in _SERVED.items() if place in self.served}
        places |= {self.spawn.target: "FOLDER"}
        places |= {str(port): f"PORTS[{n}]" for n, port in enumerate(self.spawn.sent["ports"])}
        pieces = re.split(rf"({'|'.join(rf'(?<![0-9]){re.escape(each)}(?![0-9])' for each in places)})", value)
        return " + ".join(places.get(piece) or repr(piece) for piece in pieces if piece) or "''"
