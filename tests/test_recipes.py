"""AdamW, cosine decay, frozen stages and rescaling; and recipe settings as axes."""

from pathlib import Path

import pytest
import torch
from torch.nn.functional import cross_entropy

from builders import CPU, image_set, network, noise, prepared, run, study, trained
from headstart.errors import InputError
from headstart.jobs.records import FitRecord, FoldScore
from headstart.methods import base
from headstart.models.rescaling import hidden_groups, rescale
from headstart.study.recipe import Recipe
from headstart.training.loop import train


def test_adamw_with_warm_up_cosine_and_a_backbone_rate_equals_plain_pytorch():
    settings = {"optimizer": "adamw", "schedule": "cosine", "warmup": 1, "backbone_lr": 1e-4}
    recipe = Recipe(epochs=3, batch_size=4, lr=1e-3, weight_decay=50, **settings)
    images = image_set([noise(8, 9, seed) for seed in range(8)], 8)
    ours, plain = (network().place(CPU, torch.float32) for _ in range(2))
    for _ in train(ours, images, recipe, seed=1):
        pass

    groups = [
        {"params": [p], "lr": 1e-3 if "head" in name else 1e-4, "weight_decay": 50 * (p.ndim == 4)}
        for name, p in plain.named_parameters()
    ]
    optimiser, schedules = torch.optim.AdamW(groups), torch.optim.lr_scheduler
    parts = [schedules.LinearLR(optimiser, 1 / 3, 1, 2), schedules.CosineAnnealingLR(optimiser, 4)]
    schedule = schedules.SequentialLR(optimiser, parts, [2])
    for batch in (b for epoch in (1, 2, 3) for b in images.augmented(recipe, 1, epoch)):
        optimiser.zero_grad()
        cross_entropy(plain(batch.images).logits, batch.labels).backward()
        optimiser.step()
        schedule.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "learning"),
    [
        ("wrn-10-1", ("stages.2", "finish")),
        ("test_resnet", ("layer3", "layer4")),
        ("test_convnext", ("stages.2", "stages.3", "head")),
        ("test_vit", ("blocks.4", "blocks.5", "norm")),
    ],
)
def test_frozen_stages_keep_their_weights_and_statistics(model, learning):
    method = prepared("none", model, 32)
    before = method.task.source.backbone.state_dict()
    after = trained(method, 0, Recipe(epochs=2, frozen_stages=2, weight_decay=0.1)).backbone
    changed = [name for name, value in after.state_dict().items() if not value.equal(before[name])]
    assert all(name.startswith(learning) for name in changed)
    assert all(any(name.startswith(part) for name in changed) for part in learning)


@pytest.mark.parametrize(
    "model", ["wrn-10-1", "wrn-16-2", "vgg16", "test_resnet", "test_efficientnet"]
)
def test_rescaling_keeps_the_function_and_sets_the_kernels_size(model):
    source = network(model, 32)
    images = torch.randint(256, (8, 3, 32, 32), dtype=torch.uint8)
    for norm in source.batch_norms():
        torch.nn.init.uniform_(norm.weight, 0.5, 1.5)
        norm.momentum = 1
    with torch.no_grad():
        for parameter in (p for p in source.parameters() if p.ndim == 4):
            parameter *= 0.01  # so that epsilon matters
        source(images)
    before = source.frozen()(images).logits
    rescale(source, 2.0)
    torch.testing.assert_close(source(images).logits, before, rtol=1e-3, atol=1e-3)

    kernels = [kernel.weight for group in hidden_groups(source) for kernel in group.kernels]
    squares = sum(kernel.square().sum() for kernel in kernels)
    assert squares / sum(map(len, kernels)) == pytest.approx(2 * 2.0**2, rel=1e-3)
    in_all = sum(p.numel() for p in source.backbone.parameters() if p.ndim > 1)
    assert sum(kernel.numel() for kernel in kernels) > 0.9 * in_all


def test_rescaling_refuses_a_model_without_batch_norm():
    with pytest.raises(InputError, match="test_vit has none"):
        rescale(network("test_vit", 32), 1.0)


def fit_of(row):
    return FitRecord.read(Path("results/mini", row.predictions).with_suffix(".json"))


def test_any_setting_is_an_axis_whose_fits_are_shared_with_plain_experiments(workdir):
    fits = run(study(vary={"lr": ["1e-2", 0.1], "rescale": ["none", 3]}), "report")
    names = [f"lr={lr}, rescale={size}" for lr in (0.01, 0.1) for size in ("none", 3)]
    assert fits["variant"].tolist() == names
    assert len({tuple(fit_of(row).losses) for row in fits.itertuples()}) == 4
    assert run(study())["predictions"][0] == fits["predictions"][0]


def test_tuned_settings_and_the_method_are_picked_by_cross_validation(workdir):
    content = study(methods=["none", "probe", "scratch"], spc=8, seeds=2, pick_method=True)
    tuning = {"tune": {"lr": [0.05, 1e30]}, "tune_for": {"scratch": {"lr": 1e-9}}}
    content["experiments"]["main"] |= tuning
    fits = run(content, "table2", "verdicts")
    assert fits["tuned"].fillna("").tolist() == ["lr=0.05", "", "lr=1e-09"] * 2
    assert fits["at_edge"].isna().all()  # that 1e30 diverges says nothing of rates below 0.05
    assert fit_of(fits.iloc[0]).recipe["lr"] == 0.05
    best = fits.groupby("seed")["cv_accuracy"].transform("max")
    assert fits["picked"].sum() == 2
    assert (fits["cv_accuracy"] == best)[fits["picked"]].all()
    mean = fits["accuracy"][fits["picked"]].mean()
    assert f"{mean:.2f}" in Path("results/mini/tables/table2.md").read_text().split("|")[-2]
    assert "Picked by CV" in Path("results/mini/tables/verdicts.md").read_text()


@pytest.mark.parametrize("method", ["at", "delta", "features", "lwf", "tred"])
def test_remembering_the_sources_outputs_changes_no_number(workdir, monkeypatch, method):
    content = study(methods=method, tune={"batch_size": [2, 3]})
    run(content)
    monkeypatch.setattr(base, "MOST_REMEMBERED_BYTES", 0)
    run(content | {"name": "forgetful"})
    first, second = (
        [FoldScore.read(p).loss for p in sorted(Path("results", name).glob("work/finetune/*/cv/*"))]
        for name in ("mini", "forgetful")
    )
    assert first == second
    assert len(first) == 3 * 2 * 2


def test_losers_can_be_dropped_after_each_fold(workdir):
    fits = run(study(methods="l2", alpha={"l2": [0, 1e-3, 1e20, 1e30]}, folds=3, drop_losers=True))
    folds = [path.name.split("-")[1] for path in Path("results").rglob("cv/*")]
    assert [folds.count(f"fold{fold}") for fold in range(3)] == [4, 2, 1]
    assert fits["alpha"][0] < 1
