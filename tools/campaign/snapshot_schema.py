"""Checks a campaign's snapshot against schemas/campaign.schema.json."""

from pathlib import Path

from omh_lib.artifacts.reader import Damaged
from omh_lib.artifacts.schemas import Schema, described
from omh_lib.common import yaml_files

from .folder import SNAPSHOT_LIMITS


def check_snapshot(path: Path) -> None:
    root = yaml_files.read(path, SNAPSHOT_LIMITS)
    if error := Schema("campaign").error(_data(root)):
        raise Damaged(f"{path}, line {root.at(*error.absolute_path).line}", described(error))


def _data(node: yaml_files.Node) -> object:
    if isinstance(node.value, dict):
        return {key: _data(child) for key, child in node.value.items()}
    return list(map(_data, node.value)) if isinstance(node.value, list) else node.value
