"""From an image as it was saved to upright RGB pixels with a given short side."""

import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Pixels = NDArray[np.uint8]
MOST_PIXELS = 150_000_000
LONGEST_ASPECT = 50

Image.MAX_IMAGE_PIXELS = MOST_PIXELS
warnings.simplefilter("error", Image.DecompressionBombWarning)
UNREADABLE = (
    *(OSError, ValueError, SyntaxError),
    *(Image.DecompressionBombError, Image.DecompressionBombWarning),
)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Converting would clip everything above 255 to white.
        values = np.nan_to_num(np.asarray(image, dtype=np.float64), posinf=0, neginf=0)
        stretched = (values - values.min()) * 255 / (np.ptp(values) or 1)
        image = Image.fromarray(stretched.round().astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _resized(image: Image.Image, short_side: int) -> Pixels:
    if max(image.size) > LONGEST_ASPECT * min(image.size):
        raise ValueError(f"one side is over {LONGEST_ASPECT} times the other")
    width, height = (round(side * short_side / min(image.size)) for side in image.size)
    return np.asarray(_as_rgb(image).resize((width, height), Image.Resampling.BILINEAR))


def decode(origin: Path | Pixels, short_side: int) -> Pixels:
    if not isinstance(origin, Path):
        return _resized(Image.fromarray(origin), short_side)
    with Image.open(origin) as image:
        # A large JPEG decodes faster at a fraction of its size; twice ours keeps the quality.
        image.draft(None, (2 * short_side, 2 * short_side))
        return _resized(ImageOps.exif_transpose(image), short_side)
