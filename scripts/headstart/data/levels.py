"""One range of values for all of a dataset's deep images, which maps them to 8 bits alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from headstart.data.bands import Bands
from headstart.study.preprocessing import Levels, Ranges

GRID = 64  # points along each side, at most
WINDOW = 5  # whose median hides a cluster of 3 × 3 hot pixels
MARKERS = 3  # distinct values at either end that may stand for "no data"
ODD_IMAGES = 0.1  # of a class, at either end
WEAK_BAND = 8  # times narrower than all the bands together
HUGE = 1e30  # the largest floats stand for "no data" too


class Sample(NamedTuple):
    """An image's values at a grid of points, as points × 3. No data is NaN."""

    kind: str
    values: NDArray[np.float32]
    medians: NDArray[np.float32]  # of small windows all over it


def _valid(values: np.ndarray, no_data: float | None) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        floats = values.astype(np.float32)
    floats[~(np.abs(floats) < HUGE) | (values == no_data)] = np.nan
    return floats


def sample_of(bands: Bands) -> Sample:
    height, width, count = bands.values.shape
    window = min(WINDOW, 1 + min(height, width) // 8 * 2)
    windows = sliding_window_view(bands.values, (window, window), (0, 1))
    some = windows[:: -(-height // GRID), :: -(-width // GRID)].reshape(-1, count, window**2)
    some = _valid(some, bands.no_data)
    middle = (~np.isnan(some)).sum(2, keepdims=True) // 2  # sorting puts NaN last
    medians = np.take_along_axis(np.sort(some), middle, 2)[..., 0]
    grid = (np.linspace(0, side - 1, min(side, GRID)).astype(int) for side in (height, width))
    values = _valid(bands.values[np.ix_(*grid)].reshape(-1, count), bands.no_data)
    return Sample(bands.kind, *(np.broadcast_to(a, (len(a), 3)) for a in (values, medians)))


def _between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Those from a whole span below `low` to a whole span above `high`."""
    return values[(values >= 2 * low - high) & (values <= 2 * high - low)]


def _band_range(labelled: Sequence[tuple[str, Sample]], band: int) -> tuple[float, float]:
    values = np.concatenate([sample.values[:, band] for _, sample in labelled])
    values = values[~np.isnan(values)]
    distinct = np.unique(np.concatenate([sample.medians[:, band] for _, sample in labelled]))
    distinct = distinct[~np.isnan(distinct)]
    # A marker such as -9999 is one value far from all others, whatever area it covers.
    if len(distinct) > 4 * MARKERS:
        distinct = _between(distinct, distinct[MARKERS], distinct[-1 - MARKERS])
    extremes = defaultdict(list)
    for label, sample in labelled if len(distinct) else ():
        medians = sample.medians[:, band]
        if len(medians := medians[(medians >= distinct[0]) & (medians <= distinct[-1])]):
            extremes[label].append((-medians.min(), medians.max()))
    if extremes:
        usual = [np.quantile(e, 1 - ODD_IMAGES, 0, method="lower") for e in extremes.values()]
        lowest, highest = np.max(usual, 0) * (-1, 1)
        if highest > lowest and len(inside := _between(values, lowest, highest)):
            values = inside
    return (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)


def _ranges(labelled: Sequence[tuple[str, Sample]]) -> Ranges:
    """The bands share a range, which keeps the colours, unless that would flatten one of them."""
    is_grey = all(sample.values.strides[1] == 0 for _, sample in labelled)
    ranges = [_band_range(labelled, band) for band in range(1 if is_grey else 3)]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if any(0 < WEAK_BAND * (top - bottom) < high - low for bottom, top in ranges):
        return ranges
    return [(low, high)]


def levels_of(labelled: Iterable[tuple[str, Sample]]) -> Levels:
    """From samples of training images, each with its class. Every class's usual values fit in."""
    kinds = defaultdict(list)
    for label, sample in labelled:
        kinds[sample.kind].append((label, sample))
    return {kind: _ranges(samples) for kind, samples in kinds.items()}


def in_8_bits(bands: Bands, levels: Levels) -> NDArray[np.uint8]:
    """No data becomes black. An image of a kind that has no range gets its own."""
    ranges = levels.get(bands.kind) or _ranges([("", sample_of(bands))])
    low, high = np.array(ranges, np.float32).T
    values = _valid(bands.values, bands.no_data) - low
    values *= 255 / np.where(high > low, high - low, 1)
    return np.nan_to_num(values, copy=False).clip(0, 255, out=values).round().astype(np.uint8)
