"""The other commands and rules, on a small input and on one ten times as large."""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import headstart
from bench.measuring import HEADSTART, Bench, Measured, measure, run_study, show
from bench.studies import on_birds
from headstart.jobs.fits import Finetune
from headstart.jobs.plan import Plan
from headstart.jobs.records import ENTRIES_FILE, JOB_FILE, FitRecord
from headstart.jobs.starting import start
from headstart.study.schema import Study

QUICK = {"epochs": 1, "image_size": 32}


def _steps(study: dict[str, Any], *names: str) -> dict[str, Measured]:
    """The last job of each of these steps or results, alone."""
    plan = Plan(Study.model_validate(study))
    with start(plan):
        jobs = {getattr(job, "name", job.step): job for job in plan.jobs.values()}
    return {
        name: measure(*HEADSTART, "step", plan.workspace.job_file(jobs[name].id)) for name in names
    }


def _compared(sizes: list[int], unit: str, runs: list[dict[str, Measured]]) -> None:
    for name in runs[0]:
        figures = (
            f"{n:,} {unit}: {run[name].seconds:5.1f} s, {run[name].megabytes:4.0f} MB"
            for n, run in zip(sizes, runs, strict=True)
        )
        show(name, *figures)


def _with_copied_fits(bench: Bench, seeds: int) -> dict[str, Any]:
    """Ten methods' real fits of one seed stand for those of every seed."""
    methods = [
        "none",
        "scratch",
        "l2",
        "l2sp",
        "bss",
        "at",
        "features",
        "lwf",
        "cotuning",
        "stochnorm",
    ]
    settings = {"methods": methods, "alpha": dict.fromkeys(methods[2:], 0.01), "spc": 2, "seeds": 1}
    study = on_birds(bench, "fits", 10, sources="resnet18.tv_in1k", recipe=QUICK, **settings)
    run_study(study, "fits", "--without-snakemake")
    study["experiments"]["main"]["seeds"] = seeds
    plan, firsts, finished = Plan(Study.model_validate(study)), {}, {}
    for job in (job for job in plan.jobs.values() if isinstance(job, Finetune)):
        folder = plan.workspace.folder(job.id)
        if job.seed == 0:
            finished[job.method.name] = (folder / JOB_FILE).read_bytes()
            firsts[job.method.name] = FitRecord.read(next(folder.glob("fit-*.json")))
        elif not folder.exists():
            folder.mkdir()
            (folder / JOB_FILE).write_bytes(finished[job.method.name])
            (folder / ENTRIES_FILE).touch()
            copy = firsts[job.method.name].model_copy(update={"seed": job.seed})
            (folder / "fit-weights-x1.0.json").write_text(copy.model_dump_json())
    return study


def scaling(bench: Bench) -> None:
    sizes, runs = [20, 30] if bench.tiny else [1000, 10_000], []
    for fits in sizes:
        study = _with_copied_fits(bench, fits // 10)
        runs.append(_steps(study, "fits", "table2", "verdicts", "report"))
        runs[-1]["a finished study"] = run_study(study)
        runs[-1]["a new study, --dry-run"] = run_study(study | {"name": "new"}, "--dry-run")
    _compared(sizes, "fits", runs)

    sizes, runs = [20, 30] if bench.tiny else [100, 1000], []
    for count in sizes:
        digits = {"catalogue": "digits", "limit": count // 10}
        main = {"sources": "resnet18.tv_in1k", "targets": "d", "spc": 2, "methods": "tred"}
        main |= {"alpha": {"tred": 1}, "recipe": QUICK, "disentangler": {"min_steps": 1}}
        study = {"name": "tsne", "datasets": {"d": digits}, "experiments": {"main": main}}
        run_study(study, "fig5", "--without-snakemake")
        runs.append({"t-SNE": _steps(study, "fig4")["fig4"]})
    _compared(sizes, "images", runs)


def _save_photos(bench: Bench, folder: Path, count: int, size: tuple[int, int]) -> None:
    """Each is another window on a real photograph, so that none is a copy."""
    random, files = np.random.default_rng(0), sorted(bench.birds.glob("train/*/*"))
    photos = [
        Image.open(file).convert("RGB") for file in files[:: 1 + len(files) // min(count, 1000)]
    ]
    for number in range(count):
        photo, (left, top) = photos[number % len(photos)], random.uniform(0, 0.5, 2)
        box = (
            left * photo.width,
            top * photo.height,
            (left + 0.5) * photo.width,
            (top + 0.5) * photo.height,
        )
        (
            path := folder
            / f"class {number % 100 if count > 1000 else number % 2}"
            / f"{number}.jpg"
        ).parent.mkdir(parents=True, exist_ok=True)
        photo.resize(size, Image.Resampling.BILINEAR, box).save(path, quality=90)


def _other_uses(folder: Path, count: int) -> dict[str, Measured]:
    """The model knows two birds, so the folders take their names."""
    classes = headstart.load("results/model").classes
    rows = (f"{path},{classes[n % 2]}" for n, path in enumerate(sorted(folder.glob("*/*"))))
    Path("labels.csv").write_text("\n".join(["path,label", *rows]))
    call = f"import headstart; headstart.load('results/model').predict('{folder}')"
    table = f"{count}-{len(list(Path().glob('*.csv')))}.csv"
    return {
        "model.predict": measure(sys.executable, "-c", call),
        "evaluate": measure(*HEADSTART, "evaluate", "results/model", "labels.csv"),
        "suggest": measure(*HEADSTART, "suggest", "results/model", folder, "--out", table),
    }


def images(bench: Bench) -> None:
    """Packing, splitting and predicting, with a ResNet-18 at 64 px or, for the photos, at 224."""
    cases = [
        ([5000, 50_000], (128, 96), 64, "images"),
        ([20, 200], (4000, 3000), 224, "photos of 12 MP"),
    ]
    for sizes, shape, size, unit in cases:
        sizes, runs, recipe = [10, 12] if bench.tiny else sizes, [], {"image_size": size}
        study = on_birds(
            bench,
            "model",
            2,
            sources="resnet18.tv_in1k",
            spc=4,
            seeds=1,
            methods="probe",
            recipe=recipe,
        )
        run_study(study | {"export": True}, "model", "--without-snakemake")
        for count in sizes:
            _save_photos(bench, folder := Path("photos"), count, shape)
            main = {"sources": "resnet18.tv_in1k", "targets": "d", "seeds": 1, "recipe": recipe}
            study = {"name": "pack", "datasets": {"d": {"path": str(folder)}}, "threads": 2}
            runs.append(_steps(study | {"experiments": {"main": main}}, "pack", "split"))
            runs[-1]["predict"] = measure(*HEADSTART, "predict", "results/model", folder)
            runs[-1] |= _other_uses(folder, count)
            for done in (folder, "results/pack"):
                shutil.rmtree(done)
        _compared(sizes, unit, runs)
