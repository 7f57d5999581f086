"""A source's features outlast a search, so that the next one computes only those of new images."""

import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from headstart.models.checkpoints import load_tensors, save_tensors

KEYS = "images"


class FeatureCache:
    def __init__(self, path: Path, digests: np.ndarray, minutes: float) -> None:
        """`digests` are of the training images' packed pixels."""
        self._path, self._keys = path, torch.from_numpy(digests.view(np.int64))
        self._interval, self._last_save = 60 * minutes, time.monotonic()

    def fill(self, features: dict[str, Tensor], seen: Tensor) -> None:
        stored = load_tensors(self._path) if self._path.exists() else {}
        if stored.keys() == {KEYS, *features}:
            row_of = {key: row for row, key in enumerate(stored[KEYS].tolist())}
            rows = torch.tensor([row_of.get(key, -1) for key in self._keys.tolist()])
            seen |= rows >= 0
            for tap, values in features.items():
                values[seen] = stored[tap][rows[seen]]

    def keep(self, features: dict[str, Tensor], seen: Tensor, *, is_last: bool) -> None:
        if is_last or time.monotonic() - self._last_save >= self._interval:
            save_tensors(
                self._path, {n: t[seen] for n, t in {**features, KEYS: self._keys}.items()}
            )
            self._last_save = time.monotonic()
