"""What each OmniMem version promises: its capabilities and its ranking."""

import math
from collections.abc import Mapping
from functools import partial

from packaging.version import Version

from omh_lib.api import Allowances, Capability, Documented, Item, Profile, RunError
from omh_lib.common import versions

NEWEST_CONTRACT = Version("7.1.7")
_SINCE = {
    "6": (
        Capability.SCOPES,
        Capability.QUESTIONS,
        Capability.GET,
        Capability.DELETE,
        Capability.DELETE_SCOPE,
        Capability.DELETE_BY_QUERY,
        Capability.ARCHIVE,
        Capability.SUPPRESS,
        Capability.DEPRIORITISE,
        Capability.DEDUP,
        Capability.LINK,
        Capability.HISTORY,
        Capability.BACKUP,
        Capability.BRIEFING,
        Capability.SECTIONS,
        Capability.MAINTENANCE,
        Capability.TIDYING,
        Capability.DEAD_ENDS,
        Capability.BACKDATE,
        Capability.ARTICLES,
        Capability.RANKING,
        Capability.TOOL_LIST,
    ),
    "7": (
        Capability.PERSISTENT,
        Capability.RAW_SEARCH,
        Capability.EXPORT,
        Capability.IMPORT,
        Capability.HOOK,
        Capability.WEAK_BAND,
        Capability.REASONS,
        Capability.DERIVED,
        Capability.OMNIMEM_7_BINARY,
    ),
    "7.0.6": (Capability.RESOLVE, Capability.REJECT, Capability.SESSION_HOOK),
    "7.0.7": (Capability.AUDIT, Capability.CLEAN_AUDIT),
}
_PROMISES = {
    Capability.SCOPES: "OmniMem docs: project scoping",
    Capability.DELETE: "OmniMem docs: forget",
    Capability.DELETE_SCOPE: "OmniMem docs: delete_project",
    Capability.SUPPRESS: "OmniMem docs: suppress_topic, and the 7.0.11 changelog",
    Capability.CLEAN_AUDIT: "OmniMem docs: the audit log",
    Capability.DEDUP: "OmniMem docs: resolving contradictions",
    Capability.ARTICLES: "OmniMem docs: maintenance",
    Capability.DEAD_ENDS: "OmniMem changelog, 7.0.6",
    Capability.WEAK_BAND: "OmniMem changelog, 7.0.9",
}
_EFFORT_WEIGHTS = {1: 1.0, 2: 1.1, 3: 1.25, 4: 1.5, 5: 1.8}


def release_of(version: str) -> Version:
    """A development build is held to the contract of the release that it leads to."""
    parsed = versions.order(version)
    if parsed is None or parsed.major < 6:
        raise RunError(f"OmniMem {version!r} is not a version that omh can drive. It drives 6.x and later.")
    return Version(parsed.base_version)


def profile(version: str, config: Mapping[str, str], enrichment: bool = False) -> Profile:
    release = release_of(version)
    notes = []
    if release > NEWEST_CONTRACT:
        notes.append(
            f"OmniMem {version} is newer than {NEWEST_CONTRACT}, the newest contract that omh knows in full, "
            "and is held to that one."
        )
    capabilities = {each for since, added in _SINCE.items() if release >= Version(since) for each in added}
    if enrichment and release.major >= 7:
        capabilities |= {Capability.ENRICHMENT, Capability.MODEL, Capability.QUEUE}
    if config.get("AUDIT_LOG", "").lower() == "off":
        capabilities -= {Capability.AUDIT, Capability.CLEAN_AUDIT}
    if _setting(config, "RECALL_WEAK_SCORE", 1) == 0:
        capabilities.discard(Capability.WEAK_BAND)
    return Profile(
        version=version,
        capabilities=frozenset(capabilities),
        promises={each: source for each, source in _PROMISES.items() if each in capabilities},
        undriven=frozenset({Capability.METADATA}),  # tags
        allowances=Allowances(
            duplicate_filter=Documented("scope", "OmniMem docs: remember answers duplicate_found"),
            relevance_floor=Documented(_setting(config, "RECALL_MIN_SCORE", 0.15, most=1), "OmniMem docs: recall"),
            largest_k=Documented(50, "OmniMem's recall: top_k is held to 1 to 50"),
        ),
        searches=("recall", "recall_index"),
        shared_searches=("recall_unfiltered", "briefing_knowledge", "recent_knowledge", "warn_if_abandoned"),
        settle_seconds=0 if release.major >= 7 else 2,  # Valkey indexes in the background
        longest_text=50_000,
        documented_score=partial(_score, release, config),
        notes=tuple(notes),
    )


def experience_weight(item: Item) -> float:
    return 1.0 if item.effort is None or item.dead_end else _EFFORT_WEIGHTS[item.effort]


def _score(release: Version, config: Mapping[str, str], item: Item, similarity: float, deprioritised: bool) -> float:
    surface = _setting(config, "DEPRIORITISED_WEIGHT", 0.2, most=1) if deprioritised else 1
    base = similarity * surface * _recency(release, item.age_days, _setting(config, "RECENCY_DECAY_DAYS", 90))
    span = _setting(config, "RECALL_EXPERIENCE_SPAN", 0, most=1) if release >= Version("7.0.5") else 0
    experience = experience_weight(item)
    return max(0, base + (experience - 1) * span) if span else base * experience


def _recency(release: Version, age: float, decay_days: float) -> float:
    if release.major < 7:
        return max(0.3, 1 - 0.05 * max(0, age - decay_days) / 30)
    if decay_days == 0 or age < 0:
        return 1
    if age <= decay_days:
        return 1 - 0.1 * age / decay_days
    return max(0.3, 0.9 - 0.05 * (age - decay_days) / 30)


def _setting(config: Mapping[str, str], name: str, default: float, most: float = math.inf) -> float:
    """Reads a setting as the server does: a bad number means the default, and a weight is clamped."""
    try:
        value = float(config.get(name, default))
    except ValueError:
        return default
    return min(max(value, 0), most) if math.isfinite(value) else default
