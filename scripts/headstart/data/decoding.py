"""From an image as it was saved to upright RGB pixels with a given short side."""

import warnings
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

Pixels = NDArray[np.uint8]
Origin = Path | zipfile.Path | np.ndarray  # a file, a member of a zip, or pixels
Item = TypeVar("Item")
Made = TypeVar("Made")
MOST_PIXELS = 150_000_000
LONGEST_ASPECT = 50
THUMBNAIL = 16
DECODED_AHEAD = 64

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MOST_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `upright` refuses these
UNREADABLE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    Image.DecompressionBombError,
)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Converting would clip everything above 255 to white.
        values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
        values -= values.min()
        values *= 255 / (values.max() or 1)
        image = Image.fromarray(values.round(out=values).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def upright(origin: Path | Pixels | Image.Image, short_side: int) -> Image.Image:
    """In RGB. It may be smaller than the original, but has at least twice this short side."""
    image: Image.Image
    if isinstance(origin, Path):
        with Image.open(origin) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            # A large JPEG decodes faster at a fraction of its size; twice ours keeps the quality.
            opened.draft(None, (2 * max(short_side, 4 * THUMBNAIL),) * 2)
            ImageOps.exif_transpose(image := opened, in_place=True)
    else:
        image = (
            Image.fromarray(origin)
            if isinstance(origin, np.ndarray)
            else ImageOps.exif_transpose(origin)
        )
    if max(image.size) > LONGEST_ASPECT * min(image.size):
        raise ValueError(f"one side is over {LONGEST_ASPECT} times the other")
    return _as_rgb(image)


def resized(image: Image.Image, short_side: int) -> Pixels:
    width, height = (round(side * short_side / min(image.size)) for side in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


def thumbnail(image: Image.Image) -> Pixels:
    return np.asarray(
        image.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR, reducing_gap=4)
    )


def decode(origin: Path | Pixels | Image.Image, short_side: int) -> Pixels:
    return resized(upright(origin, short_side), short_side)


def cause_of(error: Exception) -> str:
    """Why an image could not be read, without its path."""
    if isinstance(error, UnidentifiedImageError):
        return "not an image, or of an unknown kind"
    if isinstance(error, Image.DecompressionBombError):
        return f"over {MOST_PIXELS // 10**6} megapixels, which is the limit"
    return getattr(error, "strerror", None) or str(error).strip()


def in_threads(work: Callable[[Item], Made], items: Iterable[Item], threads: int) -> Iterator[Made]:
    """In order, and only a little ahead of the reader, so that memory stays flat."""
    waiting = deque[Future[Made]]()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > DECODED_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
