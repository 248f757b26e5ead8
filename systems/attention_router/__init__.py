"""memory-attention-router: one script over SQLite, run once for each call."""

from .system import AttentionRouter

__all__ = ["AttentionRouter"]
