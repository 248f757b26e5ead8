"""A plugin that only declares its settings. It writes what it is started with to the file that TUNED_SEEN names."""

import json
import os
from pathlib import Path
from typing import ClassVar, Literal

from omh_lib.api import Build, ConfigurableSystem, Request
from omh_lib.instances.configurable import with_folders
from omh_lib.run.registry import load_system


class Tuned(ConfigurableSystem):
    settings: ClassVar = {"store": {"place": "<data>/db", "size": 1, "label": "plain", "tags": [], "extra": None}}
    variables: ClassVar = {"NOTES": "<data>/notes", "DOOR": "127.0.0.1:<port>", "PAGE_SIZE": "10"}
    tunable: ClassVar = {"index.kind": Literal["flat", "tree"], "index.share": float | None, "FAST": bool}
    protected: ClassVar = {"REMOTE_*": "it runs alone"}
    _inner = load_system("in-memory")(Request())

    def profile(self):
        return self._inner.profile()

    def install(self):
        details = {"settings": self.chosen_settings, "environment": self.chosen_variables}
        return Build(source="built-in", details=details)

    def start(self, sandbox):
        self.prepare(sandbox)
        given = {"settings": with_folders(self.chosen_settings, sandbox), "env": sandbox.env}
        Path(os.environ["TUNED_SEEN"]).write_text(json.dumps(given))
        if os.environ.get("TUNED_CRASH"):
            raise sandbox.failure(f"It can't start with {given['settings']}.")
        return self._inner.start(sandbox)
