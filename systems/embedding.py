"""The setting `embedding_model`, by which a system embeds with one of OpenAI's API in place of MiniLM."""

from typing import Annotated, Any

from pydantic import AfterValidator

from omh_lib.common.provider import Provider


def _checked(model: str) -> str:
    provider, _, name = model.partition(":")
    if provider != "openai" or name.split() != [name]:
        raise ValueError("its value should be openai:NAME, such as openai:text-embedding-3-small")
    return model


TUNABLE = {"embedding_model": Annotated[str, AfterValidator(_checked)]}


def taken_from(settings: dict[str, Any]) -> Provider | None:
    """Takes it out of the system's own settings, since it is the gateway that calls the model."""
    return Provider(model) if (model := settings.pop("embedding_model", None)) else None
