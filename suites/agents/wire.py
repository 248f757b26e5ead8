"""One request to a model, paid for and retried. Importing this needs the model library."""

import asyncio
import re
import time
from collections.abc import Sequence
from functools import cache
from typing import cast

import httpx2
from pydantic_ai import exceptions, models
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.settings import ModelSettings

from omh_lib.api import Instance, RunError
from omh_lib.common.excerpts import clip
from omh_lib.common.text import plural

from .model import CHAT_ONLY_ARGS, FEWEST_RESPONSE_TOKENS, Model

_LONGEST_WAIT = 60
_TOO_LONG = "Set or lower the agent's max_input_tokens, or give the server a larger context."
_NEEDS_RESPONSES = (
    f"For the Responses API, unset {{url}}, leave {', '.join(CHAT_ONLY_ARGS)} out of model_args, "
    f"and allow {FEWEST_RESPONSE_TOKENS} max_tokens or more."
)
_REMEDIES: dict[type[Exception], str] = {
    exceptions.ModelAuthenticationError: "Check {key}.",
    exceptions.ModelNotFoundError: "Check the model's name and {url}.",
    exceptions.ModelContextWindowExceededError: _TOO_LONG,
    exceptions.ModelQuotaExceededError: "Add credit to the account, and resume the run.",
    exceptions.ModelRateLimitError: "Resume the run with fewer --jobs.",
    exceptions.ModelRequestTimeout: "Resume the run, or raise model_args.timeout.",
    exceptions.ModelRequestRejectedError: "Check that the model takes these model_args, and tools if it gets any.",
}


def request(
    instance: Instance,
    model: Model,
    messages: Sequence[ModelMessage],
    parameters: models.ModelRequestParameters,
    *,
    most_input_tokens: int,
    may_call: bool,
) -> ModelResponse:
    """Sends a request, with omh's own retries, since each attempt has to fit the budget. Raises RunError."""
    settings = model.args.model_dump(exclude_none=True) | {"max_retries": 0, "request_timeout": model.args.timeout}
    del settings["timeout"]
    if parameters.function_tools and not may_call:
        settings["tool_choice"] = "none"
    if model.provider == "anthropic" and settings.keys() & {"temperature", "top_p"}:
        settings["extra_headers"] = {"anthropic-version": "2023-06-01"}  # later versions of the API take neither
    if model.uses_responses:
        settings["openai_store"] = False  # unlike Chat Completions, it keeps conversations by default
    at_most, attempts = model.price(most_input_tokens, model.args.max_tokens), 0
    while not instance.cancelled.is_set():
        attempts, started = attempts + 1, time.perf_counter()
        with instance.paying(at_most) as bill:
            bill.usd = at_most  # until it is known to be less
            try:
                response = asyncio.run(_send(instance, model, messages, cast(ModelSettings, settings), parameters))
            except asyncio.CancelledError:
                break
            except Exception as error:  # also a TypeError, say, from a reply that lacks a field
                failure = error
                bill.usd = 0 if _is_free(error) else at_most
            else:
                if (usage := response.usage).input_tokens:  # some servers don't say
                    cache = {"cache_read": usage.cache_read_tokens, "cache_write": usage.cache_write_tokens}
                    bill.usd = model.price(usage.input_tokens, usage.output_tokens, **cache)
                return response
        instance.trace.add(f"{model.id}, attempt {attempts}", str(failure), started)
        if attempts > model.args.max_retries or not _may_pass(failure):
            raise _explained(model, failure, attempts)
        asked = getattr(failure, "retry_after", None)
        instance.cancelled.wait(min(2 ** (attempts - 1) if asked is None else asked, _LONGEST_WAIT))
    raise RunError("The run was interrupted.")


_certificates = cache(httpx2.create_ssl_context)  # slow to load


async def _send(
    instance: Instance,
    model: Model,
    messages: Sequence[ModelMessage],
    settings: ModelSettings,
    parameters: models.ModelRequestParameters,
) -> ModelResponse:
    # A proxy can't reach our loopback. The request's own deadline comes before the client's.
    client = httpx2.AsyncClient(verify=_certificates(), trust_env=not model.is_local, timeout=model.args.timeout + 1)
    async with client:
        call = asyncio.create_task(
            model_request(
                _served(model, client), messages, model_settings=settings, model_request_parameters=parameters
            )
        )
        while not (await asyncio.wait([call], timeout=0.2))[0]:
            if instance.cancelled.is_set():
                call.cancel()
        return call.result()


def _served(model: Model, client: httpx2.AsyncClient) -> models.Model:
    """Builds the provider's client. Each library takes seconds to import, so only the one in use is imported."""
    if model.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=model.key, base_url=model.url, http_client=client)
        return AnthropicModel(model.name, provider=anthropic)
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    openai = OpenAIProvider(api_key=model.key, base_url=model.url, http_client=client)
    if model.uses_responses:
        return OpenAIResponsesModel(model.name, provider=openai)
    # Other servers may ignore OpenAI's newer name for max_tokens, and then nothing would limit a reply.
    newer_name = model.is_listed or not model.is_elsewhere
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=newer_name)
    return OpenAIChatModel(model.name, provider=openai, profile=profile)


def _is_free(error: Exception) -> bool:
    """Whether a failed request cost nothing: it was refused or never sent. A lost reply may cost in full."""
    unsent = isinstance(error, exceptions.ModelConnectionError) and error.phase in ("pool", "connect")
    unsent |= type(error) is exceptions.ModelRequestRejectedError  # by the library itself
    return unsent or isinstance(error, exceptions.ModelHTTPError | exceptions.UserError)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, exceptions.ModelQuotaExceededError | exceptions.ModelRequestRejectedError):
        return False
    if isinstance(error, exceptions.ModelHTTPError):
        return error.status_code in (408, 409, 429) or error.status_code >= 500
    passing = exceptions.ModelConnectionError | exceptions.ModelRequestTimeout | exceptions.ModelEmptyResponseError
    return isinstance(error, passing)


def _explained(model: Model, error: Exception, attempts: int) -> RunError:
    usual = "Check the server and {url}, and resume the run."
    remedy = next((text for kind, text in _REMEDIES.items() if isinstance(error, kind)), usual)
    if re.search("context[ _](size|length|window)", str(error)):  # the library knows only the providers' own words
        remedy = _TOO_LONG
    elif "OpenAIResponsesModel" in str(error):  # the library's advice, which a user of omh can't follow
        remedy = _NEEDS_RESPONSES
    return RunError(
        f"{model} gave no usable reply in {plural(attempts, 'attempt')}: {clip(str(error), 600).rstrip('.')}. "
        + remedy.format(key=model.key_variable, url=model.url_variable)
    )
