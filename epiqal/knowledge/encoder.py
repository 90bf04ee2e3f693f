"""Link a mention to the graph's nearest names, by the cosine of their embeddings."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
import transformers

from epiqal.hashing import digest
from epiqal.storage import Location

_BATCH = 128
_NAME_TOKENS = 32
_NEAREST = 5


class NearestNames:
    """The names' embeddings are computed once and stored."""

    def __init__(self, model: str, pooling: str, names: Sequence[str], store: Location) -> None:
        transformers.logging.disable_progress_bar()
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
        self._model: Any = transformers.AutoModel.from_pretrained(model).eval()
        self._pooling = pooling
        self._names = names
        revision = getattr(self._model.config, "_commit_hash", None)
        file = store / f"embeddings-{digest(model, revision, pooling, names)}.npy"
        try:
            stored = np.load(io.BytesIO(file.read())) if file.is_file() else None
        except (ValueError, EOFError):
            stored = None  # cut short
        if stored is None:
            stored = self._embed(names).astype(np.float16)
            np.save(buffer := io.BytesIO(), stored)
            file.write(buffer.getvalue())
        self._embeddings = stored.astype(np.float32)

    def nearest(self, mention: str, threshold: float) -> list[str]:
        cosines = self._embeddings @ self._embed([mention.lower()])[0]
        return [self._names[place] for place in np.argsort(-cosines)[:_NEAREST] if cosines[place] >= threshold]

    def _embed(self, texts: Sequence[str]) -> npt.NDArray[np.float32]:
        parts = []
        for start in range(0, len(texts), _BATCH):
            batch = [text.lower() for text in texts[start : start + _BATCH]]
            inputs = self._tokenizer(batch, padding=True, truncation=True, max_length=_NAME_TOKENS, return_tensors="pt")
            with torch.inference_mode():
                states = self._model(**inputs).last_hidden_state.float()
            pooled = states[:, 0] if self._pooling == "first" else (states * inputs["attention_mask"][..., None]).sum(1)
            parts.append(torch.nn.functional.normalize(pooled, dim=-1).numpy())
        return np.concatenate(parts)
