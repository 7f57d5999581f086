"""What users stored in format 2 opens whole, and their models predict the same.

released/format-2.tar.xz was written by version 0.2.0, from the inputs of format 1's archive, and is
never made again. It holds two finished studies, and what each one's model predicted.
"""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from builders import read_fits
from comparisons import invoke
from headstart.data.packed import read_pack

ARCHIVE = Path(__file__).with_name("released") / "format-2.tar.xz"


@pytest.fixture(autouse=True)
def released(workdir):
    shutil.unpack_archive(ARCHIVE, workdir, filter="data")


def test_a_pack_holds_every_image():
    [pack] = map(read_pack, Path("results/compared/work/pack").glob("[!.]*"))
    assert len(pack.names) == 30
    for row, name in enumerate(pack.names):
        assert np.array_equal(pack.image(row), Image.open(Path("photos", name)))


@pytest.mark.parametrize("name", ["released", "compared"])
def test_a_model_predicts_the_same_and_knows_its_images(name):
    printed = invoke("predict", f"results/{name}", "new", "photos", "--unfamiliar").stdout
    expected = pd.read_csv(f"{name}-predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, atol=2e-4)
    learnt = {"released": 12, "compared": 24}[name]
    assert f"{learnt} of 30 images" in invoke("evaluate", f"results/{name}", "photos").stdout


def test_a_finished_study_trains_no_fit_again(monkeypatch):
    before = read_fits("released").drop(columns="predictions")
    monkeypatch.setattr("headstart.training.pretraining.pretrain", None)
    monkeypatch.setattr("headstart.transfer.fitting.Fitter._store", lambda *_: 1 / 0)
    for outputs in ("finetune", "pack"):
        shutil.rmtree(Path("results/released/work", outputs))
    Path("results/released/fits.csv").unlink()
    invoke("run", "released.yaml", "--without-snakemake")
    pd.testing.assert_frame_equal(read_fits("released")[before.columns], before)
