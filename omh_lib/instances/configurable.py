"""A system that is started with settings and variables, which the manifest lists."""

from collections.abc import Mapping
from typing import Any, ClassVar

from .install.model import fetch_model
from .sandbox import Sandbox
from .system import Request, System


class ConfigurableSystem(System):
    # All that the system is given beyond its defaults. The manifest lists these very values, in which
    # <data>, <instance> and <model> stand for folders.
    settings: ClassVar[Mapping[str, object]] = {}  # for a library's adapter
    variables: ClassVar[Mapping[str, str]] = {}

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.chosen_settings, self.chosen_variables = dict(self.settings), dict(self.variables)

    def prepare(self, sandbox: Sandbox) -> None:
        """Puts the system's `variables` in the sandbox's environment, and takes the proxies out."""
        # An unused HTTP client can fail to build on some proxy settings.
        sandbox.env = {name: value for name, value in sandbox.env.items() if not name.lower().endswith("_proxy")}
        sandbox.env |= with_folders(self.chosen_variables, sandbox)


def with_folders(value: Any, sandbox: Sandbox) -> Any:
    if isinstance(value, Mapping):
        return {name: with_folders(each, sandbox) for name, each in value.items()}
    if value == "<model>":
        return str(fetch_model())
    if isinstance(value, str):
        for placeholder, place in sandbox.places.items():
            value = value.replace(placeholder, place)
    return value
