"""A frozen source is a network at one image size, with its speed and its features so far."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median

import torch
from torch import Tensor

from headstart.data.batches import ImageSet
from headstart.errors import InputError
from headstart.jobs.workspace import JobId
from headstart.models.classifier import Member
from headstart.models.network import Network
from headstart.study.card import IMPORTED, LAST_MAP, POOLED, View
from headstart.training.snapshot import Snapshot
from headstart.transfer.target import Target

SIZES = (224, 196, 168, 140, 112)  # multiples of DINOv2's patch
TIMED_IMAGES = 4


def _taps(network: Network, images: Tensor) -> list[str]:
    """Earlier layers know more of strokes and textures than the last, which matters for images
    that are unlike the source's."""
    layers = [stage["module"] for stage in getattr(network.backbone, "feature_info", [])]
    earlier = (
        sorted({layers[len(layers) * quarters // 4 - 1] for quarters in (2, 3)}) if layers else []
    )
    # A transformer's pooled features are its class token, which its patches add to.
    patches = [LAST_MAP] if getattr(network.backbone, "global_pool", None) == "token" else []
    try:
        network.tapped(images[:1], earlier)
    except AttributeError:  # the stages that timm names for it give no feature maps
        earlier = []
    return [POOLED, *patches, *earlier]


class FrozenSource:
    def __init__(
        self,
        name: str,
        job: JobId,
        network: Network,
        images: ImageSet,
        snapshot: Snapshot | None = None,
        views: Sequence[View] = (),
    ) -> None:
        self.name, self.job, self.network, self.views = name, job, network, views
        self.size, self._images = network.card.image_size, images
        self.title = f"{name} at {self.size} px" if self.size in SIZES[1:] else name
        timed = next(images.centred(TIMED_IMAGES if images.device.type == "cpu" else 64)).images
        self.taps = _taps(network, timed)
        self._member = Member(network, self.taps, views)
        network(timed)  # which sets up the libraries for this shape
        started = time.perf_counter()
        widths = [tap.cpu().shape[1] for tap in self._member.tapped(timed)]
        self._seconds, self._timed = time.perf_counter() - started, len(timed)
        self.width, self.parameters = sum(widths), self._member.size
        self._features = {
            tap: torch.empty(len(images), w) for tap, w in zip(self.taps, widths, strict=True)
        }
        self._seen, self._snapshot = (
            torch.zeros(len(images), dtype=torch.bool),
            snapshot or Snapshot(),
        )
        self._snapshot.track("features", {**self._features, "seen": self._seen})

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
            self._member(image).cpu()
            times.append(time.perf_counter() - started)
        return 1000 * median(times[1:])

    def unseen(self, places: Tensor) -> int:
        return int((~self._seen[places]).sum())

    def batches_of(self, images: ImageSet) -> Iterator[dict[str, Tensor]]:
        for batch in images.centred_for(self.size, self.title):
            yield self.features_of(batch.images)

    def features_of(self, images: Tensor) -> dict[str, Tensor]:
        tapped = (tap.cpu().nan_to_num(0.0, 0.0, 0.0) for tap in self._member.tapped(images))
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
                self._snapshot.before_step(int(self._seen.sum()), self._images.device)
            self._seconds += time.perf_counter() - started
            self._timed += len(missing)
        return self._features[tap][places]


def source_at(
    size: int, name: str, job: JobId, target: Target, snapshot: Snapshot | None = None
) -> FrozenSource:
    try:
        network = target.source(job, IMPORTED, size)
    except InputError:  # it takes only its own size
        network = target.source(job, IMPORTED, target.card(job).image_size)
    return FrozenSource(name, job, network, target.train, snapshot)


def sizes_for(native: int) -> list[int]:
    return sorted({min(native, size) for size in SIZES}, reverse=True)
