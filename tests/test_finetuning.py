from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from builders import METHODS, jobs_of, plan_of, run, study
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split
from headstart.jobs.fits import part_name
from headstart.jobs.records import FitRecord, FoldScore
from headstart.methods import base
from headstart.study.declarations import declaration
from headstart.transfer import fitting
from headstart.transfer.crossvalidation import cross_validate


def fold_scores(content):
    plan = plan_of(content)
    return [
        FoldScore.read(path).model_dump(exclude={"seconds"})
        for job in jobs_of(plan, "finetune")
        for path in sorted(plan.workspace.folder(job.id).glob("cv/*"))
    ]


def counted(monkeypatch, name, fail_at=None):
    """Notes the arguments of each call to a function of the finetune step."""
    module = base if name == "train" else fitting
    calls, original = [], getattr(module, name)

    def wrapper(*args, **kwargs):
        if len(calls) + 1 == fail_at:
            raise KeyboardInterrupt
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(module, name, wrapper)
    return calls


@pytest.mark.long
def test_relabelling_the_test_set_changes_no_choice(workdir, digits):
    content = study(methods=METHODS, checkpoints="best", drop_losers="auto")
    before, scores = run(content), fold_scores(content)
    np.savez("digits.npz", **{**digits, "y_test": np.roll(digits["y_test"], 1)})
    after = run(content)
    chosen = ["method", "source_epoch", "alpha", "cv_accuracy"]
    pd.testing.assert_frame_equal(before[chosen], after[chosen])
    assert fold_scores(content) == scores
    assert len(scores) > sum(len(declaration(name).alphas) for name in METHODS)
    assert not before["accuracy"].equals(after["accuracy"])


@pytest.mark.parametrize("method", ["tred", "delta"])
def test_no_folds_preparation_sees_its_held_out_images(workdir, digits, method):
    """Spoiling a fold's held-out images leaves what it prepared alone, and changes the others'."""
    content = study(methods=[method], recipe={"epochs": 1, "image_size": 8})

    def preparations():
        run(content)
        plan = plan_of(content)
        [job] = jobs_of(plan, "finetune")
        fitter, candidate = fitting.Fitter(plan.context), job.candidates[0]
        methods = {part_name(f): fitter.method(job.fit("3", candidate, f)) for f in job.parts}
        return (
            plan,
            job,
            {
                name: [
                    t.tolist()
                    for t in (
                        m.attention
                        if method == "delta"
                        else m.task.disentangler.state_dict().values()
                    )
                ]
                for name, m in methods.items()
            },
        )

    plan, job, before = preparations()
    _, held_out = Split.read(plan.workspace.folder(job.split) / SPLIT_FILE).fold(0, job.folds)
    names = read_pack(plan.workspace.folder(job.pack)).names
    rows = [int(names[row].removeprefix("x_train[")[:-1]) for row in held_out.rows]
    digits["x_train"][rows] = 255 - digits["x_train"][rows]
    np.savez("digits.npz", **digits)
    *_, after = preparations()
    assert {name: before[name] == after[name] for name in before} == {
        "fold0": True,
        "fold1": False,
        "all": False,
    }


def test_the_best_alpha_has_most_right_and_then_the_lowest_loss():
    correct, loss = {1: [9, 1], 2: [6, 6], 3: [5, 7]}, {1: 0.1, 2: 0.9, 3: 0.8}

    def score(fold, field):
        return [FoldScore(images=10, correct=correct[a][fold], loss=loss[a]) for a in field]

    best, pooled = cross_validate([1, 2, 3], 2, score)
    assert (best, pooled.cv_accuracy) == (3, 60)


def test_predictions_give_the_reported_accuracy(workdir, digits):
    [fit] = run(study(spc=10, recipe={"epochs": 10, "batch_size": 8, "flip": False})).itertuples()
    predictions = pd.read_csv(Path("results/mini", fit.predictions))
    rows = predictions["image"].str.extract(r"x_test\[(\d+)\]")[0].astype(int)
    assert predictions["label"].tolist() == digits["y_test"][rows].tolist()
    assert (fit.n_train, fit.n_test) == (30, np.isin(digits["y_test"], [5, 6, 7]).sum())
    right = predictions["label"] == predictions["predicted"]
    assert fit.accuracy == pytest.approx(100 * right.mean(), abs=1e-3)
    assert fit.accuracy > 70


@pytest.mark.parametrize("curves", [False, True])
def test_the_test_set_is_evaluated_once_unless_curves_are_asked_for(workdir, monkeypatch, curves):
    calls = counted(monkeypatch, "evaluate")
    [row] = run(study(curves=curves)).itertuples()
    fit = FitRecord.read(Path("results/mini", row.predictions).with_suffix(".json"))
    assert len(calls) == (2 if curves else 1)
    assert fit.accuracies[1:] == ([fit.accuracy] if curves else [])


def test_curves_change_no_result(workdir):
    texts = [
        Path("results/mini", run(study(curves=curves))["predictions"][0]).read_text()
        for curves in (False, True)
    ]
    assert texts[0] == texts[1]


def test_an_interrupted_job_keeps_its_finished_fits(workdir, monkeypatch):
    content = study(methods=["l2sp"])
    with monkeypatch.context() as patch:
        counted(patch, "train", fail_at=5)
        with pytest.raises(KeyboardInterrupt):
            run(content)
    calls = counted(monkeypatch, "train")
    resumed = run(content)
    assert len(calls) == 3  # of six fits in cross-validation and the final one
    whole = run({**content, "name": "undisturbed"})
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), whole.drop(columns="seconds"))


def test_seeds_with_the_same_images_share_one_cross_validation(workdir, monkeypatch):
    calls = counted(monkeypatch, "train")
    fits = run(study(methods=["tred"], spc="all", seeds=2, alpha={"tred": [1, 2]}))
    assert len(calls) == 2 * 2 + 2
    assert fits["alpha"].nunique() == 1


def test_a_sweep_scales_the_chosen_alpha(workdir):
    fits = run(study(methods=["none", "features"], alpha_scales=[0.1, 1, 10]))
    swept = fits[fits["method"] == "features"].set_index("alpha_scale")["alpha"]
    assert (swept / swept[1]).to_dict() == pytest.approx({0.1: 0.1, 1: 1, 10: 10})
    assert len(fits) == 4


def test_a_diverged_fit_is_recorded_and_loses_a_cross_validation(workdir):
    fits = run(study(methods=["l2", "l2sp"], alpha={"l2": 1e30, "l2sp": [0.1, 1e30]}), "table2")
    assert fits[["status", "alpha"]].values.tolist() == [["diverged", 1e30], ["ok", 0.1]]
    assert fits["accuracy"][0] == 0
    assert "0.00 †" in Path("results/mini/tables/table2.md").read_text()


def test_a_table_of_some_methods_shows_the_pick_among_all(workdir):
    methods = ["none", "l2", "probe"]
    content = study(methods=methods, alpha={"l2": 1e30}, pick_method=True, seeds=2, spc=8)
    content["tables"] = {"some": {"experiments": "main", "methods": ["none", "l2"]}}
    fits = run(content, "some")
    assert "probe" in fits[fits["picked"]]["method"].tolist()
    table = pd.read_csv("results/mini/tables/some.csv", index_col="method")
    assert table.index.tolist() == ["none", "l2", "picked"]
    assert table["mean"]["picked"] == pytest.approx(fits[fits["picked"]]["accuracy"].mean(), 1e-4)
