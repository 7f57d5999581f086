"""Which differences a study can expect to tell, found by giving made-up results their intervals."""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np

from headstart.analysis.intervals import Contrast, intervals
from headstart.analysis.verdicts import WIDEST
from headstart.jobs.costs import Costs
from headstart.jobs.fits import Finetune
from headstart.jobs.plan import Plan

BETWEEN_SEEDS = 1.0  # points: the standard deviation of a paired difference
DISAGREEING = 0.1  # the share of images that just one of two fits gets right
CHANCE = 0.8
STUDIES, MOST_COMPARISONS = 100, 2000  # that are made up


def detectable(tasks: int, rivals: int, seeds: int, nets: int, images: float) -> float:
    """Returns the least difference, in one of the tasks, that is told with a chance of 80%."""
    random, shortfalls = np.random.default_rng(0), list[float]()
    of_images = 100**2 * DISAGREEING / images
    for _ in range(max(1, min(STUDIES, MOST_COMPARISONS // (tasks * rivals)))):
        arms = random.normal(0, BETWEEN_SEEDS, (tasks, 1 + rivals, seeds, 1))
        arms = arms + random.normal(0, of_images**0.5, (tasks, 1 + rivals, seeds, nets))
        differences, family = (arms[:, 1:] - arms[:, :1]) / 2**0.5, {}
        for place in product(range(tasks), range(rivals)):
            each = differences[place]
            by_net = {"": each.mean(0)} if nets > 1 else {}
            family[place] = Contrast(each.mean(), each.mean(1), by_net, of_images / nets, 0)
        shortfalls += [i.half_width - i.contrast.difference for i in intervals(family).values()]
    return float(np.quantile(shortfalls, CHANCE))


def _in_points(size: float) -> str:
    return f"{size:.1f} points" if size <= WIDEST else "nothing of use"


def _of_experiments(plan: Plan, costs: Costs, names: set[str]) -> Iterator[str]:
    for name, experiment in plan.study.experiments.items():
        cells = [cell for cell in plan.collect.cells if cell.experiment == name]
        jobs = [costs.job(cell.job, Finetune) for cell in cells if name in names]
        axes = {
            "methods": len(experiment.methods),
            "variants": len(experiment.variants()),
            "sources": len(experiment.sources),
            "checkpoints": max((len(job.checkpoints) or 1 for job in jobs), default=1),
        }
        if not jobs or not (axis := next((a for a, count in axes.items() if count > 1), None)):
            continue
        if (seeds := len(experiment.seeds)) == 1:
            yield f"  {name}: nothing, since one seed gives no interval."
            continue
        rivals = axes.pop(axis) - 1
        tasks = prod([*axes.values(), len(experiment.targets), len(experiment.spc)])
        nets = max(map(plan.study.nets, experiment.sources))
        images = max(1, min(costs.split(job.split).scored for job in jobs))
        size = _in_points(detectable(tasks, rivals, seeds, nets, images))
        yield f"  {name}: {size} between {axis}, with {seeds} seeds and {images:,.0f} images."


def power(plan: Plan, costs: Costs, experiments: set[str]) -> str:
    if not (lines := [*_of_experiments(plan, costs, experiments)]):
        return ""
    return "\n".join(
        [
            f"The difference on one task that it has an {CHANCE:.0%} chance to tell:",
            *lines,
            f"This assumes that a paired difference varies by {BETWEEN_SEEDS:g} point between "
            f"seeds, and that two fits disagree on a random {DISAGREEING:.0%} of the images.\n\n",
        ]
    )
