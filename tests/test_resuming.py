"""Whatever stops a job, its next attempt ends with the same numbers."""

import errno
import json
import os
from pathlib import Path

import pytest
import torch

from builders import jobs_of, plan_of, run, study
from commands import assert_same_results, headstart
from headstart.errors import InputError
from headstart.jobs.records import FitRecord
from headstart.jobs.resource_errors import resource_errors_explained
from headstart.jobs.starting import lock
from headstart.models.checkpoints import load_tensors, save_tensors
from headstart.training import snapshot
from headstart.transfer import fitting


def stop_after_every(monkeypatch, saves):
    """Returns the snapshots saved, by file and step."""
    saved = []

    def save_then_stop(path, tensors):
        save_tensors(path, tensors)
        saved.append((path, int(tensors["steps done"])))
        if len(saved) % saves == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(snapshot, "save_tensors", save_then_stop)
    return saved


@pytest.mark.parametrize(
    ("model", "method"), [("wrn-10-1", "tred"), ("wrn-10-1", "delta"), ("test_vit3", "none")]
)
@pytest.mark.long
def test_training_carries_on_from_the_middle_of_an_epoch(workdir, monkeypatch, model, method):
    content = study(methods=method, spc=8, curves=True, checkpoints=["best", "last"])
    content["sources"]["own"]["pretrain"] |= {"spc": 8}
    if method == "none":
        content["sources"]["own"]["model"] = model
        for own in (content["sources"]["own"]["pretrain"], content["experiments"]["main"]):
            own["recipe"] = {**own["recipe"], "image_size": 32, "lr": 0.01}
        attend = torch.nn.functional.scaled_dot_product_attention
        monkeypatch.setattr(
            "torch.nn.functional.scaled_dot_product_attention",
            lambda *given, **_: attend(*given, dropout_p=0.1 * torch.is_grad_enabled()),
        )
    else:
        content["experiments"]["main"]["alpha"] = {method: 0.01}
    monkeypatch.setattr("headstart.methods.filter_importance.IMAGES_AT_ONCE", 6)
    run(content | {"name": "undisturbed"})

    saved, stops = stop_after_every(monkeypatch, 2), 0
    while not Path("results/mini/fits.csv").exists():
        try:
            run(content | {"save_minutes": 1e-12})
        except KeyboardInterrupt:
            stops += 1
    assert stops >= 7
    assert len(saved) == len(set(saved))  # no step was done twice
    assert_same_results("mini", "undisturbed")
    assert not list(Path("results").rglob("*.snapshot"))
    for path in Path("results/mini/work").glob("*/*/*"):
        other = Path("results/undisturbed", path.relative_to("results/mini"))
        if path.suffix == ".csv":
            assert path.read_text() == other.read_text()
        elif path.suffix == ".safetensors":
            torch.testing.assert_close(load_tensors(path), load_tensors(other), rtol=0, atol=0)
        elif path.match("fit-*.json"):
            first, second = FitRecord.read(path), FitRecord.read(other)
            assert (first.losses, first.accuracies) == (second.losses, second.accuracies)


@pytest.mark.long
def test_a_second_run_of_a_study_is_refused_but_may_look(workdir):
    run(study())
    with lock(plan_of(study())):
        assert "another run is working on results/mini" in headstart(study(seeds=2), fails=True)
        assert "1 fits have finished" in headstart(study(seeds=2), "partial")


@pytest.mark.parametrize(
    ("error", "settings", "message"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), {}, "work/finetune is full"),
        (torch.OutOfMemoryError("CUDA out of memory."), {}, "batch_size, which is 8"),
        (torch.OutOfMemoryError("CUDA out of memory."), {"jobs_per_gpu": 4}, "jobs_per_gpu, which"),
        (None, {}, "ran out of memory. Lower the recipe's batch_size"),
    ],
)
def test_a_shortage_says_what_to_do(workdir, monkeypatch, error, settings, message):
    def fail(*_):
        if error is None:
            torch.empty(2**60, dtype=torch.uint8)
        raise error

    monkeypatch.setattr(fitting, "evaluate", fail)
    with pytest.raises(InputError, match=message):
        run(study() | settings)


def test_a_job_with_several_recipes_names_the_batch_size_too(workdir):
    plan = plan_of(study(checkpoints="all", select=True) | {"export": True})
    for step in ("select", "refit"):
        job = jobs_of(plan, step)[0]
        with (
            pytest.raises(InputError, match="which is 8"),
            resource_errors_explained(job, plan.context),
        ):
            raise MemoryError


def test_a_fit_records_its_settings_data_libraries_and_device(workdir):
    [row] = run(study(methods="l2sp", alpha={"l2sp": 1})).itertuples()
    path = Path("results/mini", row.predictions).with_suffix(".json")
    fit, [other] = FitRecord.read(path), run(study(spc=5)).itertuples()
    assert {key: fit.recipe[key] for key in ("lr", "lr_drops", "shift", "resize")} == {
        **{"lr": 0.01, "lr_drops": [1], "shift": 1, "resize": 8}
    }
    assert (fit.options, fit.device, fit.precision) == ({"beta": 0.01}, "cpu", "float32")
    assert fit.versions["torch"] == torch.__version__.partition("+")[0]
    assert (
        fit.data
        != FitRecord.read(Path("results/mini", other.predictions).with_suffix(".json")).data
    )


def test_stored_files_carry_a_format_and_a_later_one_is_refused(workdir):
    run(study(methods="tred"))
    for path in Path("results/mini/work").glob("*/*/**/*.json"):
        assert json.loads(path.read_text())["format"] == 2, path
    [job] = jobs_of(plan := plan_of(study()), "pretrain")
    path = plan.workspace.folder(job.id) / "epoch-3.safetensors"
    save_tensors(path, load_tensors(path), headstart="3")
    with pytest.raises(InputError, match="format 3, from a later headstart"):
        run(study())
