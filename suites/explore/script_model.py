"""What a standalone script needs in order to stand in for the system's model."""

import inspect
from pathlib import Path

from omh_lib.api import Instance, Prompt, RunError, fetch_model

from .player import LATE_SECONDS
from .script_places import Places, Unscriptable

_PROTOCOLS = Path(inspect.getfile(Prompt))
_MINILM = _PROTOCOLS.parents[1] / "clients" / "bridge_minilm.py"
MINILM_REQUIREMENTS = ("numpy", "onnxruntime", "tokenizers<1")


def endpoint(instance: Instance, places: Places) -> dict[str, object] | None:
    """The values for standalone_model.py.jinja, if the system has a gateway."""
    if not instance.gateway:
        return None
    try:
        answers = instance.system.model_script() if instance.system.chat_model else "def answer(prompt): ...\n"
    except RunError:
        raise Unscriptable("the system has no scripted model to take the real one's place") from None
    embeds = any(not call.chat for call in instance.gateway.calls)
    return {
        "protocols": _literal(_PROTOCOLS.read_text()),
        "answers": _literal(answers),
        "minilm": _literal(_MINILM.read_text()) if embeds else None,
        "minilm_folder": places.source(str(fetch_model())) if embeds else None,
        "late_seconds": LATE_SECONDS,
    }


def _literal(source: str) -> str:
    """Source code as a string that can still be read."""
    plain = "'''" not in source and source.replace("\n", "").isprintable()
    return f"r'''\n{source}\n'''" if plain else repr(source)
