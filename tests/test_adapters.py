"""Low-rank adapters, and the augmentation that a recipe can ask for."""

import numpy as np
import pytest
import torch

from builders import CPU, image_set, network, noise, prepared, run, study, trained
from headstart.errors import JobsFailed
from headstart.models.adapters import attach_adapters, backbone_weights, merge_adapters
from headstart.study.recipe import Recipe
from headstart.training.loop import train
from headstart.training.snapshot import Snapshot

ADAPTED = Recipe(epochs=2, batch_size=4, optimizer="adamw", adapter_rank=2, colour=0.2)


def moved(student, source):
    after = student.backbone.state_dict()
    changes = {name: after[name] - old for name, old in source.backbone.state_dict().items()}
    return {name: change for name, change in changes.items() if change.any()}


@pytest.mark.parametrize("model", ["test_vit", "test_convnext", "convnext_atto"])
def test_merging_leaves_a_plain_network_that_computes_the_same(model):
    source = network(model, 32).frozen()
    student, images = source.with_new_head(3, 0), torch.randint(256, (2, 3, 32, 32))
    attach_adapters(student, 2, 0)
    assert torch.equal(student(images).pooled, source(images).pooled)
    for adapter in student.added["adapters"]:
        adapter.up.data.normal_(0, 100)
    adapted, weights = student(images).pooled, backbone_weights(student)
    assert not torch.allclose(adapted, source(images).pooled, atol=1e-4)
    merge_adapters(student)
    torch.testing.assert_close(student(images).pooled, adapted, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close([*student.backbone.parameters()], weights)
    assert [*map(type, student.modules())] == [*map(type, source.modules())]


def test_only_the_linear_layers_that_are_not_frozen_change_and_by_the_rank():
    method = prepared("none", "test_vit", 32)
    student = trained(method, 0, ADAPTED.changed({"frozen_stages": 3}))
    changes = moved(student, method.task.source)
    layers = ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")
    assert set(changes) == {f"blocks.5.{layer}.weight" for layer in layers}
    assert {int(torch.linalg.matrix_rank(c, rtol=1e-3)) for c in changes.values()} == {2}


@pytest.mark.parametrize("name", ["l2sp", "features", "tred"])
def test_a_regularizer_acts_on_an_adapter(name):
    method = prepared(name, "test_vit", 32)
    if name == "l2sp":
        method.task.options["beta"] = 0
    free, held = (moved(trained(method, alpha, ADAPTED), method.task.source) for alpha in (0, 1e3))
    assert all(not torch.allclose(free[layer], held[layer], atol=1e-4) for layer in free)


def test_an_adapter_resumes_exactly(tmp_path):
    source, images = network("test_vit", 32), image_set([noise(32, 32, n) for n in range(9)], 32)
    whole, killed, resumed = (source.with_new_head(3, 0) for _ in range(3))
    list(train(whole, images, ADAPTED, 0))
    next(train(killed, images, ADAPTED, 0, snapshot=Snapshot(tmp_path / "saved")))
    snapshot = Snapshot(tmp_path / "saved")
    assert snapshot.steps_done == 1
    list(train(resumed, images, ADAPTED, 0, snapshot=snapshot))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_network_without_linear_layers_is_refused_before_training(workdir):
    content = study()
    content["experiments"]["main"]["recipe"] = {"image_size": 8, "adapter_rank": 4}
    with pytest.raises(JobsFailed, match="adapter_rank needs a transformer or a ConvNeXt"):
        run(content)


def views(picture, **settings):
    recipe = Recipe(batch_size=200, flip=False, shift=0, **settings)
    [batch] = image_set([picture] * 200, len(picture), device=CPU).augmented(recipe, 0, 1)
    return batch.images.permute(0, 2, 3, 1).numpy()


def test_turns_are_exact_quarter_turns():
    picture = noise(8, 8)
    found = {view.tobytes() for view in views(picture, turns=True)}
    assert found == {np.rot90(picture, quarters).tobytes() for quarters in range(4)}


def test_scaled_crops_lie_within_the_picture_and_cover_the_share():
    ramp = np.arange(256, dtype=np.uint8)
    crops = views(np.stack(np.broadcast_arrays(ramp, ramp[:, None], ramp), 2), crop_scale=0.5)
    width, height = (np.ptp(crops[..., band], axis=(1, 2)) / 255 for band in (0, 1))
    assert 0.48 < (width * height).min() < 0.53
    assert (width * height).max() > 0.93
    assert 0.74 < (width / height).min() < 0.85


def test_colour_changes_brightness_by_up_to_its_share():
    levels = views(np.full((8, 8, 3), 100, np.uint8), colour=0.2)
    assert (levels.min(), levels.max()) == pytest.approx((80, 120), abs=1)
