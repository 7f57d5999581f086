"""The rival methods against their formulas, and a user's own method."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

from builders import jobs_of, network, plan_of, prepared, run, study, trained
from headstart.errors import InputError
from headstart.methods.bituning import contrastive
from headstart.running import WORKFLOW
from headstart.study.load import load_study
from headstart.study.recipe import Recipe
from headstart.training.linear_probe import linear_probe
from headstart.training.loop import Step
from test_penalties import ALPHA, array, check, step_of


@pytest.mark.parametrize("width", [5, 90])
def test_the_probe_is_scikit_learns_logistic_regression(width):
    torch.manual_seed(0)
    labels = torch.arange(40) % 3
    features = 7 * (torch.randn(40, width) + torch.randn(3, width)[labels] + 2)
    centred = array(features - features.mean(0))
    scaled = centred / np.sqrt((centred**2).sum(1).mean())
    theirs = LogisticRegression(C=10, tol=1e-8).fit(scaled, labels).predict_proba(scaled)
    ours = linear_probe(features, labels, 3, 0.1)(features).softmax(1)
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


def test_the_probe_leaves_the_backbone_alone_and_lpft_starts_from_it():
    probe, lpft = prepared("probe"), prepared("lpft", probe_alpha=0.5)
    student = trained(probe, 0.5)
    torch.testing.assert_close(
        student.backbone.state_dict(), probe.task.source.backbone.state_dict()
    )
    torch.testing.assert_close(lpft.student(0).state_dict(), student.state_dict())
    assert lpft.recipe(Recipe(lr=0.5)).backbone_lr == 0.05
    assert lpft.recipe(Recipe(lr=0.5, backbone_lr=0.2)).backbone_lr == 0.2


def test_scratch_does_not_depend_on_the_sources_weights():
    first, second = prepared("scratch"), prepared("scratch")
    second.task.source.load_state_dict(network(seed=5).state_dict())
    spared = Recipe(epochs=1, frozen_stages=2, backbone_lr=1e-9)
    plain = trained(second, 0, Recipe(epochs=1))
    torch.testing.assert_close(trained(first, 0, spared).state_dict(), plain.state_dict())


def test_cotuning():
    step = step_of(method := prepared("cotuning"))
    outputs, labels = (
        softmax(array(method.task.source(step.batch.images).logits), 1),
        step.batch.labels,
    )
    wanted = np.array([outputs[labels == label].mean(0) for label in labels])
    own = log_softmax(array(step.student.source_head(step.activations.pooled)), 1)
    check(method, step, -ALPHA * (wanted * own).sum(1).mean())
    assert not torch.equal(trained(method, 1).source_head.weight, method.task.source.head.weight)


def test_lwf():
    step, source = step_of(method := prepared("lwf", temperature=0.1)), method.task.source
    wanted = softmax(array(source(step.batch.images).logits) / 0.1, 1)
    own = log_softmax(array(source.head(step.activations.pooled)) / 0.1, 1)
    check(method, step, ALPHA * (wanted * (np.log(wanted) - own)).sum(1).mean())


@pytest.mark.parametrize("model", ["wrn-10-1", "test_efficientnet"])
def test_stochnorm_takes_each_channel_from_one_of_the_two_statistics(model):
    method = prepared("stochnorm", model, 32)
    norm, plain = (n.batch_norms()[-1] for n in (method.student(0.3), method.student(0)))
    x = torch.randn(8, norm.num_features, 2, 2) + 3
    steady, usual, mixed = plain.eval()(x), plain.train()(x), norm.train()(x)
    is_steady, is_usual = (mixed.isclose(y).all((0, 2, 3)) for y in (steady, usual))
    assert (is_steady ^ is_usual).all()
    assert is_steady.float().mean() == pytest.approx(0.3, abs=0.15)
    torch.testing.assert_close(norm.eval()(x), plain.eval()(x))


def test_bitunings_contrast_counts_the_filled_keys_of_the_class():
    own, queued = torch.tensor([1.0]), torch.tensor([[[2.0, 9.0], [3.0, 4.0]]])
    filled = torch.tensor([[True, False], [True, True]])
    expected = -log_softmax([1, 2, 3, 4])[:2].mean()
    assert contrastive(own, queued, filled, torch.tensor([0])).item() == pytest.approx(expected)


def test_bitunings_queues_and_momentum_copy():
    method = prepared("bituning", keys=4, momentum=0.5)
    student = trained(method, 1, Recipe(epochs=1, batch_size=9))
    keys = student.added["queues"]
    assert keys.seen.tolist() == [3, 3, 3]
    torch.testing.assert_close(keys.pooled.norm(dim=2), torch.tensor([[1.0, 1, 1, 0]] * 3))
    before = keys.network.backbone.stem.weight.clone()
    batch = next(method.task.images.centred())
    method.penalty(step_of(method)._replace(student=student, batch=batch), 1)
    moved = keys.network.backbone.stem.weight
    torch.testing.assert_close(moved, (before + student.backbone.stem.weight) / 2)
    assert keys.pooled.norm(dim=2).min() > 0.99


def test_bitunings_contrast_trains_the_heads_weights_and_not_its_bias():
    method = prepared("bituning")
    student, batch = trained(method, 1), next(method.task.images.centred())
    method.penalty(Step(batch, student, student(batch.images)), 1).backward()
    assert student.head.weight.grad.any()
    assert student.head.bias.grad is None


def test_every_rival_on_birds_chooses_its_rate_from_the_same_ones():
    birds = load_study([WORKFLOW / "studies/rivals.yaml"], {}).experiments["birds"]
    rates = birds.tuned("none")["backbone_lr"]
    assert len(rates) > 2
    for method in set(birds.methods) - {"probe", "scratch"}:
        assert birds.tuned(method) == {"backbone_lr": rates}


@pytest.fixture
def example(workdir):
    [code] = re.findall(r"```python\n(.*?)```", (WORKFLOW / "docs/methods.md").read_text(), re.S)
    Path("my method.py").write_text(code)
    return code


def test_the_docs_method_runs_and_is_tracked_by_its_content(example):
    assert len(example.splitlines()) <= 30
    content = study(methods=["none", "my method.py"])
    fits = run(content, "report")
    assert fits["method"].tolist() == ["none", "my method.py"]
    assert fits["cv_accuracy"].notna().tolist() == [False, True]
    assert len({Path("results/mini", path).read_text() for path in fits["predictions"]}) == 2
    assert "Cosine" in Path("results/mini/tables/table2.md").read_text()

    Path("my method.py").write_bytes(b"\xef\xbb\xbf" + example.replace("\n", "\r\n").encode())
    assert all(map(plan_of(content).is_done, jobs_of(plan_of(content), "finetune")))
    Path("my method.py").write_text(example.replace("alpha *", "2 * alpha *"))
    plan = plan_of(content)
    assert [plan.is_done(job) for job in jobs_of(plan, "finetune")] == [True, False]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("alpha *", "alpah *", r"my method.py cannot be used .*: line \d+: NameError"),
        ("(Method):", "(Method)", r"my method.py, line \d+: expected ':'"),
        ("alphas = (", "alphas = tuple(", r"line \d+: write alphas out"),
        ("title =", "heading =", "one Method with a title, not 0"),
        ("(Method):", ":", "must be a subclass of Method"),
    ],
)
def test_a_slip_in_a_users_method_is_named_before_any_training(example, old, new, message):
    Path("my method.py").write_text(example.replace(old, new))
    with pytest.raises(ValueError, match=message) as error:
        run(study(methods="my method.py"))
    assert issubclass(error.type, InputError) or "validation error" in str(error.value)
    assert not list(Path("results").rglob("epoch-*"))
