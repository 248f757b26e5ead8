"""The folders configs/{runs,agents,memory_systems,benchmarks}/, and how a run's file refers to the others."""

import os
import re
from pathlib import Path, PureWindowsPath

from omh_lib.common import yaml_files
from omh_lib.common.yaml_files import Node
from omh_lib.errors import UsageError, suggestion

_SUFFIXES = (".yaml", ".yml")


class Tree:
    def __init__(self, run_file: Path) -> None:
        self.run = yaml_files.read(run_file)
        # As it was typed first, so that messages name the other files as shortly.
        spellings = (Path(os.path.normpath(run_file)), run_file.resolve())
        homes = [folder.parent for path in spellings for folder in path.parents if folder.name == "runs"]
        if not homes:
            raise UsageError(
                f"--config takes a run file, and {run_file} is not under a folder named runs. "
                "Keep those in configs/runs/, beside configs/memory_systems/, configs/benchmarks/ and configs/agents/."
            )
        self._root = next((home for home in homes if (home / "memory_systems").is_dir()), homes[0])
        self._files: dict[Path, Node] = {}

    def follow(self, reference: Node, folder_name: str) -> Node:
        name, folder = reference.typed or str(reference.value), self._root / folder_name
        either_way = PureWindowsPath(name)  # which takes both kinds of slash
        if either_way.anchor or ".." in either_way.parts or re.search(r"[*?\[]", name):
            raise reference.refusal(f"{name!r} is absolute, a glob or has `..`. Name one file within {folder}.")
        if not os.path.isfile(path := folder.joinpath(*either_way.parts)):
            there = [each.relative_to(folder).as_posix() for each in folder.rglob("*") if each.suffix in _SUFFIXES]
            raise reference.refusal(f"There is no file {path}.{suggestion(name, there)} Name one within {folder}.")
        if path.suffix.lower() not in _SUFFIXES:
            raise reference.refusal(f"{name!r} doesn't end in .yaml or .yml. Name a YAML file.")
        if path not in self._files:
            self._files[path] = yaml_files.read(path)
        return self._files[path]
