"""This labels images with an exported model. On a CPU, most models do so without torch."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from safetensors import safe_open

from headstart import gpus
from headstart.data.decoding import (
    UNREADABLE,
    Pixels,
    cause_of,
    read,
    read_as_format_1,
    resized,
    squeezed,
)
from headstart.data.lookalikes import thumbnail
from headstart.data.remarks import remarked
from headstart.errors import InputError, unreadable_images
from headstart.inference.familiarity import Familiarity
from headstart.inference.known import Known
from headstart.inference.pictures import Named, Pictures, each_image
from headstart.jobs.model_folder import OUTDATED, OUTDATED_FILE
from headstart.startup import imported
from headstart.study.card import (
    FAMILIARITY_FILE,
    KNOWN_FILE,
    MODEL_FILE,
    QUICK_FILE,
    WEIGHTS_FILE,
    ModelCard,
)
from headstart.threads import cores, in_threads

if TYPE_CHECKING:
    import pandas as pd

AT_ONCE = 64  # images
_log = logging.getLogger("headstart")


class Prediction(NamedTuple):
    path: str  # empty for an image that was not given as a file
    label: str
    confidence: float


class Passed(NamedTuple):
    """These images have passed the model."""

    images: list[Named]
    thumbnails: np.ndarray
    features: np.ndarray
    logits: np.ndarray

    @property
    def probabilities(self) -> np.ndarray:
        odds = np.exp(self.logits - self.logits.max(1, keepdims=True), dtype=np.float64)
        return odds / odds.sum(1, keepdims=True)


class Model:
    """A model labels images. `headstart.load(folder)` gives one."""

    def __init__(self, folder: str | os.PathLike[str], device: str = "auto") -> None:
        folder = Path(folder).expanduser()
        self.folder = folder = (
            folder / "model" if (folder / "model/model.json").exists() else folder
        )
        try:
            self.card = ModelCard.read(folder / MODEL_FILE)
            with safe_open(folder / WEIGHTS_FILE, "np") as weights:
                self._weight, self._bias = map(weights.get_tensor, ("weight", "bias"))
            self._features_of = self._started(device)
            # Read now, since a later run may replace the folder.
            self.familiarity = Familiarity.read(folder / FAMILIARITY_FILE)
            self.known = Known.read(folder / KNOWN_FILE)
        except InputError:
            raise
        except Exception as error:  # each library has errors of its own
            cause = str(error).splitlines()[0]
            raise InputError(f"{folder} is not a whole headstart model: {cause}") from None
        if (folder / OUTDATED_FILE).exists():
            _log.warning("%s: %s", folder, OUTDATED)

    def _started(self, device: str) -> Callable[[Pixels], np.ndarray]:
        if self.card.quick and (device == "cpu" or (device == "auto" and not gpus.offered(device))):
            runtime = imported("headstart.inference.runtime")
            graph = runtime.Runtime((self.folder / QUICK_FILE).read_bytes(), cores())
            return lambda crops: graph(crops, [runtime.FEATURES])[0]
        return imported("headstart.inference.in_torch").started(self.folder, self.card, device)

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    def require_familiarity(self) -> Familiarity:
        if self.familiarity is None:
            raise InputError(
                f"{self.folder} has no {FAMILIARITY_FILE}, as no model from before version 0.2.0 "
                "has, so it cannot tell unfamiliar images. Make it again."
            )
        return self.familiarity

    def _square(self, image: Named) -> tuple[Named, tuple[Pixels, Pixels] | None, str]:
        """Returns its square and its thumbnail if it can be read, and a remark or the cause."""
        card = self.card
        size, preprocessing = card.image_size, card.preprocessing
        try:
            if card.format == 1:
                picture = read_as_format_1(image.origin, card.short_side)
            else:
                picture = read(image.origin, card.short_side, preprocessing.levels)
        except UNREADABLE as error:
            return image, None, cause_of(error)
        pixels = resized(picture.image, card.short_side, preprocessing.interpolation)
        top, left = ((side - size) // 2 for side in pixels.shape[:2])
        centre = pixels[top : top + size, left : left + size]
        square = centre if preprocessing.crop else squeezed(pixels, size)
        return image, (square, thumbnail(picture.image)), picture.remark

    def stream(
        self, images: Iterable[Named], unreadable: list[str] | None = None
    ) -> Iterator[Passed]:
        """Holds only a batch at a time. What it cannot read is added to `unreadable`, or else
        raised at the end."""
        causes = [] if unreadable is None else unreadable

        def readable() -> Iterator[tuple[Named, Pixels, Pixels]]:
            remarks, squares = defaultdict(list), in_threads(self._square, images, cores(), 2)
            for number, (image, pixels, remark) in enumerate(squares, 1):
                name = image.name or f"image {number}"
                if pixels is None:
                    causes.append(f"{name}: {remark}")
                    continue
                if remark:
                    remarks[remark].append(name)
                yield image, *pixels
            for remark, names in remarks.items():
                _log.warning(remarked(remark, names))

        crops = readable()
        while batch := list(islice(crops, AT_ONCE)):
            named, squares, thumbnails = zip(*batch, strict=True)
            features = self._features_of(np.stack(squares))
            logits = features @ self._weight.T + self._bias
            yield Passed([*named], np.stack(thumbnails), features, logits)
        if causes and unreadable is None:
            raise unreadable_images(causes)

    def predict(self, images: Pictures) -> list[Prediction]:
        """Labels files, folders with all that is below them, zips, tables of paths, .npz files,
        the bytes of files, Pillow images and arrays."""
        return [
            Prediction(image.name, self.classes[odds.argmax()], float(odds.max()))
            for passed in self.stream(each_image(images))
            for image, odds in zip(passed.images, passed.probabilities, strict=True)
        ]

    def probabilities(self, images: Pictures) -> "pd.DataFrame":
        """Returns a row for each image, by its path, and a column for each class."""
        import pandas as pd

        paths, rows = list[str](), [np.empty((0, len(self.classes)))]
        for passed in self.stream(each_image(images)):
            paths += [image.name for image in passed.images]
            rows.append(passed.probabilities)
        return pd.DataFrame(np.concatenate(rows), pd.Index(paths, name="path"), self.classes)

    def embed(self, images: Pictures) -> np.ndarray:
        """Returns a row for each image, of the features that the model's head reads."""
        rows = (passed.features for passed in self.stream(each_image(images)))
        return np.concatenate([self._weight[:0], *rows])

    def unfamiliar(self, images: Pictures) -> list[bool]:
        """Says of each image whether it is unlike any that the model was trained on."""
        flags, batches = self.require_familiarity().flags, self.stream(each_image(images))
        return [flag for passed in batches for flag in flags(passed.features).tolist()]
