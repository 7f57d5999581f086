from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import BayesianRidge

from builders import fits_of, plan_of, run, study
from headstart.analysis.selections import FULL, HINDSIGHT, ON_SOURCE, regrets
from headstart.jobs.records import Ranked
from headstart.step import run_in_turn
from headstart.transfer.selecting import leaders, winner
from headstart.transfer.transferability import log_me


@pytest.mark.parametrize("width", [6, 25])
def test_logme_is_the_evidence_of_a_bayesian_ridge_regression(width):
    torch.manual_seed(0)
    labels = torch.arange(60) % 3
    features = (torch.randn(60, width) + torch.randn(3, width)[labels]).double()
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    ridge = BayesianRidge(fit_intercept=False, compute_score=True, tol=1e-9, **flat)
    theirs = [ridge.fit(features, (labels == c).double()).scores_[-1] / 60 for c in range(3)]
    assert log_me(features, labels, 3) == pytest.approx(np.mean(theirs), rel=1e-4)


def test_logme_prefers_telling_features_even_with_more_features_than_images():
    torch.manual_seed(0)
    labels = torch.arange(30) % 3
    noise, signal = torch.randn(30, 200), torch.randn(3, 200)[labels]
    scores = [log_me(noise + share * signal, labels, 3) for share in (0, 0.3, 1)]
    assert scores == sorted(scores)
    assert log_me(100 * (noise + signal), labels, 3) == pytest.approx(scores[-1])


@pytest.mark.long
def test_the_choice_sees_no_test_image_and_needs_no_sweep(workdir, digits):
    content = study(checkpoints="all", spc=8, seeds=2, select="true")

    def run_only():
        run_in_turn(plan_of(content), ["ranking"])
        return Path("results/mini/tables/ranking.csv").read_text()

    before = run_only()
    assert not Path("results/mini/work/finetune").exists()
    np.savez("digits.npz", **{**digits, "x_test": 255 - digits["x_test"]})
    assert run_only() == before

    ranking = pd.read_csv("results/mini/tables/ranking.csv", dtype={"checkpoint": str})
    assert (ranking["chosen"].sum(), ranking["led"].sum()) == (2, 4)
    assert ranking.set_index("checkpoint")["log_me"].idxmin() == "0"
    run(content, "report")
    assert len(pd.read_csv("results/mini/tables/regret.csv")) == 5


def test_hindsight_is_picked_on_the_other_seeds():
    # Seed 0's lucky 90 makes epoch 1 the pick for the other seeds, but not for itself.
    accuracies = {"1": [90, 40, 40], "2": [50, 50, 50], "best": [30, 30, 30]}
    rows = [
        {"checkpoint": name, "seed": seed, "accuracy": accuracy, "seconds": 10}
        for name, own in accuracies.items()
        for seed, accuracy in enumerate(own)
    ]
    fits = fits_of(*rows)
    candidates = fits.assign(task="t", draw=0, seconds=2, cheap_seconds=1, log_me=0, probe_loss=0)
    candidates = candidates.drop(columns="accuracy").assign(chosen=fits["checkpoint"] == "2")
    found = regrets(candidates, fits, {"e": "none"}, {}).set_index("rule")
    hindsight = (50 + 40 + 40) / 3
    assert found["accuracy"][HINDSIGHT] == pytest.approx(hindsight)
    assert found["regret"][[FULL, ON_SOURCE]].tolist() == pytest.approx(
        [hindsight - 50, hindsight - 30]
    )
    assert found["cost"][[FULL, "LogME alone"]].tolist() == pytest.approx([0.2, 0.1])


def test_leaders_come_from_every_stretch_of_a_sources_training():
    scores = {"checkpoint": "", "probe_accuracy": 0, "cheap_seconds": 0, "seconds": 0}
    later_looks_better = [
        Ranked(source=0, epoch=epoch, log_me=epoch, probe_loss=-epoch, **scores)
        for epoch in (3, 0, 1, 2, 4, 5)
    ]
    assert [each.epoch for each in leaders(later_looks_better, 3)] == [5, 3, 1]
    other = Ranked(source=1, epoch=0, log_me=4, probe_loss=-4, **scores)
    assert leaders([*later_looks_better, other], 2) == [later_looks_better[-1], other]


@pytest.mark.parametrize(("short", "expected"), [([40, 50], 0), ([70, 80], 1)])
def test_short_fine_tunes_decide_only_if_they_have_learnt(short, expected):
    scores = {"checkpoint": "", "epoch": 0, "log_me": 0, "probe_loss": 0, "probe_accuracy": 90}
    finalists = [
        Ranked(source=source, cv_accuracy=accuracy, cheap_seconds=0, seconds=0, **scores)
        for source, accuracy in enumerate(short)
    ]
    assert winner(finalists).source == expected
