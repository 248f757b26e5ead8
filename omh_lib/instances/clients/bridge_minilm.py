"""The embedder for libraries that bring none. It runs in their environment, under `bridge_child.py`."""

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

_MOST_TOKENS = 256  # the model's own limit in sentence-transformers


class MiniLm:
    def __init__(self, folder: str) -> None:
        self._tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        # The published file pads and cuts every text to 128 tokens.
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # several instances share the cores
        self._session = onnxruntime.InferenceSession(f"{folder}/onnx/model.onnx", options, ["CPUExecutionProvider"])

    def __call__(self, text: str) -> list[float]:
        """A unit vector of 384 numbers."""
        vector: list[float] = self.vector(text).tolist()
        return vector

    def vector(self, text: str) -> np.ndarray:
        # The tokenizer turns down a lone surrogate, and what becomes of one is for the library to say.
        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = self._session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(pooled / np.linalg.norm(pooled))
