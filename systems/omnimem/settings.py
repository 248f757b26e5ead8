"""OmniMem's settings: those that isolate an instance, and those that --config may change."""

import os
import re
from collections.abc import Mapping

from omh_lib.api import Sandbox, UsageError
from omh_lib.common.model_keys import check_key
from omh_lib.common.secrets import CREDENTIALS, public_url

# A project's fifth briefing runs maintenance, so a suite can look at four without setting it off.
_FIXED = {
    "AUTO_MAINTENANCE_INTERVAL": "5",
    "HUMAN_APPROVAL": "agent",
    "MCP_HOST": "127.0.0.1",
    "MCP_TRANSPORT": "http",
    "RSS_SCHEDULE_HOURS": "0",
    "SKILL_SCAN_INTERVAL_HOURS": "0",
    "ABANDONED_CACHE_TTL_SECONDS": "0",
    "UPDATE_CHECK": "false",
}
_ISOLATING = re.compile(
    r"OMNIMEM_(DB|ENV_FILE|PROJECT)|BACKUP_DIR|FEEDS_CONFIG_PATH|SKILL_EXPORT_DIR|HOME|PATH|TMPDIR|.*_PROXY"
    r"|(MCP|FASTMCP|OAUTH|ANTHROPIC|VALKEY|XDG|HF|LD|DYLD|HUMAN_APPROVAL)_.*|DO_NOT_TRACK|NO_COLOR|ORT_DISABLE_TELEMETRY"
    r"|LANG|SSL_CERT_.*|.*_CA_(BUNDLE|CERTS)"
)
_FRACTION = re.compile(r".*_(SCORE|SPAN|WEIGHT|THRESHOLD|SIMILARITY)")
_COUNT = re.compile(r".*_(DAYS|SECONDS|COUNT|TOP_K|THREADS|LENGTH|BYTES)")
TUNING = """
    OMNIMEM_LOG OMNIMEM_USER INGEST_MODE ENRICHMENT_BATCH_MODE RECALL_EXPAND_QUERIES RECALL_EXPAND_COUNT
    FACT_EXTRACTION_MODEL QUERY_EXPANSION_MODEL CONTRADICTION_MODEL RSS_SUMMARY_MODEL MEMORY_RECALL_TOP_K
    RECALL_MIN_SCORE RECALL_WEAK_SCORE RECALL_EXPERIENCE_SPAN RECENCY_DECAY_DAYS DEPRIORITISED_WEIGHT
    GRAVEYARD_SCOPE PROJECT_DOMAIN_CACHE_TTL_SECONDS TRUST_ENRICHMENT TRUST_CANDIDATE_WEIGHT
    TRUST_DISPUTED_WEIGHT AUDIT_LOG AUDIT_RETENTION_DAYS DEDUP_SIMILARITY_THRESHOLD
    CONTRADICTION_SIMILARITY_THRESHOLD STALE_MEMORY_DAYS FEEDS_WATCH_INTERVAL RSS_MAX_ARTICLES_PER_FEED
    RSS_MAX_DIGEST_ENTRIES RSS_MAX_PAGE_BYTES RSS_ALLOW_PRIVATE_HOSTS RSS_REQUIRE_LICENCE
    MAX_KNOWLEDGE_AGE_DAYS SKILL_MIN_SCORE SKILL_CLUSTER_THRESHOLD SKILL_DOMAIN_SUGGEST_THRESHOLD
    SKILL_PROPOSAL_TTL_SECONDS SKILL_FEED_MAX_ARTICLES SKILL_KNOWLEDGE_WATCH_DAYS
    SKILL_KNOWLEDGE_WATCH_THRESHOLD SKILL_SUGGEST_MIN_SIMILARITY SKILL_SCAN_MIN_POOL SKILL_SCAN_CROSS_PROJECT
    SKILL_SCAN_MAX_PROPOSALS EMBEDDING_MODEL EMBEDDING_MODEL_REVISION EMBEDDING_ONNX_FILE
    EMBEDDING_MAX_SEQ_LENGTH EMBEDDING_THREADS EMBEDDING_QUERY_PREFIX EMBEDDING_PASSAGE_PREFIX
    DASHBOARD_STATS_TTL TELEMETRY_COLD_DAYS VALIDITY_EXPIRED_WEIGHT ADMIN_PANEL ADMIN_SESSION_HOURS ADMIN_ALLOW_HTTP
""".split()  # noqa: SIM905

TEMPLATE_KEY = "your_key_here"  # what OmniMem's settings template has for a key
DEFAULT_MODEL = "claude-haiku-5-5"
USD_PER_MILLION = {DEFAULT_MODEL: (0.1, 0.5), "claude-haiku-4-5": (1.0, 5.0)}  # tokens sent, and answered
# Extraction sends its prompt and the first 12,000 characters of a memory, and asks for at most 2,048 tokens.
MOST_TOKENS = 4000, 2048


def check(config: Mapping[str, str]) -> None:
    for name, value in config.items():
        upper = name.upper()  # some libraries read their settings in any letter case
        if "." in name:
            raise UsageError("OmniMem's settings are variables, and have no dots. Check the name.", "config", name)
        if upper in CREDENTIALS:
            raise UsageError("a server never gets a key: see --model and --enrichment. Leave it out.", "config", name)
        if upper in _FIXED or _ISOLATING.fullmatch(upper):
            raise UsageError(
                "the harness sets this to isolate the instance or to run its suites. Leave it out.", "config", name
            )
        if name in TUNING and (kind := _wanted_number(name, value)):
            raise UsageError(
                f"{value!r} is not {kind}, so OmniMem would use its default instead. Give it one.", "config", name
            )


def check_for_enrichment(config: Mapping[str, str]) -> None:
    if config.get("RECALL_EXPAND_QUERIES", "").lower() in ("true", "1", "yes"):
        raise UsageError(
            "with enrichment, it would make every recall a model call, which the estimate doesn't cover. Leave it out.",
            "config",
            "RECALL_EXPAND_QUERIES",
        )


def model_call_usd(config: Mapping[str, str]) -> float | None:
    """The most that one call costs, or None for a model of unknown price."""
    names = ("FACT_EXTRACTION_MODEL", "CONTRADICTION_MODEL")
    models = {config.get(name) or DEFAULT_MODEL for name in names}
    if not models <= USD_PER_MILLION.keys():
        return None
    prices = (USD_PER_MILLION[model] for model in models)
    return max(sent * MOST_TOKENS[0] + answered * MOST_TOKENS[1] for sent, answered in prices) / 1e6


def _wanted_number(name: str, value: str) -> str | None:
    if _FRACTION.fullmatch(name) and not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value, re.ASCII):
        return "a number, such as 0.05"
    if _COUNT.fullmatch(name) and not re.fullmatch(r"[0-9]+", value):
        return "a whole number, such as 30"
    return None


def apply(sandbox: Sandbox, config: Mapping[str, str]) -> None:
    """Gives the server and every subcommand the same environment."""
    # Without a settings file of its own, OmniMem would read the user's, which may hold an API key.
    (env_file := sandbox.folder / "omnimem.env").touch()
    (feeds := sandbox.folder / "feeds.yml").write_text("feeds: []\n")
    (backups := sandbox.folder / "backups").mkdir(exist_ok=True)
    sandbox.env |= {
        **config,
        **_FIXED,
        "OMNIMEM_DB": str(sandbox.data / "omnimem.db"),
        "OMNIMEM_ENV_FILE": str(env_file),
        "FEEDS_CONFIG_PATH": str(feeds),
        "BACKUP_DIR": str(backups),
        "MCP_PORT": str(sandbox.port()),
    }


def model_access() -> dict[str, str]:
    """The key and the address for --enrichment. They never come from .env."""
    given = {name: os.environ.get(name, "").strip() for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")}
    key = given["ANTHROPIC_API_KEY"]
    if key in ("", TEMPLATE_KEY):
        raise UsageError("--enrichment needs an API key. Set ANTHROPIC_API_KEY, or leave the flag out.")
    check_key("ANTHROPIC_API_KEY", key)
    public_url(given["ANTHROPIC_BASE_URL"], "ANTHROPIC_BASE_URL")  # the server may log it
    return {name: value for name, value in given.items() if value}
