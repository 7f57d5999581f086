"""`predict` beside the bare network, and what running in ONNX Runtime does to its accuracy."""

import shutil
import sys
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
import torch

from bench.measuring import HEADSTART, Bench, measure, run_study, show
from bench.studies import on_birds
from headstart.jobs.records import OUTCOME_FILE, Outcome
from headstart.study.recipe import Recipe
from headstart.training.device import precision

SOURCES = ("vit_small_patch14_dinov2.lvd142m", "efficientnet_b0.ra_in1k")
# The network alone, in a process of its own, on batches that are ready.
BARE = """
import sys, timm, torch
name, count, kind = sys.argv[1], int(sys.argv[2]), getattr(torch, sys.argv[3])
model = timm.create_model(name, pretrained=True, **({"img_size": 224} if "vit" in name else {}))
model = model.eval().to(memory_format=torch.channels_last)
images = torch.randn(8, 3, 224, 224).to(memory_format=torch.channels_last)
with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, kind != torch.float32):
    for done in range(0, count, len(images)):
        model(images[: count - done])
"""


def _exported(bench: Bench, source: str) -> Path:
    settings = {"sources": source, "spc": 5, "seeds": 1, "methods": "probe"}
    study = on_birds(bench, source, 30, recipe={"image_size": 224}, **settings)
    study |= {"export": True, "threads": torch.get_num_threads()}
    run_study(study, "fits", "model", "--without-snakemake")
    [path] = (results := Path("results", source)).glob(f"work/refit/*/{OUTCOME_FILE}")
    outcome, [in_torch] = Outcome.read(path), pd.read_csv(results / "fits.csv")["accuracy"]
    show(
        f"{source}, {len(outcome.labels)} test images",
        f"accuracy {outcome.accuracy.value:.1f}",
        f"in torch {in_torch:.1f}",
    )
    return results / "model"


def accuracy_kept(bench: Bench) -> None:
    _exported(bench, SOURCES[0])


def predict(bench: Bench) -> None:
    count, images = 8 if bench.tiny else 1000, Path("images")
    images.mkdir()
    for number, file in enumerate(islice(cycle(sorted(bench.birds.glob("*/*/*"))), count)):
        shutil.copyfile(file, images / f"{number}{file.suffix}")
    for source in SOURCES:
        command = [*HEADSTART, "predict", _exported(bench, source)]
        one = min(measure(*command, next(images.iterdir())).seconds for _ in range(3))
        ours = measure(*command, images)
        show("one image", f"{one:.2f} s")
        for kind in dict.fromkeys([torch.float32, precision(Recipe(), torch.device("cpu"))]):
            name = str(kind).removeprefix("torch.")
            bare = measure(sys.executable, "-c", BARE, source, count, name)
            show(
                f"{count:,} images, beside {name}",
                f"{ours.seconds:.1f} s, {ours.megabytes:.0f} MB",
                f"bare {bare.seconds:.1f} s, {bare.megabytes:.0f} MB",
                f"{bare.seconds / ours.seconds:.2f}×",
            )
