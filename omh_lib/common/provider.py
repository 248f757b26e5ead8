"""A `provider:model`: where it is served, and what it costs."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from ..errors import UsageError
from .model_keys import check_key, model_variables
from .secrets import public_url

SCRIPTED = "scripted"  # in place of a model's id
_OWN_SERVERS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}


@dataclass(frozen=True)
class Provider:
    id: str
    prices: tuple[float, float] | None = None  # US dollars for a million tokens sent, and answered
    # The keys and addresses, if they are not to be the shell's or .env's.
    variables: Mapping[str, str] | None = field(default=None, repr=False, compare=False)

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
    def _variables(self) -> Mapping[str, str]:
        return model_variables() if self.variables is None else self.variables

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
            return (input_tokens * self.prices[0] + output_tokens * self.prices[1]) / 1e6
        if self.is_listed:  # also on loopback, where a gateway may pass the calls on
            return self._list_price(round(input_tokens), round(output_tokens), cache_read, cache_write)
        if self.is_local:
            return 0
        raise UsageError(
            f"The price of {self} isn't known, so its spending can't be limited. Check the name. For an agent or a "
            "judge, a campaign's file can state `prices: {input: USD, output: USD}`, for a million tokens."
        )

    def _list_price(self, input_tokens: int, output_tokens: int, cache_read: int = 0, cache_write: int = 0) -> float:
        import genai_prices as prices  # slow to import

        usage = prices.Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
        )
        return float(prices.calc_price(usage, self.name, provider_id=self.provider).total_price)
