"""Intervals that hold together for a family of comparisons with one baseline.

Three things were drawn by chance: the seeds, the source nets and the test images. Each adds a
variance, and each variance is weighted by the t quantile for its own degrees of freedom (Banerjee,
1961). Satterthwaite's shorter interval covers too seldom with as few as three seeds.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, roots_hermitenorm, stdtrit

from headstart.analysis.pooling import Floats, pooled

LEVEL = 0.05
MOST_SEEDS = 1000
# Of equally noisy methods. More is not credited, since a few seeds can show it by chance.
MOST_CORRELATION = 0.5
Place = TypeVar("Place", bound=tuple[Hashable, Hashable])  # a task and a rival


@dataclass(frozen=True)
class Contrast:
    """A contrast is the difference between two sets of paired fits, in points of accuracy."""

    difference: float
    by_seed: Floats  # each seed's estimate of it
    by_net: dict[str, Floats]  # for each source with several nets, their estimates of its part
    within_seed: float  # the variance between seeds that the test images alone would cause
    images: float  # the variance that all seeds share, since they share the test images

    @property
    def is_void(self) -> bool:
        """Says whether both sides got the same images right."""
        return not (self.by_seed.round(9).any() or self.within_seed or self.images)


class Spread(NamedTuple):
    """This is the variance of one draw's difference, by itself and pooled with others."""

    alone: float
    pooled: float
    freedom: float
    draws: int
    correlation: float  # between a task's comparisons

    def square(self, level: float, draws: Floats | int, least: float = 0.0) -> Floats:
        """Returns its term of the squared half-width, for so many draws."""
        freedom = self.freedom * (draws - 1) / (self.draws - 1)
        # Pooling must not hide a spread that a comparison shows by itself.
        floor = ndtri(level) ** 2 * max(self.alone, least)
        return np.maximum(stdtrit(freedom, level) ** 2 * self.pooled, floor) / draws


@dataclass(frozen=True)
class Interval:
    contrast: Contrast
    level: float  # the quantile that each end stands at
    seeds: Spread | None  # one seed says nothing of the others
    nets: list[Spread]

    def half_widths(self, seeds: Floats) -> Floats:
        """Says how wide it would be with so many seeds, if the variances stayed as they are."""
        if self.seeds is None:
            return np.full(len(seeds), np.nan)
        # A few seeds can agree by chance, more closely than the test images allow.
        of_seeds = self.seeds.square(self.level, seeds, self.contrast.within_seed)
        of_nets = sum(spread.square(self.level, spread.draws) for spread in self.nets)
        return np.sqrt(of_seeds + of_nets + ndtri(self.level) ** 2 * self.contrast.images)

    @property
    def half_width(self) -> float:
        return float(self.half_widths(np.array([len(self.contrast.by_seed)]))[0])

    def more_seeds_for(self, half_width: float) -> int | None:
        seeds = np.arange(len(self.contrast.by_seed), MOST_SEEDS + 1.0)
        enough = np.flatnonzero(self.half_widths(seeds) < half_width)
        return int(enough[0]) if len(enough) else None


@cache
def dunnett_level(tasks: int, rivals: int, correlation: float) -> float:
    """Returns the quantile at which all intervals cover at once, if the variances are known.

    A task's comparisons share its baseline, and so err together (Dunnett, 1955).
    """
    nodes, weights = roots_hermitenorm(40)
    common, rest = nodes * correlation**0.5, (1 - correlation) ** 0.5

    def excess(z: float) -> float:
        covered = (ndtr((z - common) / rest) - ndtr((-z - common) / rest)) ** rivals
        return float(np.average(covered, weights=weights) ** tasks) - (1 - LEVEL)

    return float(ndtr(brentq(excess, 1, 10)))


def _spreads(draws: Mapping[Place, Floats]) -> dict[Place, Spread]:
    """Pools the tasks that have the same rivals and as many draws."""
    of_tasks = defaultdict[Hashable, list[Place]](list)
    for place in draws:
        of_tasks[place[0]].append(place)
    blocks = defaultdict[Hashable, list[list[Place]]](list)
    for places in of_tasks.values():
        blocks[len(draws[places[0]]), *(place[1] for place in places)].append(places)
    spreads = {}
    for block in blocks.values():
        differences = np.array([[draws[place] for place in places] for places in block])
        (variances, freedom), correlation = pooled(differences)
        alone, count = differences.var(2, ddof=1), differences.shape[2]
        for at in np.ndindex(variances.shape):
            spread = Spread(alone[at], float(variances[at]), freedom, count, correlation)
            spreads[block[at[0]][at[1]]] = spread
    return spreads


def intervals(family: Mapping[Place, Contrast]) -> dict[Place, Interval]:
    real = {place: contrast for place, contrast in family.items() if not contrast.is_void}
    seeds = _spreads({place: c.by_seed for place, c in real.items() if len(c.by_seed) > 1})
    nets = [
        _spreads({place: c.by_net[source] for place, c in real.items() if source in c.by_net})
        for source in sorted({source for contrast in real.values() for source in contrast.by_net})
    ]
    correlation = min([MOST_CORRELATION, *(spread.correlation for spread in seeds.values())])
    tasks, rivals = (len({place[axis] for place in family}) for axis in (0, 1))
    level = dunnett_level(tasks, rivals, round(correlation, 1)) if family else 0
    for place, contrast in family.items():
        if contrast.is_void and (count := len(contrast.by_seed)) > 1:
            seeds[place] = Spread(0, 0, count - 1, count, 0)
    return {
        place: Interval(contrast, level, seeds.get(place), [n[place] for n in nets if place in n])
        for place, contrast in family.items()
    }


def interval(contrast: Contrast) -> Interval:
    """Returns that of a comparison which stands alone."""
    return intervals({(0, 0): contrast})[0, 0]
