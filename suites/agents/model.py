"""A `provider:model`: where it is served, and what it costs."""

import importlib
import ipaddress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from urllib.parse import urlsplit

from omh_lib.api import UsageError
from omh_lib.common.model_keys import check_key, model_variables
from omh_lib.common.secrets import public_url

from .settings import ModelArgs, Prices

_OWN_SERVERS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
# What OpenAI's Responses API doesn't take.
CHAT_ONLY_ARGS = ("seed", "stop_sequences", "presence_penalty", "frequency_penalty")
FEWEST_RESPONSE_TOKENS = 16


@dataclass(frozen=True)
class Model:
    id: str
    args: ModelArgs
    prices: Prices | None

    @property
    def provider(self) -> str:
        return self.id.partition(":")[0]

    @property
    def name(self) -> str:
        return self.id.partition(":")[2]

    @property
    def key_variable(self) -> str:
        return f"{self.provider.upper()}_API_KEY"

    @property
    def url_variable(self) -> str:
        return f"{self.provider.upper()}_BASE_URL"

    @cached_property
    def _variables(self) -> dict[str, str]:
        return model_variables()

    @cached_property
    def url(self) -> str:
        url = self._variables.get(self.url_variable, _OWN_SERVERS[self.provider])
        shown = public_url(url, self.url_variable)
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.split() == [url]:
                return url.rstrip("/")
        except ValueError:
            pass
        raise UsageError(f"{self.url_variable} is {shown!r}. Set it to an address such as http://127.0.0.1:8000/v1.")

    @property
    def is_elsewhere(self) -> bool:
        return self.url != _OWN_SERVERS[self.provider]

    @property
    def uses_responses(self) -> bool:
        """Whether it is asked through OpenAI's Responses API, which compatible servers often lack."""
        fits = self.args.max_tokens >= FEWEST_RESPONSE_TOKENS
        fits &= all(getattr(self.args, name) is None for name in CHAT_ONLY_ARGS)
        return self.provider == "openai" and not self.is_elsewhere and fits

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def key(self) -> str:
        if key := self._variables.get(self.key_variable):
            check_key(self.key_variable, key)
            return key
        if not self.is_elsewhere:
            raise UsageError(
                f"{self.id} needs a key. Set {self.key_variable}, in the shell or in .env, "
                f"or point {self.url_variable} at a server that needs none."
            )
        return "none"  # the client libraries insist on one

    def __str__(self) -> str:
        return f"{self.id} at {public_url(self.url, self.url_variable)}" if self.is_elsewhere else self.id

    def require(self) -> None:
        """Raises UsageError unless it could be called. It also loads the library, before any thread wants it."""
        self.price(1, 1)
        _ = self.url, self.key
        _library(f"pydantic_ai.models.{self.provider}")

    @cached_property
    def is_listed(self) -> bool:
        """Whether it is one of the provider's own models, with a published price."""
        try:
            return self._list_price(1000, 1000) > 0
        except LookupError:
            return False

    def price(self, input_tokens: float, output_tokens: float, *, cache_read: int = 0, cache_write: int = 0) -> float:
        """The cost in US dollars. Raises UsageError if it isn't known."""
        if self.prices:
            return (input_tokens * self.prices.input + output_tokens * self.prices.output) / 1e6
        if self.is_listed:  # also on loopback, where a gateway may pass the calls on
            return self._list_price(round(input_tokens), round(output_tokens), cache_read, cache_write)
        if self.is_local:
            return 0
        raise UsageError(
            f"The price of {self} isn't known, so its spending can't be limited. Check the name, or state "
            "`prices: {input: USD, output: USD}`, for a million tokens, beside it in a campaign's file."
        )

    def _list_price(self, input_tokens: int, output_tokens: int, cache_read: int = 0, cache_write: int = 0) -> float:
        prices = _library("genai_prices")
        usage = prices.Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
        )
        return float(prices.calc_price(usage, self.name, provider_id=self.provider).total_price)


def _library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(
            "Agents need the model library, which this environment lacks. Install omh's `judged` extra; in a checkout, "
            "`.venv/bin/pip install -r requirements/judged.txt`."
        ) from None
