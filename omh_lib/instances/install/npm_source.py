"""An npm package from a folder or a tarball. None of its scripts is run."""

import json
import os
import shutil
import tarfile
import zlib
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

from ...common import files
from ...errors import RunError
from . import environments, npm
from .environments import Environment, PackagePin
from .sources import Identity, Source

# The parts of package.json that decide what npm puts beside the package.
_AROUND = ("dependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta", "bin", "directories")
_BUNDLED = ("bundleDependencies", "bundledDependencies")
_BUILD_SCRIPTS = ("build", "prepack", "prepare")


class NpmSource(Source):
    project_files = ("package.json",)
    suffixes = (".tgz", ".tar.gz")
    wanted = "an npm package's folder, or a tarball from `npm pack`"
    product = "*.tgz"
    takes_ignored_files = True  # git ignores what was compiled, and that is what runs

    def declared(self) -> tuple[str | None, str | None]:
        name, version = self._manifest.get("name"), self._manifest.get("version", "0.0.0")
        if not (name and version and isinstance(name, str) and isinstance(version, str)):
            return None, None
        return name, version

    def built_identity(self) -> Identity:
        name, version = self.declared()
        if not (name and version):
            remedy = "Add them or, in a monorepo, name the package's own folder."
            raise self.refusal(f"its package.json has no name and version. {remedy}")
        return Identity(name, version)

    @property
    def build_script(self) -> str | None:
        scripts = self._manifest.get("scripts")
        return next((name for name in _BUILD_SCRIPTS if isinstance(scripts, dict) and name in scripts), None)

    def missing_programs(self) -> list[str]:
        return [name for name in self._programs if self.tree and not (self.path / name).is_file()]

    def check(self, package: str) -> Identity:
        identity = super().check(package)
        if missing := self.missing_programs():
            build = f"`npm install && npm run {self.build_script}`" if self.build_script else "its build"
            raise self.refusal(f"its program {missing[0]} is missing, and omh runs no npm scripts. Run {build} there.")
        return identity

    def warnings(self) -> tuple[str, ...]:
        if not (self.tree and self.build_script and self._programs):
            return ()
        times = {path: path.stat().st_mtime for path in self.tree.contents(ignored=True).paths if os.path.isfile(path)}
        output = (self.path / self._programs[0]).parent
        compiled = [time for path, time in times.items() if path.is_relative_to(output) and path.suffix.endswith("js")]
        typed = [path for path in times if path.suffix in (".ts", ".mts", ".cts") and ".d" not in path.suffixes]
        if not (newer := [path for path in typed if compiled and times[path] > max(compiled)]):
            return ()
        return (
            f"{newer[0].relative_to(self.path)} is newer than the compiled program, so this run may not test that "
            f"edit. Run `npm run {self.build_script}` first.",
        )

    def build(self, copy: Path, output: Path) -> Path:
        if not self.tree:
            return copy.rename(output / "package.tgz")
        # Some releases of npm run `prepare` in spite of --ignore-scripts. And the copy has no packages to bundle.
        kept = {key: value for key, value in self._manifest.items() if key not in ("scripts", *_BUNDLED)}
        files.replace(copy / "package.json", json.dumps({"version": self.identity.version} | kept, indent=2))
        npm.run(f"Can't pack {self.path}:", copy, "pack", "--ignore-scripts", "--pack-destination", output)
        return min(output.glob(self.product))

    def members(self) -> dict[str, bytes]:
        return {name: content for name, (content, _) in self._unpacked(self.built).items()}

    def requirement(self, pin: PackagePin) -> str:
        return str(self.built)

    def ensure(self, pin: PackagePin) -> Environment:
        installer = replace(npm.installer(pin), mismatch=lambda _: None)
        around = json.dumps([self._manifest.get(key) for key in (*_AROUND, *_BUNDLED)], sort_keys=True)
        install = partial(npm.install, pin, wanted=self.requirement(pin))
        shared = replace(installer, runtime=[*installer.runtime, around], install=install)

        def put(folder: Path) -> None:
            package, unpacked = folder / "node_modules" / pin.package, self._unpacked(self.built)
            if missing := [name for name in self._programs if name not in unpacked]:
                raise RunError(
                    f"Can't install {self.path}: the package lacks {missing[0]}. Build it, and pack it again."
                )
            for old in package.iterdir():
                if old.name != "node_modules":
                    shutil.rmtree(old) if old.is_dir() else old.unlink()
            for name, (content, executable) in unpacked.items():
                (path := package / name).parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)  # it may be linked to another environment's
                path.write_bytes(content)
                path.chmod(0o755 if executable or name in self._programs else 0o644)

        return self.layered(pin, installer, lambda: environments.installed(pin, shared, "dependencies"), put)

    @property
    def _programs(self) -> list[str]:
        commands = self._manifest.get("bin") or {}
        return [
            os.path.normpath(str(each)) for each in (commands.values() if isinstance(commands, dict) else [commands])
        ]

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        if self.tree:
            text = files.read_text(self.path / "package.json")
        elif found := self._unpacked(self.path).get("package.json"):
            text = found[0].decode("utf-8-sig", errors="replace")
        else:
            raise self.refusal(f"it has no package.json. Name {self.wanted}.")
        try:
            manifest = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"its package.json is not valid JSON: {error}. Put that right.") from None
        return manifest if isinstance(manifest, dict) else {}

    def _unpacked(self, file: Path) -> dict[str, tuple[bytes, bool]]:
        """Each file's content and whether it is executable. Like npm, this drops links and paths that lead outside."""
        found = {}
        try:
            with tarfile.open(file) as archive:
                for member in archive:
                    parts = PurePosixPath(member.name).parts[1:]
                    if member.isfile() and parts and ".." not in parts and (content := archive.extractfile(member)):
                        found["/".join(parts)] = content.read(), bool(member.mode & 0o100)
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            raise self.refusal(f"it can't be read as an archive ({error}). Pack it again.") from None
        return found
