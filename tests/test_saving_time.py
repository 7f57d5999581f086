"""Races, shared frozen stages and float16: what they skip, and that they change nothing else."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

from builders import SHORT, prepared, run, study, trained
from headstart.training import loss_scale


def folds_trained():
    return len([*Path("results/mini/work/store/fit").glob("*/score.json")])


def test_a_race_ends_once_the_others_are_far_behind_and_methods_are_compared_on_all_folds(workdir):
    settings = {"methods": "l2", "alpha": {"l2": [1e20, 1e-4, 1e30]}, "folds": 3, "spc": 6}
    settings["drop_losers"] = "auto"
    [raced] = run(study(**settings)).itertuples()
    assert (raced.alpha, folds_trained()) == (1e-4, 3)
    run(study(**settings) | {"export": {}}, "model")
    assert folds_trained() == 5
    [whole] = run(study(**settings, pick_method=True)).itertuples()
    assert (whole.accuracy, folds_trained()) == (raced.accuracy, 9)


def test_close_candidates_get_another_fold(workdir):
    run(study(methods="l2", alpha={"l2": [1e-9, 1e-8, 1e-7]}, folds=3, spc=6, drop_losers="auto"))
    assert folds_trained() == 5


@pytest.mark.parametrize(
    ("name", "model", "is_shared"),
    [("l2sp", "test_resnet", True), ("features", "test_vit", True), ("at", "test_resnet", False)],
)
def test_frozen_stages_are_computed_once_and_change_no_weight(name, model, is_shared):
    recipe, alone = SHORT.model_copy(update={"frozen_stages": 2}), prepared(name, model, 32)
    sharing, seen = type(alone)(replace(alone.task, fits=2)), []
    trained(sharing, 1, recipe)
    expected = trained(alone, 0.1, recipe)
    student, epochs = sharing.fit(recipe, 0.1)
    first = next(m for m in student.modules() if isinstance(m, torch.nn.Conv2d))
    first.register_forward_hook(lambda _, given, __: seen.append(len(given[0])))
    assert len([*epochs]) == 2
    assert (max(seen[-4:]) == 1) == is_shared
    assert all(map(torch.equal, student.parameters(), expected.parameters()))


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_float16_learns_as_float32_does_and_skips_steps_that_overflow(monkeypatch, optimizer):
    def moved(kind):
        method = prepared("none", precision=kind)
        student = trained(method, 0, SHORT.model_copy(update={"optimizer": optimizer, "lr": 1e-3}))
        pairs = zip(
            student.backbone.parameters(), method.task.source.backbone.parameters(), strict=True
        )
        return torch.cat([(new - old).flatten() for new, old in pairs]).detach()

    exact = moved(torch.float32)
    assert (moved(torch.float16) - exact).norm() < 0.3 * exact.norm()
    monkeypatch.setattr(loss_scale, "FIRST_SCALE", 2.0**60)
    assert not moved(torch.float16).any()
