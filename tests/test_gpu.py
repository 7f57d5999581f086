import pytest
import torch

from builders import CPU, METHODS, image_set, noise, prepared, run, study
from headstart.data import batches
from headstart.study.recipe import Recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GPU = torch.device("cuda")


def epochs(name, device, precision):
    method = prepared(name, device=device, precision=precision)
    return method.fit(Recipe(epochs=3, batch_size=4), 0.01)[1]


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
