"""`compare`, `predict` and the exported model, with tiny random sources in place of downloads."""

import io
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import headstart
from builders import noise, pack_of, read_fits, run, study
from comparisons import SOURCES, accuracy_of, compare, invoke, outcome, save_digits
from headstart.cli import app
from headstart.data.splitting import make_split
from headstart.errors import InputError
from headstart.export.calibration import calibrated
from headstart.jobs.data import Split
from headstart.search import clock
from headstart.search.heldout import Folds
from headstart.study.load import load_study


@pytest.mark.long
def test_from_a_folder_to_a_model_that_works_elsewhere(photos, monkeypatch):
    (photos / "Train/=three/9.png").rename(photos / "Train/fünf <b>/stray.png")
    before = {path: path.read_bytes() for path in photos.rglob("*.png")}
    *_, winner, accuracy, gain, report, model = compare(
        "--onnx", sources="test_resnet.r160_in1k"
    ).splitlines()
    found = outcome()
    assert winner.startswith("Winner: ")
    assert f"{found.accuracy.value:.1f}% (95% interval {found.accuracy.low:.1f} to" in accuracy
    assert gain.startswith("Gain over plain fine-tuning of test_")
    assert (report, model) == (
        "Report: results/my photos/report.html",
        "Model: results/my photos/model",
    )
    assert before == {path: path.read_bytes() for path in photos.rglob("*.*")}
    assert found.accuracy.value > 80
    plain, best = read_fits("my photos")["accuracy"]
    assert (best, best - plain) == pytest.approx((found.accuracy.value, found.gain.value), abs=1e-3)

    page = Path("results/my photos/report.html").read_text()
    assert "<b>" not in page
    for part in (
        "Confusion matrix",
        "Results by class",
        "against speed",
        "labels pay?",
        "stray.png",
    ):
        assert part in page
    suspects = pd.read_csv("results/my photos/suspected_mislabels.csv").set_index("path")
    assert suspects.loc["Train/fünf <b>/stray.png"].tolist()[:2] == ["fünf <b>", "'=three"]
    highest = max(accuracy for _, accuracy in found.by_spc[:-1])
    assert found.last_rise.value == pytest.approx(found.by_spc[-1][1] - highest)
    assert "apache-2.0" in Path("results/my photos/model/README.md").read_text()

    shutil.move("results/my photos/model", "kept")
    shutil.rmtree("results")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert accuracy_of("kept", photos / "Test") == pytest.approx(found.accuracy.value)
    rows = pd.read_csv(io.StringIO(invoke("predict", "kept", "my photos/Test").stdout))
    assert list(rows) == ["path", "label", "confidence"]
    assert set(rows["label"]) == {"'=three", "fünf <b>", "{8} & $_"}

    crops = np.stack([np.asarray(Image.open(p).convert("RGB"))[:, 2:18] for p in rows["path"]])
    [odds] = onnxruntime.InferenceSession("kept/model.onnx").run(None, {"images": crops})
    assert np.median(np.abs(odds.max(1) - rows["confidence"])) < 0.02


@pytest.mark.long
def test_the_test_images_steer_nothing(photos):
    compare()
    first, weights = outcome(), Path("results/my photos/model/model.safetensors").read_bytes()
    for path in photos.glob("Test/*/*"):
        Image.open(path).rotate(180).save(path)
    compare()
    second = outcome()
    assert (second.winner, second.suspects) == (first.winner, first.suspects)
    assert Path("results/my photos/model/model.safetensors").read_bytes() == weights
    assert second.accuracy.value < first.accuracy.value


@pytest.mark.long
def test_the_study_file_is_the_users_once_they_edit_it(photos):
    assert "has over 0.01 million parameters" in compare("--max-parameters", "0.01", fails=True)
    compare("--spc", "5")
    assert outcome().n_train == 15
    path = Path("my photos.yaml")
    path.write_text(edited := path.read_text().replace("minutes: 10.0", "minutes: 2"))
    assert "is not as compare left it" in compare(fails=True)
    assert path.read_text() == edited
    result = CliRunner().invoke(app, ["run", str(path), "--without-snakemake"])
    assert "Winner: " in result.output


@pytest.mark.long
def test_other_data_under_the_same_name_is_refused(photos):
    compare("--spc", "3", "--cores", "1")
    model = Path("results/my photos/model/model.safetensors").read_bytes()
    save_digits(Path("site b/my photos"), slice(50, 70))
    refusal = compare(data="site b/my photos", fails=True)
    assert "holds the model for my photos, not for site b/my photos" in refusal
    photos.rename("moved")
    Path("site b/my photos").rename(photos)
    assert "other images than those that are now in my photos" in compare(fails=True)
    assert Path("results/my photos/model/model.safetensors").read_bytes() == model
    shutil.rmtree(photos)
    assert "Winner" in compare("--spc", "3", "--name", "my photos", data="moved")

    run(study())
    assert "results of another study" in compare("--name", "mini", data="moved", fails=True)


def test_a_class_that_is_too_small_names_the_cause(photos):
    assert "spc 1 leaves it one of its 20" in compare("--spc", "1", fails=True)
    save_digits(Path("few"), slice(2))
    assert "of its 2 images 1 is held out for testing" in compare(data="few", fails=True)


def test_the_options_reach_the_study_and_snakemake(photos, monkeypatch):
    started = []
    monkeypatch.setattr("os.execv", lambda _, command: started.extend(command))
    rows = [f"{path},{path.parent.name},x" for path in Path("my photos/Train").glob("*/*")]
    Path("my photos.csv").write_text("\n".join(["first,second,third", *rows]))
    options = ["--cores", "3", "--no-balance", "--label-column", "second", "--sources", SOURCES]
    CliRunner().invoke(app, ["compare", "my photos.csv", *options], catch_exceptions=False)
    written = load_study([Path("my photos.yaml")])
    assert (written.threads, written.compare.balance) == (3, False)
    assert written.datasets["my photos"].columns.label == "second"
    assert " ".join(started).rpartition("--cores ")[2].startswith("3")


def test_too_little_time_says_how_much_it_needs(photos, monkeypatch):
    monkeypatch.setattr(clock, "OTHER_STEPS_SECONDS", 60)
    assert "Give it --minutes 2 or more" in compare("--minutes", "1", fails=True)
    monkeypatch.setattr("headstart.search.starting.SURELY_QUICK", 0)
    assert "Give it --minutes 2 or more" in compare("--minutes", "1", "--name", "b", fails=True)
    assert not Path("results/b").exists()


def test_results_are_never_written_among_the_images(photos, monkeypatch):
    monkeypatch.chdir(photos)
    result = CliRunner().invoke(app, ["compare", ".", "--sources", SOURCES])
    assert "Run from outside it" in result.output
    assert {path.name for path in photos.iterdir()} == {"Train", "Test"}


def test_a_sample_has_whole_folds_of_the_first_images_of_each_class():

    labels = [str(label) for label in range(20) for _ in range(21)]
    pack = pack_of([noise(1, 1)] * 420, labels, [row % 21 == 0 for row in range(420)])
    split = make_split(Split(dataset="d", pack="p", spc="all", seed=0, score_on="test"), pack)
    for most, sizes in {None: [20] * 20, 150: [7] * 20, 50: [5] * 10}.items():
        folds = Folds.of(split, most)
        assert folds.labels.unique(return_counts=True)[1].tolist() == sizes
        assert torch.stack(folds.held_out).sum(0).eq(1).all()


def test_calibration_finds_the_scale_that_drew_the_labels():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 4)
    labels = logits.softmax(1).multinomial(1)[:, 0]
    assert calibrated(logits / 7, labels)[0] == pytest.approx(7, rel=0.06)
    sure = torch.eye(2).repeat(10, 1)
    assert (calibrated(sure, sure.argmax(1))[0] * sure).softmax(1).max() < 0.99


@pytest.mark.long
def test_any_study_exports_the_fit_that_cross_validation_prefers(workdir):
    save_digits(workdir / "set/train", slice(12))
    save_digits(workdir / "set/test", slice(20, 40))
    content = study(methods=["none", "probe"], checkpoints=[0, "last"], spc=[4, 8]) | {
        "export": "true"
    }
    content["datasets"]["high"] = {"path": "set"}
    fits, found = run(content, "model", "report"), outcome("mini")
    assert len(found.tried) == 4
    assert found.tried[0].accuracy == max(each.accuracy for each in found.tried)
    method, checkpoint = found.cell["method"], found.cell["checkpoint"]
    [expected] = fits.set_index(["spc", "method", "checkpoint"]).loc[
        [(8, method, checkpoint)], "accuracy"
    ]
    assert accuracy_of("results/mini/model", "set/test") == pytest.approx(expected, abs=1e-3)
    assert "Would more labels pay?" in Path("results/mini/report.html").read_text()

    model, exif = headstart.load("results/mini/model"), Image.Exif()
    exif[0x0112] = 6
    picture = Image.open("set/test/=three/0.png")
    picture.rotate(90, expand=True).save("turned.png", exif=exif)
    turned, plain = model.predict(["turned.png", picture])
    assert turned[1:] == plain[1:]
    zipped = model.predict(shutil.make_archive("more", "zip", "set/test"))
    assert [row[1:] for row in zipped] == [row[1:] for row in model.predict("set/test")]
    Path("empty.jpg").touch()
    with pytest.raises(InputError, match=r"empty\.jpg: not an image"):
        model.predict("empty.jpg")
    with pytest.raises(InputError, match="set is not a whole headstart model"):
        headstart.load("set")


@pytest.mark.parametrize("method", ["bituning", "cotuning", "stochnorm", "tred"])
def test_what_a_method_adds_for_training_is_left_out_of_the_model(workdir, method):
    [fit] = run(study(methods=method, alpha={method: 0.5}) | {"export": {}}, "model").itertuples()
    assert outcome("mini").accuracy.value == pytest.approx(fit.accuracy, abs=1e-3)
    assert headstart.load("results/mini").classes == ["5", "6", "7"]
