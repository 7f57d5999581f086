"""`predict`, `evaluate`, `suggest` and the Python model, on one miniature comparison."""

import io
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

import headstart
from builders import noise
from comparisons import NAMES, compare, invoke, outcome, save_digits, shrink

MODEL = "made/results/photos/model"


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        shrink(patch, converts=True)
        save_digits(folder / "photos/train", slice(20))
        save_digits(folder / "photos/test", slice(20, 40))
        save_digits(folder / "new", slice(40, 60))
        compare(data="photos")
        return folder, outcome("photos")


@pytest.fixture(autouse=True)
def found(made, workdir):
    Path("made").symlink_to(made[0])
    return made[1]


def predicted(*arguments):
    return pd.read_csv(io.StringIO(invoke("predict", MODEL, *arguments).stdout))


def test_predict_runs_the_model_as_it_was_tested_and_needs_no_torch(found):
    script = "import sys; sys.modules['torch'] = None; from headstart.cli import main; main()"
    command = [sys.executable, "-c", script, "predict", MODEL, "made/photos/test"]
    rows = pd.read_csv(io.BytesIO(subprocess.check_output(command)))
    assert list(rows) == ["path", "label", "confidence"]
    right = [Path(path).parent.name == label.lstrip("'") for path, label, _ in rows.to_numpy()]
    assert 100 * np.mean(right) == pytest.approx(found.accuracy.value)


def test_the_quick_file_agrees_with_torch_and_no_image_depends_on_another():
    shutil.copytree(MODEL, "plain")
    card = Path("plain/model.json")
    card.write_text(card.read_text().replace('"quick": true', '"quick": false'))
    quick, plain = (headstart.load(m).probabilities("made/new") for m in (MODEL, "plain"))
    assert b"MatMulInteger" in Path(MODEL, "quick.onnx").read_bytes()
    assert 0 < (quick - plain).abs().to_numpy().mean() < 0.02
    alone = headstart.load(MODEL).probabilities(quick.index[7])
    assert alone.iloc[0].tolist() == pytest.approx(quick.iloc[7].tolist(), abs=1e-4)


def test_the_cards_script_gives_predicts_labels_with_three_libraries():
    card = Path(MODEL, "README.md").read_text()
    Path("label.py").write_text(re.search(r"(?s)```python\n(.*?)```", card)[1])
    Path("libraries").mkdir()
    for name in ("onnxruntime", "numpy", "PIL"):
        Path("libraries", name).symlink_to(Path(find_spec(name).origin).parent)
    Image.fromarray(noise(700, 500)).save("large.jpg")
    expected = headstart.load(MODEL).predict(["made/new", "large.jpg"])
    command = [sys.executable, "-S", "label.py", f"{MODEL}/quick.onnx", *(p.path for p in expected)]
    lines = subprocess.check_output(
        command, env=os.environ | {"PYTHONPATH": "libraries"}, text=True
    )
    _, labels, confidences = zip(*(line.split("\t") for line in lines.splitlines()), strict=True)
    assert list(labels) == [each.label for each in expected]
    assert [*map(float, confidences)] == pytest.approx([p.confidence for p in expected], abs=2e-4)


def test_images_of_another_kind_are_unfamiliar_and_always_counted(found):
    np.savez("noise.npz", np.stack([noise(16, 20, seed) for seed in range(9)]))
    assert predicted("noise.npz", "--unfamiliar")["unfamiliar"].all()
    assert "9 of 9 images" in invoke("predict", MODEL, "noise.npz").stderr
    flags = predicted("made/photos/test", "--unfamiliar")["unfamiliar"]
    assert flags.sum() == found.unfamiliar < 15
    assert headstart.load(MODEL).unfamiliar("made/photos/test") == flags.tolist()


def test_top_and_probabilities():
    rows = predicted("made/new", "--top", "2", "--probabilities")
    odds = rows[[f"probability_{name}" for name in sorted(NAMES.values())]].to_numpy()
    assert list(rows)[:5] == ["path", "label", "confidence", "label_2", "confidence_2"]
    assert np.allclose(rows[["confidence_2", "confidence"]], np.sort(odds)[:, 1:], atol=1e-4)
    assert np.allclose(odds.sum(1), 1, atol=1e-5)
    assert (rows["label"] != rows["label_2"]).all()
    assert "has 3 classes" in invoke("predict", MODEL, "made/new", "--top", "4", fails=True).output


def test_every_form_of_an_image_gets_the_same_answer():
    model, path = headstart.load(MODEL), Path("made/new/=three/0.png")
    grey = np.asarray(Image.open(path))
    Path("list.csv").write_text(f"note;file\nx;{path}\n", encoding="utf-16")
    np.savez("set.npz", x_test=grey[None], y_test=[0])
    forms = [path, str(path), path.read_bytes(), Image.open(path), grey, grey[None, ..., None]]
    forms += ["list.csv", "set.npz", pd.Series([str(path)])]
    features = model.embed(forms)
    assert len(features) == len(forms)
    assert np.allclose(features, features[0], atol=1e-5)
    assert model.probabilities([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([b"text"], "image 1: not an image"),
        (7, "not int"),
        (np.zeros(5), r"not \(5,\)"),
        (np.zeros((3, 40, 40), np.uint8), "one image or three"),
        (np.zeros((2, 1, 40, 40), np.uint8), "colours of an array"),
        (pd.DataFrame({"path": []}), "not DataFrame"),
        ("made/neww", "Did you mean 'new'"),
    ],
)
def test_bad_images_raise_the_one_exception(given, message):
    with pytest.raises(headstart.InputError, match=message):
        headstart.load(MODEL).predict(given)


def test_evaluate_leaves_out_what_was_learnt_and_names_what_is_lacking(found):
    shutil.copytree("made/photos", "mixed")
    for path in Path("mixed/train/=three").iterdir():
        ImageOps.mirror(Image.open(path)).save(path.with_suffix(".bmp"))
        path.unlink()
    shutil.copytree("made/new/=three", "mixed/test/other")
    said = invoke("evaluate", MODEL, "mixed").stdout
    assert "lacks their classes: 'other' (20)" in said
    assert "their groups: 60 of 120 images" in said
    accuracy = found.accuracy
    assert f"{accuracy.value:.1f}% (95% interval {accuracy.low:.1f} to {accuracy.high:.1f}" in said
    page = Path("evaluation.html").read_text()
    assert "Results by class" in page
    assert "60 labelled images are too few to say" in page
    assert "<b>" not in page
    assert "trained on all 60" in invoke("evaluate", MODEL, "mixed/train", fails=True).output


def test_evaluate_tells_a_better_model_from_a_worse_or_an_equal_one():
    shutil.copytree(MODEL, "muddled")
    card = Path("muddled/model.json")
    text = card.read_text().replace("=three", "*").replace("{8} & $_", "=three")
    card.write_text(text.replace("*", "{8} & $_"))
    verdicts = {(MODEL, "muddled"): "better", ("muddled", MODEL): "worse"}
    for (new, old), verdict in (verdicts | {(MODEL, MODEL): "too close to tell"}).items():
        said = invoke("evaluate", new, "made/new", "--against", old).stdout
        assert f"which is {verdict}." in said


def test_suggest_passes_over_labelled_images_and_never_overwrites_labels():
    archive = shutil.make_archive("again", "zip", "made/new")
    invoke(
        "suggest", MODEL, "made/photos", archive, "made/new", "--count", "12", "--out", "a/b.csv"
    )
    rows = pd.read_csv("a/b.csv")
    assert rows["label"].isna().all()
    chosen = {Path("a", path).read_bytes() for path in rows["path"]}
    assert len(chosen) == 12
    assert chosen <= {path.read_bytes() for path in Path("made/new").glob("*/*")}
    assert Path("a/b.html").read_text().count("<img") == 12
    model = headstart.load(MODEL)
    sureness = [np.mean([p.confidence for p in model.predict(x)]) for x in ("a/b.csv", "made/new")]
    assert sureness[0] < sureness[1]
    refusal = invoke("suggest", MODEL, "made/new", "--out", "a/b.csv", fails=True).output
    assert "may hold labels" in refusal
    assert "column 'label' is empty" in invoke("evaluate", MODEL, "a/b.csv", fails=True).output
