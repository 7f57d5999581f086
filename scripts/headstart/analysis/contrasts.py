"""The difference between two sets of paired fits, and how it varies with what was drawn."""

from collections import defaultdict
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from headstart.analysis.intervals import Contrast
from headstart.data.row_sets import decode_labels, decode_rows

_rows = lru_cache(maxsize=4096)(decode_rows)


@lru_cache(maxsize=256)
def _shares(scored_rows: str, classes: str) -> NDArray[np.float64]:
    """What each of the pack's rows counts in the accuracy, or in the class average."""
    shares = _rows(scored_rows).astype(float)
    if classes:
        labels = decode_labels(classes)
        shares[shares > 0] = 1 / np.bincount(labels)[labels]
    return shares / shares.sum()


def _estimates(by: NDArray[np.int64], amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Returns each group's estimate of the sum of `amounts`."""
    sums = np.bincount(np.unique(by, return_inverse=True)[1], amounts)
    return len(sums) * sums.astype(float)


def contrast(fits: pd.DataFrame, weights: NDArray[np.float64]) -> Contrast:
    """Of the sum of the fits' accuracies times `weights`. Every seed must weigh the same."""
    amounts = weights * fits["accuracy"].to_numpy(float)
    seeds = len(of_seeds := _estimates(fits["seed"].to_numpy(), amounts))
    source, net = fits["source"].to_numpy(), fits["source_net"].to_numpy()
    of_nets = {name: _estimates(net[source == name], amounts[source == name]) for name in {*source}}

    # What each test image adds to each seed's difference, beyond its share.
    pulls = defaultdict[str, dict[int, NDArray[np.float64]]](dict)
    names = "target", "seed", "scored", "right", "units", "classes"
    for weight, target, own_seed, scored_rows, right_rows, units, classes in zip(
        weights, *(fits[name].tolist() for name in names), strict=True
    ):
        scored, right = _rows(scored_rows), _rows(right_rows)
        shares = _shares(scored_rows, classes)
        pull = 100 * seeds * weight * shares * (right - shares @ right)
        if units:  # a group's images count as one draw
            pull = np.bincount(units, pull[scored > 0], len(pull))
        pulls[target][own_seed] = pulls[target].get(own_seed, 0.0) + pull
    by_seed = [np.array([*of_seed.values()]) for of_seed in pulls.values()]
    squares = sum(float(np.square(each).sum()) for each in by_seed)
    products = sum(float(np.square(each.sum(0)).sum()) for each in by_seed) - squares
    images = max(0.0, products / max(1, seeds * (seeds - 1)))
    within_seed = max(0.0, squares / seeds - images)
    total = round(float(amounts.sum()), 9) + 0.0  # or rounding would tell equal sets apart
    of_nets = {name: estimates for name, estimates in of_nets.items() if len(estimates) > 1}
    return Contrast(total, of_seeds, of_nets, round(within_seed, 12), round(images, 12))


def difference(first: pd.DataFrame, second: pd.DataFrame) -> Contrast:
    """Of two sets' mean accuracies. Each value of `weight` is a fit's share of its own set."""
    weights = np.concatenate([first["weight"], -second["weight"]])
    return contrast(pd.concat([first, second]), weights)
