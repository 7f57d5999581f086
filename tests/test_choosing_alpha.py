from pathlib import Path

import numpy as np
import pytest
import torch

from builders import jobs_of, plan_of, run, study
from headstart.jobs.fits import Candidate
from headstart.training.evaluation import Evaluation
from headstart.transfer.choosing import PULL, edges, image_losses, pulled_loss

LOW, MIDDLE, HIGH = (Candidate(alpha, "") for alpha in (0.001, 0.01, 0.1))


@pytest.fixture
def job(workdir):
    return jobs_of(plan_of(study(methods="l2sp")), "finetune")[0]


def test_confidence_alone_changes_no_loss_and_divergence_loses():
    labels = torch.arange(60) % 3
    logits = torch.eye(3)[labels] + torch.randn(60, 3, generator=torch.Generator().manual_seed(0))
    timid, bold = (image_losses(Evaluation(scale * logits, labels)) for scale in (0.1, 10))
    assert timid.tolist() == pytest.approx(bold.tolist(), abs=0.02)
    assert image_losses(Evaluation(logits / 0, labels)).min() > timid.max()


@pytest.mark.parametrize(("gain", "chosen"), [(0.9 * PULL, MIDDLE), (1.1 * PULL, HIGH)])
def test_an_alpha_must_earn_its_distance_from_the_middle(job, gain, chosen):
    losses = {MIDDLE: torch.ones(60), HIGH: torch.ones(60) - gain / 60}
    assert min(losses, key=lambda each: pulled_loss(job, each, losses[each])) == chosen


@pytest.mark.parametrize(
    ("means", "flagged"),
    [
        ((1.6, 1.3, 1.0), ["highest alpha"]),
        ((1.02, 1.01, 1.0), []),  # which is noise
        ((3.0, 1.2, 1.0), []),  # which has levelled off
    ],
)
def test_an_edge_is_flagged_only_where_the_loss_still_falls(job, means, flagged):
    noise = torch.from_numpy(np.random.default_rng(0).normal(0, 0.2, (3, 60)))
    losses = torch.tensor(means)[:, None] + noise - noise.mean(1, keepdim=True)
    assert edges(job, HIGH, dict(zip((LOW, MIDDLE, HIGH), losses, strict=True))) == flagged


def test_a_study_flags_a_rate_that_is_too_low_and_both_rules_share_their_folds(workdir):
    content = study(spc=20, tune={"lr": [1e-7, 1e-6, 0.03]})
    content["experiments"]["main"]["recipe"] |= {"epochs": 4}
    assert run(content)[["tuned", "at_edge"]].values.tolist() == [["lr=0.03", "highest lr"]]
    folds = {*Path("results").glob("mini/work/store/fit/*/score.json")}
    content["experiments"]["main"]["choose_by"] = "accuracy"
    run(content)
    assert len([*Path("results").glob("mini/work/finetune/*/job.json")]) == 2
    assert {*Path("results").glob("mini/work/store/fit/*/score.json")} == folds


@pytest.mark.parametrize(("rule", "alpha"), [("loss", 2e-12), ("accuracy", 1e-12)])
def test_equal_candidates_give_the_middle_one_by_default(workdir, rule, alpha):
    content = study(methods="l2", alpha={"l2": [1e-12, 2e-12, 3e-12]})
    content["experiments"]["main"] |= {"choose_by": rule} if rule == "accuracy" else {}
    assert run(content)["alpha"].tolist() == [alpha]
