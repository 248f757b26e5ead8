"""The toy as a system with releases. releases.json, in the working folder, gives each one's faults."""

import json
from pathlib import Path

from toy import Toy, ToyMemory

from omh_lib.api import Build, RunError, UsageError


class Memory(ToyMemory):
    """With a file luck-VERSION, KEEP doesn't show for as many deletes as that has characters."""

    def __init__(self, sandbox, faults, luck):
        super().__init__(sandbox, faults)
        self.luck = luck

    def forget(self, key, scope):
        if self._has("KEEP", self.texts[key]) and self.luck.exists() and (left := self.luck.read_text()):
            self.luck.write_text(left[1:])
            self.texts[key] = ""
        return super().forget(key, scope)


class Released(Toy):
    """A dictionary with a history."""

    known_gaps = "gaps.toml"

    def __init__(self, request):
        super().__init__(request)
        self.table = json.loads(Path("releases.json").read_text())
        self.faults = self.table.get(request.version, {})
        if "REFUSED" in self.faults:
            raise UsageError("The driver can't run it.", field="version")

    def releases(self, first, last):
        if Path("offline").exists():
            raise RunError("The index can't be reached.")
        return [version for version, faults in self.table.items() if "UNLISTED" not in faults]

    def install(self):
        if "NO_INSTALL" in self.faults:
            raise RunError("The network is down.")
        return Build(source="built-in", sha256=self.faults.get("SHA"))

    def start(self, sandbox):
        if "NO_START" in self.faults:
            raise RunError("It died at once.")
        if "HANG" in self.faults and Path("hang").exists():
            Path("hanging").touch()
            sandbox.run(["/bin/sleep", "60"])
        return Memory(sandbox, self.faults | dict(self.request.config), Path(f"luck-{self.request.version}"))
