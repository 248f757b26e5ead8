"""Which repository to publish to, and how git logs in to it. A secret only ever travels in the environment."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from omh_lib.common.secrets import PUSH_TOKENS, conceal, public_url
from omh_lib.common.text import typed_path
from omh_lib.errors import UsageError

Settings = list[tuple[str, str]]

_HTTP = re.compile(r"(https?://)(?:([^/]*)@)?([^/]+)(.*)", re.IGNORECASE)
_LOGIN = "the remote's address"
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$OMH_GIT_USER" "$OMH_GIT_PASSWORD"; }; f'
_CARRIED_OVER = r"^(credential\..*|http\..*|core\.sshcommand|user\.(name|email))$"


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)  # never holds a login, but may hold a query
    settings: Settings = field(default_factory=list, repr=False)  # git's configuration
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @property
    def public(self) -> str:
        return public_url(self.url, _LOGIN, path_is_public=True)

    @property
    def environment(self) -> dict[str, str]:
        return {"OMH_GIT_USER": self.user, "OMH_GIT_PASSWORD": self.password}


def find_remote(given: str | None) -> Remote:
    """Finds the remote by a URL, a path or the name of one of the checkout's remotes, by default origin."""
    if given is not None and not given.strip():
        raise UsageError("--remote is empty. Give it a URL, or leave it out to publish to origin.")
    name = given or "origin"
    if re.fullmatch(r"\w[\w.-]*", name) and (url := _ask_checkout("remote", "get-url", "--push", name)):
        # The push is made from a scratch repository, which has to reach the remote as the checkout does.
        entries = _ask_checkout("config", "--local", "--null", "--get-regexp", _CARRIED_OVER).split("\0")
        settings = [(key, value) for key, _, value in (entry.partition("\n") for entry in entries if entry)]
        return _remote(url, Path(_ask_checkout("rev-parse", "--show-toplevel")), settings)
    if given is None:
        raise UsageError(
            f"{Path.cwd()} is not in a git checkout that has an origin. Name the repository with --remote URL."
        )
    return _remote(given, Path.cwd(), [])


def job_server() -> str:
    return (os.environ.get("FORGEJO_SERVER_URL") or os.environ.get("GITHUB_SERVER_URL") or "").rstrip("/")


def without_tokens() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in PUSH_TOKENS}


def _ask_checkout(*arguments: str) -> str:
    try:
        return subprocess.run(["git", *arguments], capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return ""  # said by whoever needs git next


def _remote(url: str, base: Path, settings: Settings) -> Remote:
    public_url(url, _LOGIN, path_is_public=True)  # refuses a malformed one, and conceals its login
    if match := _HTTP.fullmatch(url):
        return _over_http(match, settings)
    if re.match(r"[^/]+:", url):  # ssh://, file:// or host:path
        return Remote(url, settings)
    path = (base / typed_path(url)).resolve()
    if not path.exists():
        raise UsageError(f"The remote {url} is no URL, no remote of this checkout and no folder. Check --remote.")
    return Remote(str(path), settings)


def _over_http(match: re.Match[str], settings: Settings) -> Remote:
    scheme, login, host, path = match.groups("")
    url, site = scheme + host + path, scheme + host
    user, _, password = map(unquote, login.partition(":"))
    own, *jobs = (os.environ.get(name, "").strip() for name in PUSH_TOKENS)
    # The job's token goes to the job's server alone: a GITHUB_TOKEN in someone's shell isn't meant for this remote.
    from_job = next(filter(None, jobs), "") if job_server() and url.startswith(f"{job_server()}/") else ""
    password = own or password or from_job
    if not password:
        return Remote(url, [*settings, ("credential.username", user)] if user else settings)
    conceal(password, "the remote's password")
    login_settings = [
        ("credential.helper", ""),  # no other helper gets to store the token
        (f"http.{url}.extraHeader", ""),  # a header that a checkout action saved would override it
        (f"credential.{site}.helper", _HELPER),  # a redirect to another host doesn't get it
    ]
    return Remote(url, [*settings, *login_settings], user or "omh", password)
