"""Tells a setting that could lead an instance out of its sandbox, to the user's own data or to a paid service."""

import re

from ..common.secrets import CREDENTIALS

PLACEHOLDER = re.compile(r"<[a-z][\w:.-]*>")

# By the last word, so that DB_POOL_SIZE and MAX_FILE_BYTES stay free. Some programs read names in any letter case.
_NAMES = {
    "it could move the instance's files": (
        r"(.*_)?(\w*PATHS?|\w*DIRS?|DIRECTORY|FOLDER|FILE(_?NAME)?|HOME|ROOT|LOCATION|DB(_?NAME)?|DATABASE(_NAME)?)|XDG_.*"
    ),
    "it could reach a server that omh didn't start, or open the instance to others": (
        r"(.*_)?(HOSTS?|HOSTNAME|PORTS?|UR[LI]S?|DSN|ENDPOINTS?|ADDR(ESS)?|BIND|LISTEN|SOCKET|PROXY|SERVERS?|PEERS"
        r"|API_BASE|CONN(ECTION)?(_STR(ING)?)?|CONNINFO|TRANSPORT|PROVIDERS?|BACKEND)|PG[A-Z]+"
    ),
    "it could reach a paid service": (
        r"(.*_)?(API_?(KEY|TOKEN)|ACCESS_KEY(_ID)?)|(OPENAI|OPENROUTER|ANTHROPIC|AWS|AZURE|GOOGLE)_.*|"
        + "|".join(CREDENTIALS)
    ),
    "omh keeps telemetry and downloads off": (
        r"(.*_)?(TELEMETRY|ANALYTICS|TRACING|OTEL|SENTRY|POSTHOG|LOGFIRE|LANGSMITH|OFFLINE|MDNS|UPDATE_CHECK)(_.*)?"
        r"|DO_NOT_TRACK|HF_.*"
    ),
    "omh builds the instance's environment": (
        r"(LD|DYLD|UV|PIP|NPM|SSL)_.*|PYTHON.*|NODE_OPTIONS|LANG|NO_COLOR|OMH_KEEPER|.*_CA_(BUNDLE|CERTS)"
    ),
}
_PLACE = re.compile(
    r"://|(^|[\s\"'=,;])(~|\.{0,2})/[\w.]|\.\./|^[/~]|^(file|sqlite):|\b(localhost|\d{1,3}(\.\d{1,3}){3})\b"
    r"|^[\w.-]*[a-z][\w.-]*:\d{2,5}$|\bhost=",
    re.IGNORECASE,
)


def risk_of_name(name: str) -> str | None:
    """Why this name can't be set, if it can't."""
    words = name.upper().replace(".", "_")
    return next((why for why, pattern in _NAMES.items() if re.fullmatch(pattern, words)), None)


def names_a_place(value: str) -> bool:
    """Whether it looks like a path or an address, or would become one."""
    return bool(_PLACE.search(value) or PLACEHOLDER.search(value))
