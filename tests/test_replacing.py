"""A model is replaced only by a finished one, and nothing outdated passes for current."""

import shutil
from pathlib import Path

import pytest

import headstart
from builders import run, study
from commands import headstart as run_command
from headstart.errors import InputError
from headstart.jobs.model_folder import OUTDATED_FILE, finish_swap
from scenes import photo, save_classes, study_of

RESULTS = Path("results/mini")
MODEL = RESULTS / "model"


def files():
    return {path.name: path.read_bytes() for path in MODEL.iterdir()}


@pytest.fixture
def exported(workdir):
    save_classes("set", {"a": 8, "b": 8}, lambda _, random: photo(random, (16, 16)))
    run(content := study_of("set") | {"export": True}, "model", "report")
    return content


@pytest.mark.long
def test_a_failed_rerun_keeps_the_model_and_says_that_it_is_outdated(exported, caplog):
    before = files()
    Path("set/a/broken.png").touch()
    assert "broken.png" in run_command(exported, fails=True)
    after = files()
    assert after.pop(OUTDATED_FILE)
    assert after == before
    assert not any((RESULTS / name).exists() for name in ("summary.txt", "report.html", "fits.csv"))
    headstart.load(MODEL)
    assert "from an earlier run" in caplog.text

    Path("set/a/broken.png").unlink()
    (MODEL / "my notes.txt").write_text("kept")
    assert "high: 2 classes, with 12 training images" in run_command(exported, "model")
    assert files() == before | {"my notes.txt": b"kept"}

    shutil.rmtree(MODEL)
    run_command(exported, "model")
    assert files() == before


def test_a_model_that_fails_at_its_last_step_replaces_nothing(exported, monkeypatch):
    def refuse(*_):
        raise InputError("no ONNX")

    before = files()
    monkeypatch.setattr("headstart.export.publishing._export_onnx", refuse)
    exported["experiments"]["main"]["recipe"]["lr"] = 0.1
    with pytest.raises(InputError, match="no ONNX"):
        run(exported | {"export": {"onnx": True}}, "model")
    assert before.items() < files().items()
    assert [path.name for path in RESULTS.glob("model*")] == ["model"]
    run(exported, "model")
    assert files().keys() == before.keys()
    assert files()["model.safetensors"] != before["model.safetensors"]


def test_a_kill_in_the_middle_of_the_swap_is_undone(exported):
    before = files()
    MODEL.rename(RESULTS / "model.replaced")
    finish_swap(MODEL)
    assert files() == before


def test_what_a_study_no_longer_names_is_withdrawn(workdir):
    run(study() | {"export": True, "tables": {"old": {"experiments": "main"}}}, "old", "model")
    (RESULTS / "tables/mine.md").touch()
    run(study())
    assert [path.name for path in (RESULTS / "tables").iterdir()] == ["mine.md"]
    assert (MODEL / OUTDATED_FILE).exists()
    assert not (RESULTS / "summary.txt").exists()
