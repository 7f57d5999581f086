"""A model is written as ONNX, and kept only if onnxruntime agrees with torch."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from headstart.errors import InputError
from headstart.models.classifier import Classifier
from headstart.storage import atomic
from headstart.study.card import ONNX_FILE, ModelCard

TOLERANCE = 1e-3  # in any probability


class _Probabilities(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(images.permute(0, 3, 1, 2).float()).softmax(1)


def describe(model: onnx.ModelProto, card: ModelCard) -> None:
    """Lets the file be used without any other."""
    about = card.model_dump(include={"classes", "short_side", "image_size"})
    about |= card.preprocessing.model_dump(exclude={"flip"})
    onnx.helper.set_model_props(model, {"headstart": json.dumps(about)})


def write_onnx(classifier: Classifier, crops: Tensor, card: ModelCard, folder: Path) -> float:
    """`crops` are real images, images × size × size × 3. Returns the largest disagreement."""
    model = _Probabilities(classifier.place(torch.device("cpu"), torch.float32)).eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with atomic(folder / ONNX_FILE) as path, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            (crops[:2],),
            path,
            input_names=["images"],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            external_data=False,
            verbose=False,
        )
        describe(written := onnx.load(path), card)
        onnx.save(written, path)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        [theirs] = session.run(None, {"images": crops.numpy()})
        gap = float(np.abs(theirs - model(crops).numpy()).max())
        if not gap < TOLERANCE:
            raise InputError(
                f"as ONNX the model's probabilities differ by {gap:.2g}: turn onnx off."
            )
    return gap
