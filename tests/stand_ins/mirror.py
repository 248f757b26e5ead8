"""A stand-in for OmniMem's release host.

with Mirror() as mirror:
    mirror.publish("7.0.8")
    omh("run", "--omnimem", "7.0.8", "--suites", "smoke", env={"OMH_RELEASE_URL": mirror.url, "OMH_DATA": ...})
"""

import hashlib
import io
import shlex
import tarfile

from harness import REFERENCE

from omh_systems.omnimem.release import asset_name

from .loopback import Loopback, Reply


class Mirror(Loopback):
    def __init__(self):
        super().__init__(self._file)
        self.files = {}

    def _file(self, request):
        return Reply(self.files[request.path]) if request.path in self.files else Reply(b"", 404)

    def publish(self, version, *, layout="linux", program=None, extra=()):
        """`program` is the shell text of `omnimem`: by default, the reference server as this version."""
        program = program or f'exec {shlex.quote(str(REFERENCE))} --reference {version} "$@"'
        files = {"LICENSE": "MIT", "omnimem": f"#!/bin/sh\n{program}\n"}
        if layout == "macos":
            members = [member(name, text) for name, text in files.items()]
        else:
            folder = asset_name(version).removesuffix(".tar.gz")
            files |= {"install.sh": "exit 1", "omnimem.service": "[Unit]", "omnimem.env": "MCP_PORT=1"}
            members = [member(folder, kind=tarfile.DIRTYPE)]
            members += [member(f"{folder}/{name}", text) for name, text in files.items()]
        return self.upload(version, tarball([*members, *extra]))

    def upload(self, version, content):
        """Serves `content` and its checksum, and returns its path in `files`."""
        asset = asset_name(version)
        path = f"/v{version}/{asset}"
        self.files[path] = content
        self.files[f"{path}.sha256"] = f"{hashlib.sha256(content).hexdigest()}  {asset}\n".encode()
        return path


def member(name, text="", kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.linkname, info.mode = len(text.encode()), kind, target, 0o755
    return info, io.BytesIO(text.encode())


def tarball(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for info, data in members:
            archive.addfile(info, data)
    return content.getvalue()
