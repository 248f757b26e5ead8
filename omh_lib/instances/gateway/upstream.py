"""Passes a system's chat and embeddings on to a real model, with omh's key and within the budget."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from threading import Event
from typing import Any

import httpx

from ...common.certificates import trusted_certificates
from ...common.excerpts import clip
from ...common.provider import Provider
from ...errors import RunError
from ..budget import Bill
from ..deadline import Deadline
from . import protocols

Paying = Callable[[float], AbstractContextManager[Bill]]
Json = dict[str, Any]

_MOST_TOKENS = 4096  # of an answer, for a system that sets no limit
_ATTEMPTS, _LONGEST_PAUSE = 3, 20
_PATHS = {"openai": "/chat/completions", "anthropic": "/v1/messages"}
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


def ask(provider: Provider, api: str, body: Json, paying: Paying, stopped: Event, seconds: float) -> Json:
    """The reply, in the form of the `api` that the system speaks. Raises RunError."""
    sent = {name: value for name, value in body.items() if name not in ("stream", "stream_options")}
    sent = (sent if api == provider.provider else _translated(provider, body)) | {"model": provider.name}
    for name in _TOKEN_LIMITS:  # to some servers, 0 and -1 mean no limit
        if (sent.get(name) or 0) <= 0:
            sent.pop(name, None)
    if not any(name in sent for name in _TOKEN_LIMITS):  # or nothing would bound the cost
        newer = provider.provider == "openai" and not provider.is_elsewhere
        sent["max_completion_tokens" if newer else "max_tokens"] = _MOST_TOKENS
    content = json.dumps(sent).encode()
    answered = max(sent.get(name) or 0 for name in _TOKEN_LIMITS) * (sent.get("n") or 1)
    read = partial(_read, provider, api, body)
    return _paid(provider, _PATHS[provider.provider], content, answered, read, paying, stopped, seconds)


def embed(provider: Provider, body: Json, paying: Paying, stopped: Event, seconds: float) -> Json:
    def read(response: httpx.Response, bill: Bill) -> Json:
        try:
            reply: Json = response.json()
            _ = reply["data"][0]["embedding"]
            if tokens := (reply.get("usage") or {}).get("prompt_tokens"):
                bill.usd = provider.price(tokens, 0)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _failure(provider, response.text) from None
        return reply

    content = json.dumps(body | {"model": provider.name}).encode()
    return _paid(provider, "/embeddings", content, 0, read, paying, stopped, seconds)


def _paid(
    provider: Provider,
    path: str,
    content: bytes,
    answered: int,
    read: Callable[[httpx.Response, Bill], Json],
    paying: Paying,
    stopped: Event,
    seconds: float,
) -> Json:
    at_most, problem = provider.price(len(content), answered), "the run was stopped"  # a token has a byte or more
    for attempt in range(_ATTEMPTS):
        pause = float(2**attempt)
        with paying(at_most) as bill:
            try:
                response = _post(provider, path, content, seconds)
            except (httpx.HTTPError, TimeoutError) as error:
                bill.usd, problem = 0 if isinstance(error, httpx.ConnectError) else at_most, repr(error)
            else:
                if response.is_success:
                    bill.usd = at_most  # unless the reply says what it used
                    return read(response, bill)
                problem = f"HTTP {response.status_code} {response.text}"
                if response.status_code < 500 and response.status_code not in (408, 409, 429):
                    break
                with suppress(KeyError, ValueError):
                    pause = float(response.headers["retry-after"])
        if attempt + 1 < _ATTEMPTS and stopped.wait(min(max(pause, 0), _LONGEST_PAUSE)):
            break
    raise _failure(provider, problem)


def _failure(provider: Provider, problem: str) -> RunError:
    remedy = f"Check {provider.key_variable}, {provider.url_variable} and the model's name, and resume the run."
    return RunError(f"{provider} gave no usable reply: {clip(problem, 400)}. {remedy}")


def _post(provider: Provider, path: str, content: bytes, seconds: float) -> httpx.Response:
    headers = {"content-type": "application/json"}
    if provider.provider == "anthropic":
        headers |= {"x-api-key": provider.key, "anthropic-version": "2023-06-01"}
    else:
        headers |= {"authorization": f"Bearer {provider.key}"}
    url = provider.url + path
    # A proxy can't reach our loopback.
    client = httpx.Client(verify=trusted_certificates(), trust_env=not provider.is_local, timeout=seconds)
    with client, Deadline(seconds).enforced() as extensions:
        return client.post(url, content=content, headers=headers, extensions=extensions)


def _read(provider: Provider, api: str, body: Json, response: httpx.Response, bill: Bill) -> Json:
    try:
        reply: Json = response.json()
        usage = reply.get("usage") or {}
        read = sum(
            usage.get(f"{kind}_tokens") or 0 for kind in ("prompt", "input", "cache_read_input", "cache_creation_input")
        )
        written = usage.get("completion_tokens") or usage.get("output_tokens") or 0
        if read:
            bill.usd = provider.price(read, written)
        if provider.provider == "anthropic":
            text = "".join(each["text"] for each in reply["content"] if each["type"] == "text")
        else:
            text = reply["choices"][0]["message"].get("content") or ""
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _failure(provider, response.text) from None
    if api == provider.provider:
        return reply
    if body.get("response_format"):  # the other API has no JSON mode, and its models like a code fence
        text = text.strip().removeprefix("```json").strip("`").strip()
    return protocols.completion(api, body, text, (read, written))


def _translated(provider: Provider, body: Json) -> Json:
    """The same chat for the other API. A format that the answer has to have becomes an instruction."""
    if (prompt := protocols.prompt_of(body)).tools:
        other = "openai" if provider.provider == "anthropic" else "anthropic"
        raise RunError(f"The system calls tools, which omh can't put to {provider}. Use --model {other}:MODEL.")
    system = prompt.system
    if wanted := body.get("response_format"):
        system += f"\n\nAnswer with JSON alone. {json.dumps(wanted.get('json_schema', ''))}".removesuffix(' ""')
    messages = [{"role": role, "content": text} for role, text in prompt.messages if role != "system"]
    limit = max(body.get(name) or 0 for name in _TOKEN_LIMITS)
    if provider.provider == "anthropic":
        return {"messages": messages, "max_tokens": limit} | ({"system": system.strip()} if system else {})
    messages = [{"role": "system", "content": system}, *messages] if system else messages
    return {"messages": messages, "max_tokens" if provider.is_elsewhere else "max_completion_tokens": limit}
