"""Which files are segmentation masks. A name alone never tells: face masks are a class."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from headstart.data.decoding import UNREADABLE
from headstart.data.layouts.trees import Files, Folder
from headstart.study.naming import folder_and_stem, is_container, mentions_masks, paired_parts

SAMPLE = 5
SIDE = 64
FEW_SHADES = 6  # of 32, which cover nearly all of a mask
_WORD = "(masks?|seg|segmentation|gt|trimap)"
_HINT = re.compile("mask|seg|gt|label|anno|trimap")
_AFFIX = re.compile(rf"[-_. ]?{_WORD}([-_ ]?\d+)?$|^{_WORD}[-_. ]")


def _is_flat(files: Files, name: str) -> bool:
    """Whether an image is made of a few even areas, and black is one of them."""
    try:
        with Image.open(io.BytesIO(files.origin(name).read_bytes())) as image:
            small = image.resize((SIDE, SIDE), Image.Resampling.NEAREST).convert("F")
    except UNREADABLE:
        return False
    values = np.nan_to_num(np.asarray(small, float))
    shades = ((values - values.min()) * 31 / (np.ptp(values) or 1)).round().astype(int)
    shares = np.bincount(shades.ravel()) / shades.size
    return bool(np.sort(shares)[-FEW_SHADES:].sum() >= 0.9 and shares[0] >= 0.02)


def _look_like_masks(files: Files, suspects: Sequence[str], others: Sequence[str]) -> bool:
    def flat_share(names: Sequence[str]) -> float:
        sample = names[:: max(1, len(names) // SAMPLE)][:SAMPLE]
        return sum(_is_flat(files, name) for name in sample) / len(sample)

    return bool(suspects and others) and flat_share(suspects) > 0.5 > flat_share(others)


def _of_another_suffix(files: Files, stems: dict[str, str]) -> list[str]:
    """Such as 1.png beside 1.jpg."""
    counts = Counter(stems.values())
    twins = [name for name, stem in stems.items() if counts[stem] > 1]
    for suffix in sorted({name.rpartition(".")[2] for name in twins}):
        suspects = [name for name in twins if name.endswith(suffix)]
        if _look_like_masks(files, suspects, [n for n in twins if not n.endswith(suffix)]):
            return suspects
    return []


def _beside_images(files: Files, folder: Folder) -> list[str]:
    stems = {name: name[len(folder.path) :].rpartition(".")[0].lower() for name in folder.images}
    hinted = [name for name, stem in stems.items() if _HINT.search(stem)]
    if not hinted:
        return _of_another_suffix(files, stems)
    present = set(stems.values())
    originals = {name: _AFFIX.sub("", stems[name], count=1) for name in hinted}
    paired = [name for name, stem in originals.items() if stem != stems[name] and stem in present]
    if paired and "mask" not in folder.name.lower():
        return paired
    suspects = {name: None for name in hinted if mentions_masks(folder_and_stem(name)[1])}
    others = [name for name in stems if name not in suspects]
    return [*suspects] if _look_like_masks(files, [*suspects], others) else []


def masks_below(files: Files, folder: Folder) -> Iterator[str]:
    yield from _beside_images(files, folder)
    # In Intel's seg_train and seg_test, `seg` is only part of the splits' names.
    splits = paired_parts(folder.folders)
    suspects = {name for name in folder.folders if mentions_masks(name)}
    if splits.keys() <= suspects:
        suspects -= splits.keys()
    rest = [child for name, child in folder.folders.items() if name not in suspects]
    others = [*folder.images, *(n for child in rest for n in child.below())] if suspects else []
    containers = [child for child in rest if is_container(child.name)]
    for name, child in folder.folders.items():
        if name in suspects and (
            any(child.folders.keys() <= images.folders.keys() for images in containers)
            or _look_like_masks(files, [*child.below()], others)
        ):
            yield from child.below()
        else:
            yield from masks_below(files, child)
