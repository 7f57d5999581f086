"""Each penalty against a value worked out in numpy from its formula in docs/methods.md."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from torch.nn.functional import cross_entropy

from builders import prepared
from headstart.methods import delta
from headstart.methods.bss import weakest_directions
from headstart.methods.filter_importance import filter_importance, fit_probe
from headstart.training.loop import Step

ALPHA = 0.7


def step_of(method):
    """A step of a student that has moved away from the source."""
    student = method.student(ALPHA).eval()
    with torch.no_grad():
        for parameter in student.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    batch = next(method.task.images.centred())
    return Step(batch, student, student(batch.images, method.layers))


def array(tensor):
    return tensor.detach().double().numpy()


def flat(module):
    return np.concatenate([array(parameter).ravel() for parameter in module.parameters()])


def by_hand(network, images):
    """A WRN-10's stage outputs, each stage's last convolution, and its last map."""
    x = network.backbone.stem((images / 255 - 0.5) / 0.25)
    stages, convolutions = [], []
    for [block] in network.backbone.stages:
        convolutions.append(array(block.conv2(block.bn2(block.conv1(block.bn1(x).relu())).relu())))
        x = block(x)
        stages.append(array(x))
    return stages, convolutions, network.backbone.finish(x)


def check(method, step, expected):
    assert expected > 0
    assert method.penalty(step, ALPHA).item() == pytest.approx(expected, rel=1e-4)


def test_l2():
    step = step_of(method := prepared("l2"))
    check(method, step, ALPHA / 2 * np.sum(flat(step.student) ** 2))


def test_l2sp():
    step = step_of(method := prepared("l2sp", beta=5))
    drift = flat(step.student.backbone) - flat(method.task.source.backbone)
    check(method, step, ALPHA / 2 * drift @ drift + 5 / 2 * np.sum(flat(step.student.head) ** 2))


def test_l2sp_pulls_each_weight_towards_its_start():
    step = step_of(method := prepared("l2sp"))
    method.penalty(step, ALPHA).backward()
    starts = method.task.source.backbone.parameters()
    for weight, start in zip(step.student.backbone.parameters(), starts, strict=True):
        torch.testing.assert_close(weight.grad, ALPHA * (weight - start))


@pytest.mark.parametrize("k", [1, 3])
def test_bss(k):
    step = step_of(method := prepared("bss", k=k))
    values = np.linalg.svd(array(step.activations.pooled), compute_uv=False)
    check(method, step, ALPHA * np.sum(values[-k:] ** 2))


@given(st.integers(2, 64), st.integers(2, 100), st.integers(1, 2), st.integers(0, 99))
def test_bss_has_the_value_and_gradient_of_an_svd(images, width, k, seed):
    random = torch.Generator().manual_seed(seed)
    shape = sorted([images, width])
    features = (3 + torch.randn(shape, generator=random)).relu().requires_grad_()
    ours = (weakest_directions(features, k) @ features).square().sum()
    exact = torch.linalg.svdvals(features.double())[-k:].square().sum()
    assert ours.item() == pytest.approx(exact.item(), rel=1e-3, abs=1e-6)
    gradients = [torch.autograd.grad(value, features)[0] for value in (ours, exact)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


def test_bss_is_zero_on_dead_features():
    features = torch.zeros(4, 8)
    assert (weakest_directions(features, 2) @ features).square().sum() == 0


def test_at():
    step = step_of(method := prepared("at"))
    own, source = (by_hand(n, step.batch.images)[0] for n in (step.student, method.task.source))

    def attention(stage):
        energy = (stage**2).mean(1).reshape(len(stage), -1)
        return energy / np.linalg.norm(energy, axis=1, keepdims=True)

    pairs = zip(own, source, strict=True)
    check(method, step, ALPHA * sum(np.mean((attention(a) - attention(b)) ** 2) for a, b in pairs))


def test_delta():
    step = step_of(method := prepared("delta", beta=5))
    own, source = (by_hand(n, step.batch.images)[1] for n in (step.student, method.task.source))
    total = sum(
        len(weights)
        * weights[channel].item()
        * np.mean((a[image, channel] - b[image, channel]) ** 2)
        for a, b, weights in zip(own, source, method.attention, strict=True)
        for image in range(len(a))
        for channel in range(len(weights))
    )
    check(method, step, ALPHA / 2 * total + 5 / 2 * np.sum(flat(step.student.head) ** 2))


def test_delta_attention_is_a_softmax_of_standardised_rises():
    weights = np.exp(np.array([-1, 0, 1]) / 5)
    ours = delta.attention(torch.tensor([2.0, 4.0, 6.0]))
    np.testing.assert_allclose(ours, weights / weights.sum(), rtol=1e-6)


@pytest.mark.parametrize(("model", "size"), [("wrn-16-1", 8), ("test_resnet", 32)])
def test_filter_importance_equals_a_full_pass_with_the_filter_zeroed(model, size):
    task = prepared("none", model, size).task
    for module in task.source.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(module.weight)  # timm starts each block's last one at zero
    layers, probe = delta.DELTA.layers_of(task.source), fit_probe(task)
    [batch] = task.images.centred()

    def loss(network):
        return cross_entropy(probe(network(batch.images).pooled), batch.labels).item()

    assert loss(task.source) < 0.5 * np.log(3)
    for layer, importance in zip(
        layers, filter_importance(task, layers, 99, exact=True), strict=True
    ):
        assert importance.abs().max() > 1e-4
        for channel in (0, int(importance.argmax())):
            ablated = copy.deepcopy(task.source)
            ablated.backbone.get_submodule(layer).weight[channel] = 0
            rise = loss(ablated) - loss(task.source)
            assert importance[channel].item() == pytest.approx(rise, rel=1e-2, abs=2e-5)


def test_estimated_importance_ranks_filters_like_the_exact():
    task = prepared("none", "wrn-10-2", 16).task
    layers = delta.DELTA.layers_of(task.source)
    exact, estimated = (filter_importance(task, layers, 99, exact) for exact in (True, False))
    for first, second in zip(exact, estimated, strict=True):
        assert spearmanr(first, second).statistic > 0.8
        assert (first - second).norm() < 0.25 * first.norm()


@pytest.mark.parametrize("name", ["features", "tred", "tred-"])
def test_distance_to_the_reference_map(name):
    step = step_of(method := prepared(name))
    own, source = (by_hand(n, step.batch.images)[2] for n in (step.student, method.task.source))
    reference = source if name == "features" else method.task.disentangler(source)[0]
    distance = np.mean((array(own) - array(reference)) ** 2)
    check(method, step, ALPHA * distance / np.mean(array(source) ** 2))
