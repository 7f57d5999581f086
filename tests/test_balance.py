"""Unequal classes count equally: in training, in every choice, and in what leads the results."""

from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from builders import fits_of, image_set, run, study
from headstart.analysis.contrasts import difference
from headstart.analysis.intervals import interval
from headstart.data.batches import weights_of
from headstart.data.row_sets import encode_labels, encode_rows
from headstart.export.doubting import doubted
from headstart.export.scoring import accuracy_estimate, paired_gain
from headstart.search.heldout import Folds
from headstart.search.probes import Block, Joined, Screen
from headstart.study.recipe import Recipe
from headstart.training.evaluation import Evaluation
from headstart.training.linear_probe import linear_probe

SIZES = (100, 8, 8)


def clouds(sizes, seed, width=60, apart=2.2):
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    noise = torch.randn(len(labels), width, generator=torch.Generator().manual_seed(seed))
    return noise + apart * torch.eye(len(sizes), width)[labels], labels


def probed(sizes, seed, balance=True):
    """The class average on new images, and the training images that are doubted."""
    features, labels = clouds(sizes, seed)
    places = torch.arange(len(labels))
    folds = Folds(places, labels, places % 5, 5, 3, weights_of(labels, 3) if balance else None)
    source = SimpleNamespace(features=lambda _, places: features[places])
    joined = Joined([Block(source, "")], folds)
    weight, bias = joined.head((probe := joined.best(0)).fitting)
    held = Evaluation(probe.held_out.logits, probe.held_out.labels, folds.class_weights)
    new, answers = clouds((300,) * 3, 1000)
    return Evaluation(new @ weight.T + bias, answers).accuracy, len(doubted(held, range(1000)))


def test_more_images_of_one_class_make_the_probe_no_worse():
    equal, unequal, by_frequency = (
        np.mean([probed(sizes, seed, balance) for seed in range(6)], 0)
        for sizes, balance in (((8,) * 3, True), (SIZES, True), (SIZES, False))
    )
    assert unequal[0] >= equal[0] > by_frequency[0]
    assert unequal[1] < 1.5


def test_with_many_features_the_probe_leans_to_no_class():
    features, labels = clouds((90, 5), 0, 1500, 7)
    places = torch.arange(95)
    folds = Folds(places, labels, places % 5, 5, 2, weights_of(labels, 2))
    source = Mock(taps=["all"], features=lambda _, places: features[places])
    joined = Joined([Block(source, "all")], folds)
    weight, bias = joined.head((probe := joined.best(0)).fitting)
    new, _ = clouds((300, 300), 1, 1500, 7)
    assert (new @ weight.T + bias).argmax(1).float().mean() == pytest.approx(0.5, abs=0.07)
    screened = Screen([source], folds).score(joined.blocks, probe.strength)
    assert screened.cv_loss == pytest.approx(probe.held_out.cv_loss, rel=0.01)


def test_but_for_its_margins_the_weighted_probe_is_scikit_learns(monkeypatch):
    monkeypatch.setattr("headstart.data.batches.MARGIN", 0)
    features, labels = clouds(SIZES, 0, 5)
    ours = linear_probe(features, labels, 3, 0.1, weights_of(labels, 3))(features).softmax(1)
    scaled = (features - features.mean(0)) / features.var(0, correction=0).sum().sqrt()
    theirs = LogisticRegression(C=10, class_weight="balanced", tol=1e-8).fit(scaled, labels)
    assert ours.numpy() == pytest.approx(theirs.predict_proba(scaled), abs=0.01)


def test_more_images_of_one_class_make_a_studys_probe_no_worse():
    def accuracy(sizes, seed):
        (features, labels), (new, answers) = clouds(sizes, seed), clouds((300,) * 3, 1000)
        probe = linear_probe(features, labels, 3, 0.01, weights_of(labels, 3))
        return Evaluation(probe(new), answers).accuracy

    assert np.mean([accuracy(SIZES, seed) - accuracy((8,) * 3, seed) for seed in range(6)]) > 0


def test_an_epoch_shows_the_classes_equally_and_every_image_gets_its_turn():
    images = image_set([np.full((2, 2, 3), number, np.uint8) for number in range(26)], 2)
    images.table[:, 3] = torch.tensor([0] * 20 + [1] * 4 + [2] * 2)
    images, recipe, shown = images.balanced(3), Recipe(batch_size=6), set()
    for epoch in range(1, 6):
        batches = list(images.augmented(recipe, 0, epoch))
        assert len(batches) == images.batches_in_epoch(recipe) == 2
        assert torch.cat([batch.labels for batch in batches]).bincount().tolist() == [4, 4, 4]
        shown |= {int(image.max()) for batch in batches for image in batch.images}
    assert shown == set(range(26))


def test_the_intervals_of_the_class_average_cover_it():
    random, labels = np.random.default_rng(0), clouds((200, 12, 12), 0)[1]
    units = np.arange(len(labels))

    def drawn(chances):
        wrong = torch.from_numpy(random.random(len(labels)) > np.array(chances)[labels])
        return Evaluation(torch.eye(3)[(labels + wrong) % 3], labels, weights_of(labels, 3))

    results = [drawn([0.95, 0.6, 0.7]) for _ in range(200)]
    estimates = [accuracy_estimate(result, units) for result in results]
    gains = [paired_gain(result, drawn([0.95, 0.4, 0.6]), units) for result in results]
    assert estimates[0].value == pytest.approx(results[0].balanced_accuracy)
    for found, truth in ((estimates, 75), (gains, 10)):
        assert 0.92 < np.mean([each.low <= truth <= each.high for each in found]) < 1


def test_a_rare_classs_images_weigh_more_in_a_verdicts_interval():
    def half_width(classes):
        fits = fits_of(*({"seed": s, "accuracy": a} for a in (99.5, 99) for s in range(5)))
        fits = fits.assign(classes=classes, weight=0.2, scored=encode_rows(range(1000), 1000))
        return interval(difference(fits[:5], fits[5:])).half_width

    assert half_width(encode_labels([0] * 990 + [1] * 10)) > 20 * half_width("")


def unequal_study(digits, balance=True):
    keep = {part: digits[f"y_{part}"] == 5 for part in ("train", "test")}
    for part, count in (("train", 3), ("test", 2)):
        for label in (6, 7):
            keep[part][np.flatnonzero(digits[f"y_{part}"] == label)[:count]] = True
    np.savez("unequal.npz", **{name: array[keep[name[2:]]] for name, array in digits.items()})
    content = study(spc="all", methods=["none", "probe"], seeds=2) | {"export": True}
    content["datasets"]["high"] = {"path": "unequal.npz"}
    main = content["experiments"]["main"]
    main["recipe"] = main["recipe"] | {"balance": balance}
    return content


def test_a_study_leads_with_the_class_average(workdir, digits):
    fits = run(unequal_study(digits), "table2", "model")
    for fit in fits.itertuples():
        rows = pd.read_csv(Path("results/mini", fit.predictions))
        expected = balanced_accuracy_score(rows["label"], rows["predicted"])
        assert fit.balanced_accuracy == pytest.approx(100 * expected, abs=1e-3)
        top_1 = (rows["label"] == rows["predicted"]).mean()
        assert fit.accuracy == pytest.approx(100 * top_1, abs=1e-3)
    means = fits.groupby("method")["balanced_accuracy"].mean()
    table = pd.read_csv("results/mini/tables/table2.csv", index_col="method")
    assert table["mean"].to_dict() == pytest.approx(means.to_dict(), abs=1e-3)
    assert "the accuracy is averaged by class" in Path("results/mini/tables/table2.md").read_text()
    assert "to expect, averaged by class" in Path("results/mini/summary.txt").read_text()


def test_by_their_frequencies_rare_classes_are_lost_and_are_named(workdir, digits):
    balanced = run(unequal_study(digits))["balanced_accuracy"][:2].mean()
    content = unequal_study(digits, balance=False)
    content["experiments"]["main"]["methods"] = ["none"]
    fits = run(content, "table2", "verdicts", "model")
    assert balanced > fits["balanced_accuracy"].mean() + 10
    assert (
        f"({fits['balanced_accuracy'].mean():.2f})"
        in Path("results/mini/tables/table2.md").read_text()
    )
    assert "never found '6', '7'" in Path("results/mini/tables/verdicts.md").read_text()
    assert (
        "Never found among the test images: '6', '7'"
        in Path("results/mini/summary.txt").read_text()
    )
