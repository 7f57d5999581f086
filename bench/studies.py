"""Whole studies, through `headstart run` and through the baseline script."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from PIL import Image

from bench.measuring import Bench, measure, run_study, show
from headstart.data.official import list_official
from headstart.jobs.plan import Plan
from headstart.jobs.records import Fit
from headstart.jobs.specs import Finetune
from headstart.study.schema import Study


class OneFit(NamedTuple):
    job: Finetune
    checkpoint: str
    part: str
    alpha: float
    accuracy: float | None  # headstart's, for a final fit


def _fits(plan: Plan) -> Iterator[OneFit]:
    for job in plan.jobs.values():
        if isinstance(job, Finetune):
            for fit in map(Fit.read, sorted(plan.workspace.folder(job.id).glob("fit-*.json"))):
                yield OneFit(job, fit.checkpoint, "all", fit.alpha, fit.accuracy)
                for fold in range(job.folds):
                    yield from (
                        OneFit(job, fit.checkpoint, f"fold{fold}", a, None) for a in job.alphas
                    )


def compared(
    study: dict[str, Any], images: Path, forms: list[str], each_kind: int, *options: str
) -> None:
    """The baseline's fits run one after another, so it runs only `each_kind` of those that have
    one source, method and number of images, and its time is scaled to all of them."""
    ours = run_study(study, *(options or ["collect"]))
    plan, kinds = Plan(Study.model_validate(study)), defaultdict(list)
    for fit in _fits(plan):
        subset = getattr(plan.jobs[fit.job.split], "spc", "")
        kinds[fit.job.source, fit.job.method.name, subset, fit.part == "all"].append(fit)
    count = sum(map(len, kinds.values()))
    show(f"headstart, {count} fits", f"{ours.seconds:7.1f} s", f"{ours.megabytes:5.0f} MB")

    for form in forms:
        seconds, peak, pairs, timed = 0.0, 0.0, [], 0
        for fits in kinds.values():
            taken = min(each_kind, len(fits))
            for fit in (fits[(2 * place + 1) * len(fits) // (2 * taken)] for place in range(taken)):
                given = (
                    plan.workspace.job_file(fit.job.id),
                    images,
                    fit.checkpoint,
                    fit.part,
                    fit.alpha,
                )
                theirs = measure(sys.executable, "-m", "bench.baseline", form, *given)
                result, timed = json.loads(theirs.output), timed + 1
                seconds += (theirs.seconds - result["preparing"]) * len(fits) / taken
                peak = max(peak, theirs.megabytes)
                pairs += [(result["accuracy"], fit.accuracy)] if fit.accuracy is not None else []
        their_accuracy, our_accuracy = map(fmean, zip(*pairs, strict=True))
        show(
            f"{form}, from {timed} of them",
            *(f"{seconds:7.1f} s", f"{peak:5.0f} MB", f"{seconds / ours.seconds:.2f}×"),
            f"accuracy {their_accuracy:.1f}, and headstart's {our_accuracy:.1f} in the same fits",
        )


def on_birds(bench: Bench, name: str, classes: int, **experiment: Any) -> dict[str, Any]:
    if bench.tiny:
        experiment |= {"seeds": 1, "recipe": experiment["recipe"] | {"epochs": 1, "image_size": 32}}
    birds = {"path": str(bench.birds), "classes": bench.species(classes)}
    main = {"targets": "birds", **experiment}
    return {
        "name": name,
        "device": "cpu",
        "datasets": {"birds": birds},
        "experiments": {"main": main},
    }


def plain(bench: Bench) -> None:
    recipe = {"epochs": 10, "batch_size": 32, "lr": 0.005, "image_size": 128}
    sources = ["resnet18.tv_in1k", "resnet50.tv_in1k"]
    study = on_birds(bench, "plain", 10, sources=sources, spc=[5, 10], seeds=2, recipe=recipe)
    compared(study, bench.birds, ["usual", "lean"], 1)
    study["experiments"]["main"]["recipe"] |= {"precision": "float32"}
    slower = run_study(study | {"name": "float32"}, "collect")
    show("headstart in float32", f"{slower.seconds:7.1f} s", f"{slower.megabytes:5.0f} MB")


def methods(bench: Bench) -> None:
    recipe = {"epochs": 8, "batch_size": 16, "lr": 0.005, "image_size": 96}
    seven = ["none", "l2", "bss", "l2sp", "at", "delta", "tred"]
    settings = {"sources": "resnet18.tv_in1k", "spc": 9, "seeds": 1, "methods": seven}
    settings["options"] = {"delta": {"exact": 0}}  # its attention is a case of its own
    compared(on_birds(bench, "methods", 10, recipe=recipe, **settings), bench.birds, ["lean"], 1)


def save_digits(folder: Path) -> Path:
    for row, entry in enumerate(list_official("digits", folder)):
        path = folder / ("test" if entry.is_test else "train") / entry.label / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(entry.origin).save(path)  # type: ignore[arg-type]
    return folder.resolve()


def sweep(bench: Bench) -> None:
    """The source is pretrained beforehand, on nobody's clock."""
    digits, recipe = save_digits(Path("digits")), {"lr": 0.05, "batch_size": 32, "flip": False}
    pretrain = {"dataset": "low", "spc": 40, "validation": "none", "checkpoint_every": 1}
    pretrain["recipe"] = recipe | {"epochs": 1 if bench.tiny else 21, "image_size": 16}
    main = {"sources": "own", "targets": "high", "spc": 20, "seeds": 1 if bench.tiny else 5}
    study = {
        "name": "sweep",
        "device": "cpu",
        "datasets": {
            "low": {"path": str(digits), "classes": [*range(5)]},
            "high": {"path": str(digits), "classes": [*range(5, 10)]},
        },
        "sources": {"own": {"model": "wrn-10-2", "pretrain": pretrain}},
        "experiments": {"main": main | {"recipe": recipe | {"epochs": 20}}},
    }
    run_study(study, "--until", "pretrain")
    compared(study, digits, ["usual", "lean"], 4)
