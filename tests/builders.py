"""Miniature studies, networks and images for the tests."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from PIL import Image

from headstart.data import listing
from headstart.data.batches import ImageSet
from headstart.data.packed import PackedImages
from headstart.data.row_sets import encode_rows
from headstart.data.sides import with_seeded_test_side
from headstart.data.splitting import Subset
from headstart.jobs.plan import Plan
from headstart.methods.base import Task, method_class
from headstart.methods.disentangler import Disentangler
from headstart.models.network import Network
from headstart.step import run_in_turn
from headstart.study.card import Card
from headstart.study.declarations import declaration, declarations
from headstart.study.recipe import Recipe
from headstart.study.schema import Study

METHODS = list(declarations())
CPU = torch.device("cpu")
SHORT = Recipe(epochs=2, batch_size=4, lr=0.05)
PENALTIES = [name for name in METHODS if declaration(name).alphas and name != "probe"]


def study(**experiment):
    """A study as its file would hold it, with changes to its one experiment."""
    recipe = {"epochs": 2, "batch_size": 8, "image_size": 8, "flip": False, "precision": "float32"}
    recipe["balance"] = False  # or the few test digits, which are unequal, would be weighted
    return {
        "name": "mini",
        "device": "cpu",
        "datasets": {
            "low": {"path": "digits.npz", "classes": ["0", "1", "2"]},
            "high": {"path": "digits.npz", "classes": ["5", "6", "7"]},
        },
        "sources": {
            "own": {
                "model": "wrn-10-1",
                "pretrain": {
                    "dataset": "low",
                    "validation": 5,
                    "checkpoint_every": 2,
                    "recipe": {**recipe, "epochs": 3, "lr": 0.1},
                },
            }
        },
        "experiments": {
            "main": {
                "sources": ["own"],
                "checkpoints": ["last"],
                "targets": ["high"],
                "spc": [4],
                "seeds": 1,
                "folds": 2,
                "drop_losers": False,
                "recipe": recipe,
                "disentangler": {"epochs": 1, "min_steps": 6},
                **experiment,
            }
        },
    }


def write_study(content, name="study.yaml"):
    Path(name).write_text(yaml.safe_dump(content, sort_keys=False))
    return Path(name)


def plan_of(content):
    return Plan(Study.model_validate(content))


def run(content, *targets):
    """Runs the study without Snakemake, and returns its fits."""
    run_in_turn(plan_of(content), ["fits", *targets])
    return read_fits(content["name"])


def read_fits(name="mini"):
    return pd.read_csv(Path("results", name, "fits.csv"), dtype={"checkpoint": str})


def stored(results="results/mini"):
    """When each entry of the store was made."""
    entries = Path(results, "work/store").glob("*/[!.]*")
    return {f"{path.parent.name}/{path.name}": path.stat().st_mtime_ns for path in entries}


def jobs_of(plan, step):
    return [job for job in plan.jobs.values() if job.step == step]


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def save_pictures(folder, classes, count, seed=0):
    for number, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            picture = noise(12, 12 + index % 3, [seed, number, index])
            Image.fromarray(picture).save(folder / name / f"{index}.png")


def list_images(path):
    entries = listing.list_images(path).entries
    return entries if any(e.is_test for e in entries) else with_seeded_test_side(entries)


def pack_of(pictures, labels=None, is_test=None):
    count = len(pictures)
    return PackedImages(
        pixels=np.concatenate([picture.reshape(-1, 3) for picture in pictures]),
        shapes=np.array([picture.shape[:2] for picture in pictures]),
        digests=np.arange(count, dtype=np.uint64),
        copies=np.arange(count),
        units=np.arange(count),
        is_test=np.array(is_test or [False] * count),
        names=[str(row) for row in range(count)],
        labels=labels or ["a"] * count,
    )


def image_set(pictures, size, classes=3, device=CPU):
    rows = list(range(len(pictures)))
    subset = Subset(rows=rows, labels=[row % classes for row in rows])
    return ImageSet.load(pack_of(pictures), subset, size, device)


def network(model="wrn-10-1", size=8, classes=3, seed=0):
    torch.manual_seed(seed)
    return Network(Card(model=model, image_size=size, mean=[0.5] * 3, std=[0.25] * 3), classes)


def prepared(method, model="wrn-10-1", size=8, device=CPU, precision=torch.float32, **options):
    """A method, prepared on nine random pictures and a random source."""
    source = network(model, size).place(device, precision).frozen()
    images = image_set([noise(size, size + 2, seed) for seed in range(9)], size, device=device)
    channels = source(next(images.centred()).images).last_map.shape[1]
    disentangler = Disentangler("gate", channels)
    for parameter in disentangler.parameters():
        torch.nn.init.normal_(parameter)
    options = {**declaration(method).options, **options}
    disentangler = disentangler.to(device).requires_grad_(False).eval()
    return method_class(method)(Task(source, images, 3, 0, options, disentangler))


def trained(method, alpha, recipe=SHORT):
    student, epochs = method.fit(recipe, alpha)
    for _ in epochs:
        pass
    return student


def fits_of(*rows):
    """Rows as the analysis reads them. A fit gets the first of 1,000 test images right."""
    defaults = {
        **{"experiment": "e", "target": "t", "source": "s", "checkpoint": "weights", "spc": "5"},
        **{"source_net": 0, "source_epoch": 0, "source_best": False, "seed": 0, "n_train": 10},
        **{"method": "none", "alpha_scale": 1.0, "status": "ok", "peak_test_accuracy": None},
        **{"variant": "", "picked": False, "at_edge": "", "balanced_accuracy": 0},
        **{"units": [], "unequal": False, "classes": "", "by_class": False, "top_1": 0},
        **{"never_found": [], "seen_by_source": 0},
        "scored": encode_rows(range(1000), 1000),
    }
    fits = pd.DataFrame([{**defaults, **row} for row in rows])
    return fits.assign(right=[encode_rows(range(int(10 * a)), 1000) for a in fits["accuracy"]])


MY_METHOD = """
from headstart.methods.base import Method

class Cosine(Method):
    title = "Cos-λ"
    maths_title = r"Cos-$\\lambda$"
    alphas = (1,)
    options = {"distance": "square", "stages": [1], "power": 1.0}

    def penalty(self, step, alpha):
        options, pooled = self.task.options, step.activations.pooled
        size = {"square": pooled.square(), "absolute": pooled.abs()}[options["distance"]].mean()
        return alpha * sum(options["stages"]) * size ** options["power"]
"""
