"""A miniature `compare`, with tiny random sources in place of downloads."""

from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.datasets import load_digits
from typer.testing import CliRunner

import headstart
from headstart.cli import app
from headstart.jobs.records import OUTCOME_FILE, Outcome

NAMES = {3: "=three", 5: "fünf <b>", 8: "{8} & $_"}
SOURCES = "test_vit.r160_in1k,test_resnet.r160_in1k"


def save_digits(folder, rows):
    digits = load_digits()
    for label, name in NAMES.items():
        (folder / name).mkdir(parents=True)
        for index, image in enumerate(digits.images[digits.target == label][rows]):
            Image.fromarray((15 * image).astype(np.uint8)).resize((20, 16)).save(
                folder / name / f"{index}.png"
            )


def train_briefly(monkeypatch):
    for name, value in {"EPOCH_IMAGES": 16, "MOST_SHOWN": 48, "MOST_PASSES": 0}.items():
        monkeypatch.setattr(f"headstart.search.tuning.{name}", value)
    monkeypatch.setattr("headstart.transfer.fitting.MOST_TIMED", 2)


def shrink(monkeypatch, converts=False):
    def random_model(name):
        torch.manual_seed(0)
        return timm.create_model(name)

    monkeypatch.setattr("headstart.models.importing._fetch", random_model)
    monkeypatch.setattr("headstart.search.starting.cores", lambda: 1)
    monkeypatch.setattr("headstart.search.frozen_sources.SIZES", (32,))
    if not converts:
        monkeypatch.setattr("headstart.search.searcher.CONVERTING_SHARE", 0)
    train_briefly(monkeypatch)


def invoke(*arguments, fails=False):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def compare(*options, data="my photos", sources=SOURCES, fails=False):
    arguments = ["compare", data, "--sources", sources, "--without-snakemake", *options]
    result = invoke(*arguments, fails=fails)
    return result.output if fails else result.stdout


def outcome(name="my photos"):
    paths = Path("results", name, "work").glob(f"*/*/{OUTCOME_FILE}")
    return Outcome.read(max(paths, key=lambda path: path.stat().st_mtime_ns))


def accuracy_of(model, folder):
    predictions = headstart.load(model).predict(folder)
    return 100 * np.mean([Path(path).parent.name == label for path, label, _ in predictions])
