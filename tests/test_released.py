"""What users stored with a release opens whole, and their models predict the same.

released/format-1.tar.xz was written by commit 34fb3e6, from generated pictures, and is never made
again. It holds two finished studies with their inputs, and what each one's model predicted.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import headstart
from builders import read_fits
from comparisons import invoke
from headstart.data.audit import AUDIT_FILE, Audit
from headstart.data.packed import read_pack
from headstart.jobs.plan import Plan
from headstart.jobs.records import OUTCOME_FILE, Outcome
from headstart.methods import base
from headstart.models.checkpoints import load_source, load_tensors
from headstart.step import run_in_turn
from headstart.study.load import load_study
from headstart.upkeep.cleaning import clean

ARCHIVE = Path(__file__).with_name("released") / "format-1.tar.xz"
WORK = Path("results/released/work")


@pytest.fixture(autouse=True)
def released(workdir):
    shutil.unpack_archive(ARCHIVE, workdir, filter="data")


def run(study, **changes):
    run_in_turn(Plan(load_study([Path(f"{study}.yaml")], changes)), [])


def test_a_pack_holds_every_image():
    [folder] = Path("results/compared/work/pack").glob("[!.]*")
    pack = read_pack(folder)
    assert len(pack.names) == 30
    for name, start in zip(pack.names, pack.offsets, strict=True):
        stored = pack.pixels[start : start + 256].reshape(16, 16, 3)
        assert np.array_equal(stored, Image.open(Path("photos", name)))
    assert Audit.read(folder / AUDIT_FILE).counts == dict.fromkeys(["ant", "bee", "cod"], (8, 2))


def test_a_checkpoint_loads_and_serves_as_another_studys_weights():
    [folder] = WORK.glob("pretrain/[!.]*")
    stored, loaded = load_tensors(Path("checkpoint.safetensors")), load_source(folder, "6", None)
    assert all(stored[name].equal(tensor) for name, tensor in loaded.state_dict().items())
    run("compared", name="again")
    assert headstart.load("results/again").classes == ["ant", "bee", "cod"]


@pytest.mark.parametrize("name", ["released", "compared"])
def test_a_model_predicts_the_same(name):
    expected = pd.read_csv(f"{name}-predictions.csv")
    found = pd.DataFrame(headstart.load(f"results/{name}/model").predict(["new", "photos"]))
    pd.testing.assert_frame_equal(found, expected, atol=2e-4)
    [outcome] = Path("results", name).glob(f"work/*/*/{OUTCOME_FILE}")
    assert Outcome.read(outcome).accuracy.value == 100


def test_what_a_model_lacks_for_the_newer_commands_is_said():
    model = "results/compared/model"
    assert "Make it again" in invoke("predict", model, "new", "--unfamiliar", fails=True).output
    assert "cannot recognise the images" in invoke("evaluate", model, "photos").stdout
    assert "images that it has learnt" in invoke("suggest", model, "photos", "--count", "3").stdout


def test_a_study_whose_images_change_keeps_its_test_set():
    def tested():
        return set(
            pd.read_csv(Path("results/released", read_fits("released")["predictions"][0]))["image"]
        )

    before = tested()
    min(p for p in Path("photos").glob("*/*") if f"{p.parent.name}/{p.name}" not in before).unlink()
    run("released")
    assert tested() == before


@pytest.mark.parametrize("keeps_packs", [True, False])
def test_a_finished_study_trains_no_fit_again_and_grows(monkeypatch, keeps_packs):
    if not keeps_packs:
        shutil.rmtree(WORK / "pack")
    before = read_fits("released").drop(columns=["predictions", "at_edge"])
    with monkeypatch.context() as patched:
        patched.setattr("headstart.training.pretraining.pretrain", None)
        patched.setattr("headstart.transfer.fitting.Fitter._store", lambda *_: 1 / 0)
        Path("results/released/report.html").unlink()
        run("released")
    pd.testing.assert_frame_equal(read_fits("released")[before.columns], before)
    assert read_fits("released")["at_edge"].isna().all()  # their folds kept no evidence for it
    assert "L2-SP" in Path("results/released/report.html").read_text()
    run("released", experiments={"main": {"seeds": 3}})
    assert len(read_fits("released")) == 6


def test_one_more_alpha_takes_the_released_fits_and_clean_then_keeps_them(monkeypatch):
    trained, train = [], base.train
    monkeypatch.setattr(base, "train", lambda *a, **k: trained.append(k["what"]) or train(*a, **k))
    changes = {
        "export": "false",
        "experiments": {"main": {"alpha": {"l2sp": [1e-3, 0.01, 0.1, 1e9]}}},
    }
    plan, before = Plan(load_study([Path("released.yaml")], changes)), read_fits("released")
    clean(plan, remove=True)
    run("released", **changes)
    assert len(trained) == 4
    assert all("alpha 1e+09, fold" in what for what in trained)
    assert "Removed" in clean(plan, remove=True)
    columns = ["alpha", "accuracy", "seconds"]
    assert read_fits("released")[columns].equals(before[columns])
    assert all(Path("results/released", p).exists() for p in read_fits("released")["predictions"])
