import copy

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.utils._python_dispatch import TorchDispatchMode

from builders import METHODS, PENALTIES, SHORT, image_set, network, noise, prepared, trained
from headstart.study.declarations import declaration
from headstart.study.recipe import Recipe
from headstart.training.loop import train
from headstart.training.optimisers import Adam


def are_equal(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


@pytest.mark.parametrize("name", PENALTIES)
def test_zero_strength_gives_exactly_nones_weights(name):
    plain = trained(prepared("none"), 0.0)
    method = prepared(name, backbone_share=1)
    off, on = (trained(method, alpha) for alpha in (0.0, declaration(name).alphas[-1]))
    assert are_equal(off.backbone, plain.backbone)
    assert are_equal(off.head, plain.head)
    assert not are_equal(on.backbone, plain.backbone)


def test_dropout_is_paired_between_methods():
    plain, other = (trained(prepared(name, "vgg16", 16), 0.0) for name in ("none", "features"))
    assert are_equal(plain, other)


@pytest.mark.parametrize("name", METHODS)
def test_the_source_stays_frozen(name):
    method = prepared(name)
    disentangler = copy.deepcopy(method.task.disentangler)
    student, source = trained(method, 0.1), method.task.source
    assert are_equal(source, network())  # the state dict has BatchNorm's statistics
    assert are_equal(method.task.disentangler, disentangler)
    assert not any(module.training for module in source.modules())
    assert all(parameter.grad is None for parameter in source.parameters())
    assert are_equal(student.backbone, source.backbone) == (name == "probe")


class Waits(TorchDispatchMode):
    """Notes the operations that, on a GPU, make the CPU wait for a result."""

    NAMES = (
        "_local_scalar_dense",
        "nonzero",
        "masked_select",
        "unique",
        "linalg_svd",
        "linalg_eig",
    )

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen += [name for name in self.NAMES if name in str(function)]
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", METHODS)
def test_training_never_reads_a_value_back(name):
    student, epochs = prepared(name).fit(SHORT, 0.1)
    with Waits() as waits:
        list(epochs)
        assert waits.seen == []
        student.head.bias[0].item()
    assert waits.seen == ["_local_scalar_dense"]


@pytest.mark.parametrize("name", METHODS)
def test_methods_train_in_bfloat16_with_float32_penalties(name):
    method = prepared(name, precision=torch.bfloat16)
    student = trained(method, 0.01)
    activations = student(next(method.task.images.centred()).images, method.layers)
    assert {t.dtype for t in (*activations[:3], *activations.layers)} == {torch.float32}
    assert activations.logits.isfinite().all()
    assert not are_equal(student, trained(prepared(name), 0.01))


@pytest.mark.parametrize("decay_head", [False, True])
def test_the_loop_equals_plain_pytorch(decay_head):
    recipe = Recipe(
        epochs=3, batch_size=4, nesterov=True, weight_decay=0.5, lr_drops=[1, 2], bn_momentum=0.9
    )
    images = image_set([noise(8, 9, seed) for seed in range(8)], 8)
    ours, plain = network().place(torch.device("cpu"), torch.float32), network()
    for _ in train(ours, images, recipe, seed=1, decay_head=decay_head):
        pass

    for module in plain.modules():
        module.momentum = 0.9
    groups = [
        {"params": [p], "weight_decay": 0.5 * (p.ndim == 4 or (decay_head and p.ndim == 2))}
        for p in plain.parameters()
    ]
    optimiser = torch.optim.SGD(groups, lr=0.01, momentum=0.9, nesterov=True)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [1, 2], 0.1)
    for epoch in (1, 2, 3):
        for batch in images.augmented(recipe, 1, epoch):
            optimiser.zero_grad()
            cross_entropy(plain(batch.images.contiguous()).logits, batch.labels).backward()
            optimiser.step()
        schedule.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), rtol=1e-3, atol=1e-4)


def test_adam_equals_pytorchs():
    ours, theirs = (torch.linspace(-1, 1, 5).requires_grad_() for _ in range(2))
    adam, reference = Adam([ours]), torch.optim.Adam([theirs], lr=0.1)
    for _ in range(5):
        reference.zero_grad()
        (ours.exp().sum() + theirs.exp().sum()).backward()
        adam.step(0.1)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_the_default_schedule_is_the_tred_papers():
    assert [0.01 * Recipe().rate_share(step, 2) for step in (0, 49, 50, 79)] == pytest.approx(
        [0.01, 0.01, 0.001, 0.001]
    )
