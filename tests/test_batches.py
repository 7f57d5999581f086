import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from builders import image_set, noise
from headstart.data import batches
from headstart.study.recipe import Recipe


def crops(images, recipe, epochs):
    for epoch in range(epochs):
        for batch in images.augmented(recipe, 0, epoch):
            yield from batch.images.permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize("shift", [0, 2])
@pytest.mark.parametrize("flip", [False, True])
def test_crops_are_all_the_windows_of_the_whole_picture(shift, flip):
    pictures = [noise(4, 9, 0), noise(7, 4, 1)]
    windows = set()
    for picture in pictures:
        padded = np.pad(picture, [(shift, shift), (shift, shift), (0, 0)], mode="edge")
        for top, left in np.ndindex(padded.shape[0] - 3, padded.shape[1] - 3):
            window = padded[top : top + 4, left : left + 4]
            windows |= {window.tobytes(), window[:, :: -1 if flip else 1].tobytes()}
    seen = crops(image_set(pictures * 100, 4), Recipe(shift=shift, flip=flip), epochs=15)
    assert {crop.tobytes() for crop in seen} == windows


def test_evaluation_takes_the_centre_in_channels_last():
    picture = noise(6, 10)
    [batch] = image_set([picture, picture], 4).centred()
    assert np.array_equal(batch.images[0].permute(1, 2, 0), picture[1:5, 3:7])
    assert batch.images.dtype == torch.uint8
    assert batch.images.is_contiguous(memory_format=torch.channels_last)


@given(st.integers(2, 40), st.integers(2, 16))
def test_an_epoch_has_each_image_once_and_no_tiny_batch(count, batch_size):
    images = image_set([np.full((2, 2, 3), i, np.uint8) for i in range(count)], 2, classes=count)
    recipe = Recipe(batch_size=batch_size)
    epoch = list(images.augmented(recipe, 0, 1))
    labels = torch.cat([batch.labels for batch in epoch])
    assert sorted(labels.tolist()) == list(range(count))
    assert torch.equal(torch.cat([batch.images[:, 0, 0, 0] for batch in epoch]).long(), labels)
    too_few = max(1, batch_size // 4)
    assert all(min(too_few, count - 1) < len(b.labels) <= batch_size + too_few for b in epoch)
    assert len(epoch) == images.batches_in_epoch(recipe)


def test_a_repeated_set_shows_each_image_that_often():
    images, recipe = image_set([noise(2, 2)] * 5, 2, classes=5), Recipe(batch_size=4, repeat=3)
    epoch = list(images.augmented(recipe, 0, 1))
    assert torch.cat([batch.labels for batch in epoch]).bincount().tolist() == [3] * 5
    assert len(epoch) == images.batches_in_epoch(recipe) == 4


def test_resident_and_streamed_images_give_the_same_batches(monkeypatch):
    pictures = [noise(8 + seed, 11, seed) for seed in range(7)]
    streamed = image_set(pictures, 8)
    monkeypatch.setattr(batches, "_fits_on", lambda *_: True)
    resident = image_set(pictures, 8)
    assert isinstance(resident.pixels, torch.Tensor)
    assert not isinstance(streamed.pixels, torch.Tensor)
    first, second = (list(crops(s[[6, 1, 3]], Recipe(), 3)) for s in (streamed, resident))
    assert np.array_equal(first, second)
