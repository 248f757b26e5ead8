"""The embedding cache: a vector for the digest of each text that was stored."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .model import Model

_BATCH = 64


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class Vectors:
    def __init__(self, path: Path, model: Model) -> None:
        self._path, self._model = path, model
        self._by_digest: dict[str, NDArray[np.float32]] = {}
        self._by_text: dict[str, NDArray[np.float32]] = {}
        with path.open("a+b") as file:
            file.seek(0)
            *lines, torn = file.read().split(b"\n")
            file.truncate(file.tell() - len(torn))  # by a kill
        for digest, packed in map(json.loads, lines):
            self._by_digest[digest] = np.frombuffer(base64.b64decode(packed), np.float32)

    def add(self, texts: Sequence[str]) -> None:
        digests = {text: _digest(text) for text in texts if text not in self._by_text}
        new = [text for text, digest in digests.items() if digest not in self._by_digest]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            with self._path.open("a") as file:
                for text, numbers in zip(batch, self._model.embed(batch), strict=True):
                    self._by_digest[digests[text]] = vector = np.array(numbers, np.float32)
                    file.write(f"{json.dumps([digests[text], base64.b64encode(vector.tobytes()).decode()])}\n")
        self._by_text |= {text: self._by_digest[digest] for text, digest in digests.items()}

    def cosines(self, query: str, texts: Sequence[str]) -> list[float]:
        if not texts:
            return []
        self.add(texts)
        asked = self._by_text[query] if query in self._by_text else np.array(self._model.embed([query])[0], np.float32)
        # The embedder gives unit vectors.
        cosines: list[float] = (np.array([self._by_text[text] for text in texts]) @ asked).tolist()
        return cosines
