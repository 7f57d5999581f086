"""What a user waits for."""

import shutil
import sys
from pathlib import Path
from statistics import median

from bench.measuring import HEADSTART, Bench, measure, run_study, show
from bench.studies import on_birds

# The exported network alone, in a process of its own, on crops that are ready.
BARE = """
import sys, headstart
from headstart.startup import imported, own_process
own_process()  # so that it starts as quickly as the command
torch = imported("headstart.export.predicting").torch
from headstart.data.batches import centred_at_once
from headstart.training.device import keep_freed_memory
model, count = headstart.load(sys.argv[1]), int(sys.argv[2])
keep_freed_memory()
size = model.card.image_size
crops = torch.randint(256, (centred_at_once(size, model.device), size, size, 3), dtype=torch.uint8)
for done in range(0, count, len(crops)):
    model.classifier(crops[: count - done].to(model.device).permute(0, 3, 1, 2)).cpu()
"""


def _predict(bench: Bench, source: str, images: Path, count: int) -> None:
    recipe = {"image_size": 224}
    study = on_birds(
        bench, source, 2, sources=source, spc=4, seeds=1, methods="probe", recipe=recipe
    )
    run_study(study | {"export": True}, "model")
    model = Path("results", source, "model")
    commands = [*HEADSTART, "predict", model, images], [sys.executable, "-c", BARE, model, count]
    turns = [[measure(*command).seconds for command in commands] for _ in range(5)]
    ours, bare = map(median, zip(*turns, strict=True))
    show(f"predict, {source}", f"{ours:6.2f} s", f"bare {bare:.2f} s", f"{ours / bare - 1:+.0%}")


def waiting(bench: Bench) -> None:
    show(
        "headstart --help", f"{min(measure(*HEADSTART, '--help').seconds for _ in range(3)):6.2f} s"
    )
    for what in [] if bench.tiny else ["the default study", "the same, finished"]:
        show(what, f"{measure(*HEADSTART, 'run', 'default').seconds:6.2f} s")

    images, files = Path("images"), sorted(bench.birds.glob("*/*/*"))[: 8 if bench.tiny else 1000]
    images.mkdir()
    for number, file in enumerate(files):
        shutil.copyfile(file, images / f"{number}{file.suffix}")
    for source in ("resnet18.tv_in1k", "convnext_tiny.fb_in22k"):
        _predict(bench, source, images, len(files))
