"""`omh browse`."""

import os
from argparse import Namespace
from pathlib import Path

from omh_lib.artifacts.locations import find_run, runs_of
from omh_lib.cli.console import say, shown
from omh_lib.common.text import plural, typed_path
from omh_lib.errors import UsageError

from ..private import confirm_sharing
from .export import check_target, export
from .server import listen
from .site import Site


def browse(arguments: Namespace) -> int:
    root = _root(arguments)
    if arguments.export is None:
        with listen(arguments.port or 0) as server:
            server.site = _site(root)
            say(f"Serving {_contents(server.site)} at http://127.0.0.1:{server.port}/")
            say("Ctrl-C stops it.")
            server.serve_forever()
        return 0
    if arguments.port is not None:
        raise UsageError("--export writes files and serves nothing, so it takes no --port. Keep one.")
    check_target(target := arguments.export, root)
    site = _site(root, exported=True)
    manifests = [entry.run.manifest for entry in site.entries.values() if entry.run]
    confirm_sharing(manifests, f"into {target}", confirmed=arguments.share_data)
    say(f"Exporting {_contents(site)}")
    say(f"Wrote {plural(export(site, target), 'file')}. Open {target / 'index.html'}")
    return 0


def _root(arguments: Namespace) -> Path:
    asked: list[str] = [word for word in (*arguments.folders, arguments.folder) if word is not None]
    results: Path = arguments.results
    if len(asked) > 1:
        raise UsageError(f"`omh browse` shows one folder, not {len(asked)}. Name a folder that holds them all.")
    if not asked:
        if not results.is_dir():
            raise UsageError(f"There is no folder {results}. Make a run with `omh run`, or name the folder to show.")
        return results
    if asked[0].strip():
        if os.path.isdir(folder := typed_path(asked[0])):
            return folder
        if os.path.isdir(below := results / asked[0]) and not runs_of(below):
            return below
    return find_run(asked[0], results)


def _site(root: Path, *, exported: bool = False) -> Site:
    site = Site(root, exported=exported)
    if not site.entries:
        raise UsageError(f"{root} holds no run, at any depth. Name a run, a campaign or a results folder.")
    return site


def _contents(site: Site) -> str:
    unread = sum(entry.run is None for entry in site.entries.values())
    note = f" ({unread} unreadable or unfinished)" if unread else ""
    return f"{plural(len(site.entries), 'run')}{note} from {shown(site.catalog.root)}"
