"""The user's package index settings, in the form that uv reads. It reads none of pip's by itself."""

import configparser
import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...common.text import typed_path
from ...errors import RunError
from ..sandbox import download_environment

# Where uv finds its own settings, cache and logins. A source package runs code, so nothing else is passed on.
_FOR_UV = re.compile(r"UV_(?!PUBLISH_).*|XDG_.*|HOME|NETRC|SSL_CLIENT_CERT")
# pip's name for a setting, then the variable that we set, then any other by which the user may have set it.
_SAME = {
    "index-url": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", "UV_INDEX"),
    "find-links": ("UV_FIND_LINKS",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "proxy": ("ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy"),
}
_URL = re.compile(r"\b(?:https?|file)://[^\s`'\"()<>]+")


def uv_settings() -> tuple[dict[str, str], list[str]]:
    """The environment and the options for `uv pip install`. A variable of uv's own wins over pip's setting."""
    env = {name: value for name, value in download_environment().items() if not name.startswith("HF_")}
    env |= {name: value for name, value in os.environ.items() if _FOR_UV.fullmatch(name)}
    pip = _pip_settings()
    for name, separator in (("extra-index-url", " "), ("find-links", ",")):
        pip[name] = separator.join(filter(None, map(_reachable, pip.get(name, "").split())))
    pip["trusted-host"] = " ".join(pip.get("trusted-host", "").split())
    for name, variables in _SAME.items():
        if pip.get(name) and not any(env.get(variable) for variable in variables):
            env[variables[0]] = pip[name]
            if name == "extra-index-url":  # pip looks in every index, and uv only in the first that has the name
                env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")
    return env, ["--no-index"] if pip.get("no-index", "").lower() in ("1", "true", "yes", "on") else []


def without_addresses(text: str) -> str:
    """Hides an index's address, which may be private: errors are kept in run folders, which get published."""
    hosts = {match[1] for url in _URL.findall(text) if (match := re.match(r"\w+://(?:[^/]*@)?([^/:]+)", url))}
    text = _URL.sub("<index>", text)
    for host in hosts:
        text = re.sub(rf"\b{re.escape(host)}\b", "<index>", text)
    return text


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            parser.read(path, encoding="utf-8")
        except (configparser.Error, UnicodeDecodeError):
            raise RunError(
                f"{path} is not a valid pip configuration. Run `pip config list` to find the faulty line."
            ) from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {name.lower().replace("_", "-"): value.strip() for name, value in pairs}


def _pip_files() -> list[Path]:
    """pip's configuration files, of which a later one wins. pip itself may not be installed."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    shared = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/Library/Application Support"]
    home = Path.home()
    own = [os.environ.get("XDG_CONFIG_HOME") or home / ".config", home / "Library" / "Application Support"]
    folders = [*(Path(each, "pip") for each in shared), Path("/etc")]
    if not (chosen and Path(chosen).exists()):
        folders += [home / ".pip", *(Path(each, "pip") for each in own)]
    return [*(folder / "pip.conf" for folder in (*folders, Path(sys.prefix))), *([Path(chosen)] if chosen else [])]


def _reachable(place: str) -> str | None:
    """The place as a URL, or None for a missing folder, which pip passes over and uv stops at."""
    if "://" in place and not place.startswith("file://"):
        return place
    folder = typed_path(unquote(urlsplit(place).path) if "://" in place else place).absolute()
    return folder.as_uri() if folder.exists() else None
