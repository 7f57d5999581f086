"""Whether two images that look alike agree in their fine detail too."""

import io

import numpy as np
from PIL import Image

from headstart.data.decoding import Picture

COMPARED_SIDE = 512
# Compression and resizing change a slightly blurred picture by up to so many levels, and by a share
# of the contrast around each pixel.
BLUR, LEVELS, EDGE_SHARE, AROUND = 1.5, 8.0, 0.3, 7
# Between a copy and the same copy made again: on average, and anywhere.
SAME_LEVELS, SAME_PIXEL_LEVELS = 0.1, 4
FILTERS = ("BICUBIC", "LANCZOS", "BILINEAR", "BOX", "NEAREST")


def greys(first: Image.Image, second: Image.Image) -> list[np.ndarray]:
    """Both at one size, which is the smaller one's."""
    size = np.minimum(first.size, second.size)
    width, height = np.ceil(size * min(1, COMPARED_SIDE / size.min())).astype(int).tolist()
    return [
        np.asarray(image.convert("L").resize((width, height), Image.Resampling.BICUBIC), np.float32)
        for image in (first, second)
    ]


def mismatch(first: np.ndarray, second: np.ndarray) -> float:
    """The worst difference, as a share of what compression and resizing could explain. An edge
    that only one picture has excuses nothing."""
    from scipy.ndimage import gaussian_filter, morphological_gradient  # slow to import

    both = gaussian_filter(np.stack([first, second]), (0, BLUR, BLUR))
    contrast = morphological_gradient(both, (1, AROUND, AROUND)).min(0)
    return float((np.abs(both[0] - both[1]) / (LEVELS + EDGE_SHARE * contrast)).max())


def is_made_from(copy: Picture, original: Picture) -> bool:
    """Whether resizing and saving `original` as `copy` was saved gives `copy` again. Two frames of
    a still scene differ only by their noise, and nothing less exact tells them from copies."""
    wanted, size = np.asarray(copy.image.convert("L"), np.int16), copy.image.size
    if size == original.image.size and not copy.compression:
        return copy.image.tobytes() == original.image.tobytes()
    for name in FILTERS[: 1 if size == original.image.size else None]:
        again = original.image.resize(size, Image.Resampling[name])
        if copy.compression and copy.compression["format"] in ("JPEG", "WEBP"):
            is_grey = len(copy.compression.get("qtables", ())) == 1
            again.convert("L" if is_grey else "RGB").save(file := io.BytesIO(), **copy.compression)
            again = Image.open(file)
        apart = np.abs(np.asarray(again.convert("L")) - wanted)
        if apart.mean() < SAME_LEVELS and apart.max() <= SAME_PIXEL_LEVELS:
            return True
    return False
