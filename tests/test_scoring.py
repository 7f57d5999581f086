"""Confidences to require, two-class curves, suspects, familiarity and recognising images."""

import io

import numpy as np
import pytest
import torch
from PIL import Image

from builders import noise, pack_of
from headstart.data.lookalikes import thumbnail
from headstart.export.doubting import doubted
from headstart.export.scoring import requirement, scores_of
from headstart.inference.familiarity import familiarity_of
from headstart.inference.known import UNKNOWN, Known, sketches_of
from headstart.report.scores import two_class_curves
from headstart.training.evaluation import Evaluation


def calibrated(count, classes, seed, sharpness=4.0):
    random = torch.Generator().manual_seed(seed)
    logits = sharpness * torch.randn(count, classes, generator=random)
    return Evaluation(logits, logits.softmax(1).multinomial(1, generator=random)[:, 0])


def test_a_required_confidence_keeps_its_promise_on_new_images():
    new, kept = calibrated(200_000, 3, 99), []
    for seed in range(40):
        found = requirement(calibrated(1000, 3, seed), np.arange(1000), 95)
        taken = new.confidence >= found.confidence
        kept.append(new.right[taken].mean() >= 0.95)
        assert found.left == pytest.approx(100 * (~taken).double().mean(), abs=6)
    assert sum(kept) >= 38


def test_few_images_or_few_groups_cannot_say_and_a_weak_model_cannot_do():
    assert requirement(calibrated(100, 3, 0, 50), np.arange(100), 95).too_few
    assert requirement(calibrated(1000, 3, 0, 50), np.arange(1000) // 20, 95).too_few
    assert requirement(calibrated(1000, 3, 0, 50), np.arange(1000), 95).confidence == 0
    weak = requirement(calibrated(1000, 3, 0, 0.3), np.arange(1000), 95)
    assert (weak.confidence, weak.too_few) == (None, False)


def test_the_curves_are_of_the_rarer_class():
    logits = torch.tensor([[0.0, x] for x in (-2, 1, 0, 2, 3)])
    result = Evaluation(logits, torch.tensor([0, 0, 1, 1, 1]))
    figure = two_class_curves(scores_of(result, np.arange(5), range(5), ["ill", "well"], "test"))
    assert figure.get_suptitle() == "Finding ill"
    assert [axes.get_title()[-5:] for axes in figure.axes] == ["0.833", "0.833"]


def test_planted_labels_are_doubted_and_hard_images_are_not():
    assert len(doubted(calibrated(2000, 100, 0), range(2000))) < 40
    clean = calibrated(2000, 10, 0, 10)
    labels = clean.labels.clone()
    labels[:100] = (labels[:100] + 1) % 10
    suspects = doubted(Evaluation(clean.logits, labels), range(2000))
    assert sum(each.row < 100 for each in suspects) > 0.8 * max(100, len(suspects))
    strengths = [each.strength for each in suspects]
    assert strengths == sorted(strengths, reverse=True)


def test_groups_do_not_make_new_images_seem_unfamiliar():
    random = np.random.default_rng(0)

    def drawn(patients, each, classes=3):
        labels = np.arange(patients) % classes
        centres = 9 * np.eye(4, 200)[labels] + random.normal(size=(patients, 200))
        images = centres.repeat(each, 0) + 0.2 * random.normal(size=(patients * each, 200))
        return images, labels.repeat(each).tolist(), np.arange(patients).repeat(each).tolist()

    features, labels, units = drawn(90, 4)
    familiarity = familiarity_of([features], [True], labels, units)
    assert 0 < familiarity.flags(drawn(900, 1)[0]).mean() < 0.07
    assert familiarity.flags(drawn(400, 1, 4)[0][3::4]).mean() > 0.9


def test_a_copy_is_recognised_but_not_the_next_frame_of_a_fixed_camera():
    def sketched(images):
        return np.stack([thumbnail(image) for image in images])

    def frame(place):
        pixels = np.array(scenes[0])
        pixels[8 * (place // 8) :][:8, 8 * (place % 8) :][:, :8] = 255 * (place % 2)
        return Image.fromarray(pixels)

    scenes = [Image.fromarray(noise(5, 5, seed)).resize((64, 64)) for seed in range(30)]
    learnt = [*scenes[1:20], *map(frame, range(0, 64, 3))]
    pack = pack_of([np.asarray(image) for image in learnt])
    vars(pack)["thumbnails"] = sketched(learnt)
    rows_of = Known.of(pack, [], {}).finder()
    scenes[3].resize((50, 50)).save(saved := io.BytesIO(), "JPEG", quality=80)
    assert rows_of(sketches_of(sketched([Image.open(saved), frame(3)]))).tolist() == [2, 20]
    others = [*scenes[20:], *map(frame, range(1, 64, 3))]
    assert (rows_of(sketches_of(sketched(others))) == UNKNOWN).mean() > 0.9
