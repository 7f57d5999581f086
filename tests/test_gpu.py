from itertools import islice

import pytest
import torch

from builders import CPU, METHODS, PENALTIES, image_set, noise, prepared, run, study, trained
from headstart.data import batches
from headstart.study.recipe import Recipe
from headstart.training.snapshot import Snapshot

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GPU = torch.device("cuda")


@pytest.fixture(autouse=True)
def as_in_a_job(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


def epochs(name, device, precision):
    method = prepared(name, device=device, precision=precision)
    return method.fit(Recipe(epochs=3, batch_size=4), 0.01)[1]


def weights(method, alpha=0.01, **recipe):
    student = trained(method, alpha, Recipe(epochs=6, batch_size=4, **recipe))
    return torch.cat([p.flatten() for p in student.backbone.parameters()])


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_float16_trains_and_repeats_itself(optimizer):
    method = prepared("l2sp", device=GPU, precision=torch.float16)
    first, second = (weights(method, optimizer=optimizer) for _ in range(2))
    assert torch.equal(first, second)
    assert not torch.equal(first, weights(method, optimizer=optimizer, lr=0.001))


@pytest.mark.parametrize("name", PENALTIES)
def test_alpha_zero_equals_none(name):
    none, method = (prepared(n, device=GPU, precision=torch.bfloat16) for n in ("none", name))
    assert torch.equal(weights(method, 0, backbone_lr=0.01), weights(none, 0, backbone_lr=0.01))


def test_a_resumed_fit_equals_a_whole_one(tmp_path):
    method = prepared("none", "vgg16", 32, GPU, torch.bfloat16)
    recipe, path = Recipe(epochs=8, batch_size=4, lr=0.001), tmp_path / "fit.snapshot"
    whole = trained(method, 0, recipe)
    [*islice(method.fit(recipe, 0, snapshot=Snapshot(path))[1], 5)]
    resumed, rest = method.fit(recipe, 0, snapshot=Snapshot(path))
    assert len([*rest]) == 4
    assert all(map(torch.equal, whole.parameters(), resumed.parameters()))


@pytest.mark.parametrize("share", [0.0, 0.25], ids=["streamed", "resident"])
def test_batches_equal_the_cpus(monkeypatch, share):
    monkeypatch.setattr(batches, "DEVICE_MEMORY_SHARE", share)
    pictures, recipe = [noise(9, 12, seed) for seed in range(9)], Recipe(batch_size=4)
    on_cpu, on_gpu = (image_set(pictures, 8, device=d).augmented(recipe, 0, 1) for d in (CPU, GPU))
    for expected, batch in zip(on_cpu, on_gpu, strict=True):
        assert batch.images.is_cuda
        assert torch.equal(batch.images.cpu(), expected.images)
        assert torch.equal(batch.labels.cpu(), expected.labels)


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"stochnorm"}))  # which draws on the device
def test_losses_agree_with_the_cpus(name):
    on_cpu, on_gpu = ([e.loss.item() for e in epochs(name, d, torch.float32)] for d in (CPU, GPU))
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"probe"}))
def test_training_does_not_wait_for_the_device(name):
    training = epochs(name, GPU, torch.bfloat16)
    next(training)  # the first epoch sets up the libraries
    torch.cuda.set_sync_debug_mode("error")
    try:
        *_, last = training
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert last.loss.isfinite()


def test_a_study_with_every_method(workdir):
    fits = run({**study(methods=METHODS), "device": "cuda"}, "fig3")
    assert set(fits["status"]) == {"ok"}
    assert set(fits["device"]) == {torch.cuda.get_device_name()}
