"""This runs an ONNX graph on a CPU. It imports no torch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnxruntime

from headstart.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

INPUT, PROBABILITIES, FEATURES = "images", "probabilities", "features"
ERRORS_ONLY = 3


class Runtime:
    """Each image passes alone. The 8-bit layers take their scale from all that they are given, so
    in a batch an image's result would depend on the others."""

    def __init__(self, graph: Path | bytes, threads: int) -> None:
        self._graph, self._threads = graph, threads
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        if threads not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = threads, ERRORS_ONLY
            try:
                self._sessions[threads] = onnxruntime.InferenceSession(
                    self._graph, options, ["CPUExecutionProvider"]
                )
            except Exception as error:  # its errors have no common class
                raise InputError(f"the model's ONNX file cannot be loaded: {error}") from None
        return self._sessions[threads]

    def __call__(self, crops: np.ndarray, outputs: Sequence[str]) -> list[np.ndarray]:
        """Takes uint8 squares, images × size × size × 3. Threads share out the images, or else
        the work on the only one."""
        session = self._session(self._threads if len(crops) == 1 else 1)
        with ThreadPoolExecutor(self._threads) as pool:
            each = pool.map(lambda crop: session.run(outputs, {INPUT: crop[None]}), crops)
            return [np.concatenate(output) for output in zip(*each, strict=True)]

    def tensors(self, images: "Tensor", outputs: Sequence[str]) -> list["Tensor"]:
        """Takes a batch as a network does."""
        import torch

        return [*map(torch.from_numpy, self(images.permute(0, 2, 3, 1).numpy(), outputs))]
