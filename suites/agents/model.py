"""The model of an agent or a judge."""

import importlib
from dataclasses import dataclass
from typing import Self

from omh_lib.api import UsageError
from omh_lib.common.provider import Provider

from .settings import ModelArgs, Prices

# What OpenAI's Responses API doesn't take.
CHAT_ONLY_ARGS = ("seed", "stop_sequences", "presence_penalty", "frequency_penalty")
FEWEST_RESPONSE_TOKENS = 16


@dataclass(frozen=True, kw_only=True)
class Model(Provider):
    args: ModelArgs

    @classmethod
    def of(cls, model_id: str, args: ModelArgs, prices: Prices | None) -> Self:
        return cls(model_id, (prices.input, prices.output) if prices else None, args=args)

    @property
    def uses_responses(self) -> bool:
        """Whether it is asked through OpenAI's Responses API, which compatible servers often lack."""
        fits = self.args.max_tokens >= FEWEST_RESPONSE_TOKENS
        fits &= all(getattr(self.args, name) is None for name in CHAT_ONLY_ARGS)
        return self.provider == "openai" and not self.is_elsewhere and fits

    def require(self) -> None:
        """Raises UsageError unless it could be called. It also loads the library, before any thread wants it."""
        self.price(1, 1)
        _ = self.url, self.key
        try:
            importlib.import_module(f"pydantic_ai.models.{self.provider}")
        except ImportError:
            raise UsageError(
                "Agents need the model library, which this environment lacks. Install omh's `judged` extra; "
                "in a checkout, `.venv/bin/pip install -r requirements/judged.txt`."
            ) from None
