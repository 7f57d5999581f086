"""What a comparison puts into its model, what it learns from, and how it stops."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from torch.nn.functional import avg_pool2d, one_hot

import headstart
from builders import image_set, noise, run
from comparisons import accuracy_of, compare, outcome
from headstart.jobs.records import USABLE_FILE, Usable
from headstart.models.classifier import Classifier
from headstart.search import adapting, combining
from headstart.search.augmenting import harmless_changes
from headstart.search.frozen_sources import FrozenSource
from headstart.search.probes import _ridge_head
from headstart.search.screening import Screening
from headstart.search.self_training import Lessons, self_trained
from headstart.study.card import POOLED

RESULTS = Path("results/my photos")


def test_unfamiliar_images_get_two_trained_networks_and_a_study_of_them(photos, monkeypatch):
    monkeypatch.setattr(Screening, "favours_training", lambda _: True)
    compare()
    found, model = outcome(), headstart.load(RESULTS)
    assert found.winner.startswith("a low-rank adapter on test_vit.r160_in1k, joined with plain")
    assert accuracy_of(RESULTS, photos / "Test") == pytest.approx(found.accuracy.value)
    assert found.tested[0].parameters == Classifier.load(model.folder, model.card).size
    assert len(found.tested) == 3
    assert not (RESULTS / "first-model").exists()

    content = yaml.safe_load((RESULTS / "winner.yaml").read_text())
    assert content["experiments"]["adapter"]["recipe"]["adapter_rank"] == 8
    fits = run(content)
    assert sorted(fits["experiment"]) == ["adapter"] * 3 + ["plain"] * 3
    assert set(fits["status"]) == {"ok"}


def test_with_many_images_a_network_that_adds_nothing_is_dropped(photos, monkeypatch):
    monkeypatch.setattr(combining, "MANY_IMAGES", 60)
    monkeypatch.setattr(combining, "WORTHWHILE", 1e9)
    compare()
    assert len(headstart.load(RESULTS).card.members) == 1
    assert outcome().tried[-1].images == 6
    assert accuracy_of(RESULTS, photos / "Test") == pytest.approx(outcome().accuracy.value)


@pytest.mark.long
def test_the_limits_hold_for_the_whole_model(photos, monkeypatch):
    monkeypatch.setattr(FrozenSource, "milliseconds", 10)
    assert "needs 11.5 ms for an image" in compare("--max-ms", "5", fails=True)
    compare("--max-ms", "25")
    assert len(headstart.load(RESULTS).card.members) == 2
    compare("--max-parameters", "0.5")
    assert 0.3e6 < outcome().tested[0].parameters <= 0.5e6


@pytest.mark.parametrize("has_earlier", [False, True])
@pytest.mark.long
def test_ctrl_c_ends_with_the_first_model_and_keeps_an_earlier_one(
    photos, monkeypatch, has_earlier
):
    def interrupt(*_):
        assert len(headstart.load(RESULTS / "first-model").predict(photos / "Test")) == 60
        raise KeyboardInterrupt

    if has_earlier:
        compare("--spc", "3")
        earlier = (RESULTS / "model/model.safetensors").read_bytes()
    with monkeypatch.context() as patched:
        patched.setattr(adapting, "train", interrupt)
        *_, last = compare().splitlines()
    folder = RESULTS / ("first-model" if has_earlier else "model")
    assert last == f"Model: {folder}"
    assert accuracy_of(folder, photos / "Test") == pytest.approx(outcome().accuracy.value)
    assert "stopped early" in (RESULTS / "report.html").read_text()
    if has_earlier:
        assert (RESULTS / "model/model.safetensors").read_bytes() == earlier
    else:
        assert "adapter" in compare().rpartition("Winner")[2]


@pytest.mark.long
def test_test_images_and_their_copies_are_never_among_the_unlabelled(workdir, photos):
    def picture(seed):
        return Image.fromarray(noise(6, 6, seed)).resize((48, 48), Image.Resampling.BICUBIC)

    for number, path in enumerate(sorted(photos.glob("*/*/*"))):
        picture(number).save(path)
    tests, more = sorted(photos.glob("Test/*/*")), Path("more")
    more.mkdir()
    for number in range(9):
        picture(1000 + number).save(more / f"new{number}.png")
    shutil.copy(tests[0], more / "same.png")
    Image.open(tests[1]).save(more / "saved again.jpg", quality=90)
    Image.open(tests[2]).resize((96, 96)).save(more / "larger.png")
    Image.open(tests[3]).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(more / "mirrored.png")
    (more / "notes.txt").write_text("from the second visit")
    printed = compare("--unlabelled", "more")
    [path] = RESULTS.glob(f"work/unlabelled/*/{USABLE_FILE}")
    assert (len(Usable.read(path).rows), Usable.read(path).like_tests) == (9, 4)
    assert "The model learnt from 9 of them." in printed


def test_a_wrong_unlabelled_folder_is_refused_before_anything_is_written(photos):
    assert "absent does not exist" in compare("--unlabelled", "absent", fails=True)
    Path("empty").mkdir()
    assert "empty holds no images" in compare("--unlabelled", "empty", fails=True)
    shutil.copytree(photos / "Train/=three", photos / "more")
    assert "lies among the classes" in compare("--unlabelled", "my photos/more", fails=True)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("sizes", "least"),
    [((60, 60, 60, 0), 3), ((130, 40, 10, 0), -1), ((48, 48, 48, 36), 1)],
    ids=["equal", "unequal", "strays"],
)
def test_self_training_gains_and_is_not_misled_by_unequal_classes(sizes, least):
    def drawn(counts, centres):
        labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
        return (centres[labels] + torch.randn(len(labels), 50)) / 8, labels

    gains = []
    for seed in range(20):
        torch.manual_seed(seed)
        centres = 0.35 * torch.randn(4, 50)
        (known, labels), (tests, answers) = drawn((5,) * 3, centres), drawn((200,) * 3, centres)
        plain = Lessons(known, one_hot(labels).float(), torch.ones(15))
        heads = (
            _ridge_head(each, 0.3)
            for each in (plain, self_trained(plain, drawn(sizes, centres)[0], 0.3))
        )
        before, after = (((tests @ w + b).argmax(1) == answers).float().mean() for w, b in heads)
        gains.append(100 * float(after - before))
    assert np.mean(gains) > least


def striped(label, random):
    stripes = 100 + 60 * np.sin(np.arange(32) + 6 * random.random())
    return np.broadcast_to(stripes[:, None, None] if label else stripes[:, None], (32, 32, 3))


def coloured(label, random):
    return np.full((32, 32, 3), (160, 60, 60) if label else (60, 60, 160))


def lit(label, random):
    return np.full((32, 32, 3), 120 + 8 * label)


def marked(label, random):
    picture = np.full((32, 32, 3), 90)
    picture[:2] = 90 + 160 * label
    return picture


@pytest.mark.parametrize(
    ("draw", "change", "is_harmless"),
    [
        *((coloured, change, True) for change in ("turns", "colour", "crop_scale")),
        (striped, "turns", False),
        (lit, "colour", False),
        (marked, "crop_scale", False),
    ],
)
def test_only_changes_that_keep_the_label_are_used(draw, change, is_harmless):
    def features_of(images):
        edges = [images.float().diff(dim=side).abs().mean((2, 3)) for side in (2, 3)]
        return {POOLED: torch.cat([avg_pool2d(images.float(), 16).flatten(1), *edges], 1)}

    random = np.random.default_rng(0)
    drawn = (draw(n % 2, random) + random.normal(0, 4, (32, 32, 3)) for n in range(40))
    images = image_set([picture.clip(0, 255).astype(np.uint8) for picture in drawn], 32, 2)
    known = features_of(next(images.centred()).images)
    source = SimpleNamespace(features_of=features_of, features=lambda tap, rows: known[tap][rows])
    assert (change in harmless_changes(source, images)) == is_harmless
