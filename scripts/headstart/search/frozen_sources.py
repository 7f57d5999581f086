"""A frozen source is a network at one image size, with its speed and its features so far."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from statistics import median

import torch
from torch import Tensor

from headstart.data.batches import ImageSet
from headstart.errors import InputError
from headstart.export.converting import converted
from headstart.export.outcomes import varied_images
from headstart.inference.runtime import Runtime
from headstart.jobs.workspace import JobId
from headstart.models.classifier import Member, taps_of
from headstart.models.network import Network
from headstart.search.feature_cache import FeatureCache
from headstart.study.card import IMPORTED, POOLED, View
from headstart.transfer.target import Target

SIZES = (224, 196, 168, 140, 112)  # multiples of DINOv2's patch
TIMED_IMAGES = 4


class FrozenSource:
    def __init__(
        self,
        name: str,
        job: JobId,
        network: Network,
        images: ImageSet,
        cache: FeatureCache | None = None,
        views: Sequence[View] = (),
    ) -> None:
        self.name, self.job, self.network, self.views = name, job, network, views
        self.size, self._images = network.card.image_size, images
        self.title = f"{name} at {self.size} px" if self.size in SIZES[1:] else name
        timed = next(images.centred(TIMED_IMAGES if images.device.type == "cpu" else 64)).images
        self.taps = taps_of(network, timed)
        self._member = Member(network, self.taps, views)
        self._tapped: Callable[[Tensor], list[Tensor]] = self._member.tapped
        self._seconds_in_torch: float | None = None  # once it runs in ONNX Runtime
        self.is_trained = False  # on the training images
        network(timed)  # which sets up the libraries for this shape
        widths = [tap.shape[1] for tap in self._time(timed)]
        self.width, self.parameters = sum(widths), self._member.size
        self._features = {
            tap: torch.empty(len(images), w) for tap, w in zip(self.taps, widths, strict=True)
        }
        self._seen, self._cache = torch.zeros(len(images), dtype=torch.bool), cache
        if cache:
            cache.fill(self._features, self._seen)
        self.reused = int(self._seen.sum())

    def _time(self, images: Tensor) -> list[Tensor]:
        started = time.perf_counter()
        taps = [tap.cpu() for tap in self._tapped(images)]
        self._seconds, self._timed = time.perf_counter() - started, len(images)
        return taps

    def convert(self) -> None:
        """It then runs as it will in the exported model."""
        images = varied_images(self._images)
        if not self.is_converted and (found := converted(self._member, images)):
            runtime = Runtime(found.graph, torch.get_num_threads())
            self._tapped = partial(runtime.tensors, outputs=self.taps)
            self._seconds_in_torch = self.seconds_each
            self._tapped(images[:2])
            self._time(images)
            vars(self).pop("milliseconds", None)

    @property
    def is_converted(self) -> bool:
        return self._seconds_in_torch is not None

    @property
    def seconds_in_torch(self) -> float:
        """Training takes a multiple of this, for each image."""
        return self._seconds_in_torch or self.seconds_each

    @property
    def seconds_each(self) -> float:
        """For each of many images."""
        return self._seconds / self._timed

    @cached_property
    def milliseconds(self) -> float:
        """For one image alone."""
        image, times = next(self._images.centred(1)).images, list[float]()
        while len(times) < 2 or (len(times) < 8 and sum(times) < 0.3):
            started = time.perf_counter()
            self._tapped(image)[0].cpu()
            times.append(time.perf_counter() - started)
        return 1000 * median(times[1:])

    def unseen(self, places: Tensor) -> int:
        return int((~self._seen[places]).sum())

    def batches_of(self, images: ImageSet) -> Iterator[dict[str, Tensor]]:
        for batch in images.centred_for(self.size, self.title):
            yield self.features_of(batch.images)

    def features_of(self, images: Tensor) -> dict[str, Tensor]:
        tapped = (tap.cpu().nan_to_num(0.0, 0.0, 0.0) for tap in self._tapped(images))
        return dict(zip(self.taps, tapped, strict=True))

    def features(self, tap: str, places: Tensor) -> Tensor:
        """Returns those of these training images, each of which passes the network once."""
        missing, done = places[~self._seen[places]], 0
        if len(missing):
            started = time.perf_counter()
            for batch in self.batches_of(self._images[missing.tolist()]):
                rows = missing[done : (done := done + len(batch[POOLED]))]
                for name, values in batch.items():
                    self._features[name][rows] = values
                self._seen[rows] = True
                if self._cache:
                    self._cache.keep(self._features, self._seen, is_last=done == len(missing))
            self._seconds += time.perf_counter() - started
            self._timed += len(missing)
        return self._features[tap][places]


def source_at(
    size: int, name: str, job: JobId, target: Target, cache: FeatureCache | None = None
) -> FrozenSource:
    try:
        network = target.source(job, IMPORTED, size)
    except InputError:  # it takes only its own size
        network = target.source(job, IMPORTED, target.card(job).image_size)
    return FrozenSource(name, job, network, target.train, cache)


def sizes_for(native: int) -> list[int]:
    return sorted({min(native, size) for size in SIZES}, reverse=True)
