"""Memory against the number of fits, and training from a pack that does not fit in it."""

import os
import sys
from pathlib import Path

import numpy as np

from bench.measuring import Bench, measure, run_study, show
from bench.studies import on_birds
from headstart.data.listing import Entry
from headstart.data.packed import PACK_FILE
from headstart.data.packing import Packing, write_pack

# Once it is warm, it joins a control group, which from then on is charged for the pack's pages.
TRAIN = """
import os, sys, time, torch
from itertools import islice
from pathlib import Path
from headstart.data.batches import ImageSet
from headstart.data.packed import read_pack
from headstart.data.splitting import Subset
from headstart.models.network import Network
from headstart.study.card import Card
from headstart.study.recipe import Recipe
from headstart.training.device import keep_freed_memory, precision
from headstart.training.loop import train
torch.set_num_threads(1); keep_freed_memory()
cpu, pack = torch.device("cpu"), read_pack(Path())
rows = list(range(len(pack.names)))
images = ImageSet.load(pack, Subset(rows=rows, labels=[0] * len(rows)), 64, cpu)
card = Card(model="resnet18", image_size=64, mean=(0.5,) * 3, std=(0.25,) * 3)
network, recipe = Network(card, 2).place(cpu, precision(Recipe(), cpu)), Recipe(epochs=3)
epochs = train(network, images, recipe, 0)
next(train(network, images[rows[:256]], recipe, 0))
if sys.argv[1:]:
    Path(sys.argv[1], "cgroup.procs").write_text(str(os.getpid()))
started = time.perf_counter()
next(epochs)
print(len(rows) / (time.perf_counter() - started))
"""


def _limited_group(limit: int) -> Path | None:
    """A control group of our own, of either version. Making one takes root."""
    for parent, setting in (("memory", "memory.limit_in_bytes"), ("", "memory.max")):
        group = Path("/sys/fs/cgroup", parent, f"headstart-bench-{os.getpid()}")
        if (group.parent / "cgroup.procs").exists() and os.access(group.parent, os.W_OK):
            group.mkdir()
            (group / setting).write_text(str(limit))
            return group
    return None


def _streamed(bench: Bench) -> None:
    count, random = 300 if bench.tiny else 6000, np.random.default_rng(0)
    pictures = [random.integers(256, size=(256, 256, 3), dtype=np.uint8) for _ in range(50)]
    entries = [Entry(str(row), "a", pictures[row % 50]) for row in range(count)]
    write_pack(Path(), entries, Packing(256, threads=os.cpu_count() or 1, near_duplicates=False))
    cached = float(measure(sys.executable, "-c", TRAIN).output)
    size = (path := Path(PACK_FILE)).stat().st_size
    if bench.tiny or (group := _limited_group(size // 10)) is None:
        show("a pack that does not fit", "not measured: it needs the right to limit memory")
        return
    try:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        streamed = float(measure(sys.executable, "-c", TRAIN, group).output)
    finally:
        group.rmdir()
    show(
        f"a pack of {size / 1e9:.1f} GB in a tenth of that",
        f"{streamed:.0f} images/s",
        f"{streamed / cached:.0%} of full speed",
    )
    path.unlink()


def memory(bench: Bench) -> None:
    recipe = {"epochs": 1, "image_size": 64}
    for alphas in (2, 2 if bench.tiny else 30):
        settings = {"methods": "features", "alpha": {"features": [*range(1, alphas + 1)]}}
        study = on_birds(
            bench,
            f"m{alphas}",
            4,
            sources="resnet18.tv_in1k",
            spc=6,
            seeds=1,
            recipe=recipe,
            **settings,
        )
        run_study(study, "--until", "split")
        show(
            f"a job of {3 * alphas + 1} fits",
            f"{run_study(study, 'fits', '--without-snakemake').megabytes:5.0f} MB",
        )
    _streamed(bench)
