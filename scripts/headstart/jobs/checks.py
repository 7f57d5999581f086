"""This lists what the check rule must try out for a study's experiments."""

from collections.abc import Iterable
from dataclasses import replace

from headstart.jobs.data import Split
from headstart.jobs.grid import Grid, Point, folds, method_choice
from headstart.jobs.sources import Check, ModelUse, Pretrain, SplitUse
from headstart.jobs.workspace import JobId


def _split_use(grid: Grid, key: str, split: JobId, most_folds: int) -> SplitUse:
    job = grid.jobs[split]
    assert isinstance(job, Split)
    return SplitUse(key=key, split=job, folds=most_folds)


def _uses(grid: Grid, point: Point) -> Iterable[ModelUse | SplitUse]:
    source, shared = grid.source(point.source, point.net), grid.transfer(point)
    if isinstance(source, Pretrain):
        key = f"sources.{point.source}"
        yield _split_use(grid, key, source.split, 0)
        yield ModelUse(key=key, model=source.model, image_size=source.recipe.image_size, methods=[])

    key, experiment = f"experiments.{point.experiment}", grid.study.experiments[point.experiment]
    most_folds = max(
        folds(experiment, replace(point, seed=0), method) for method in experiment.methods
    )
    if grid.study.exported == (point.experiment, point.target) and point.spc == experiment.most_spc:
        most_folds = experiment.folds
    most_folds = max(most_folds, experiment.select.folds if experiment.select else 0)
    yield _split_use(grid, key, shared.split, most_folds)
    tried = [
        (method, variant)
        for method in experiment.methods
        for variant in grid.tunings(point, shared, method).values() or [grid.variant(point)]
    ]
    choices = (method_choice(variant, method) for method, variant in tried)
    yield ModelUse(
        key=key,
        model=source.model,
        weights=None if isinstance(source, Pretrain) else source.id,
        image_size=shared.recipe.image_size,
        methods=[*{choice.model_dump_json(): choice for choice in choices}.values()],
        frozen_stages=max(variant.recipe.frozen_stages for _, variant in tried),
        adapts=any(variant.recipe.adapter_rank for _, variant in tried),
        rescales=shared.recipe.rescale is not None,
    )


def check_of(grid: Grid, points: Iterable[Point]) -> Check:
    """Tries only the first net and seed, since what holds for those holds for all."""
    points = [point for point in points if grid.is_first(point)]
    uses = {use.model_dump_json(): use for p in points for use in _uses(grid, p)}.values()
    return Check(
        models=[use for use in uses if isinstance(use, ModelUse)],
        splits=[use for use in uses if isinstance(use, SplitUse)],
    )
