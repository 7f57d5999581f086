"""From an image as it was saved to upright RGB pixels with a given short side."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zlib import error as ZlibError

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile, get_sampling
from pillow_heif import register_heif_opener

from headstart.data.bands import (
    MOST_PIXELS,
    TIFF_STARTS,
    Bands,
    bands_of,
    deep_bands,
    tiff_bands,
)
from headstart.data.levels import in_8_bits
from headstart.data.remarks import FIRST_PAGE, FLATTENED, NOT_DEEP, STRETCHED_ALONE
from headstart.data.transparency import over, without_alpha
from headstart.study.preprocessing import Levels

Pixels = NDArray[np.uint8]
Origin = Path | zipfile.Path | np.ndarray  # a file, a member of a zip, or pixels
LONGEST_ASPECT = 50
THUMBNAIL = 16
FEWEST_LEVELS = 4

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MOST_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `_require_size` refuses these
UNREADABLE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    LookupError,
    ZlibError,
    zipfile.BadZipFile,
    Image.DecompressionBombError,
)


class Picture(NamedTuple):
    image: Image.Image  # upright, and in RGB
    remark: str = ""  # what the user should know of how it was read
    stored_size: tuple[int, int] = (0, 0)
    compression: dict[str, Any] | None = None  # of a lossy file: Pillow's settings to save it alike


def _require_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise Image.DecompressionBombError
    if max(width, height) > LONGEST_ASPECT * min(width, height):
        raise ValueError(f"one side is over {LONGEST_ASPECT} times the other")


@contextmanager
def opened(origin: Origin | Image.Image) -> Iterator[Image.Image | Bands]:
    """An ordinary image, of which only the header has been read, or else its bands."""
    if isinstance(origin, Image.Image) and getattr(origin, "tile", None):
        # Pillow has not read it yet, and would cut it short where its file is deep.
        origin = (
            Path(name)
            if (name := getattr(origin, "filename", "")) and not origin.tell()
            else origin
        )
    if isinstance(origin, Image.Image):
        image = ImageOps.exif_transpose(origin)
        yield bands_of(np.asarray(image)) if image.mode.startswith(("I", "F")) else image
    elif isinstance(origin, np.ndarray):
        is_ordinary = origin.dtype == np.uint8 and origin.shape[2:] in ((), (3,), (4,))
        yield Image.fromarray(origin) if is_ordinary else bands_of(origin)
    else:
        with origin.open("rb") as file:
            is_tiff = file.read(4) in TIFF_STARTS
            file.seek(0)
            if is_tiff and (bands := tiff_bands(file)):
                yield bands
                return
            with Image.open(file) as image:
                _require_size(*image.size)
                yield deep_bands(image, file) or image


def _from_bands(bands: Bands, levels: Levels) -> tuple[Image.Image, str]:
    values, remark = bands.values, bands.remark
    if bands.is_deep:
        values = in_8_bits(bands, levels)
        if bands.kind not in levels:
            remark = STRETCHED_ALONE
        elif np.ptp(values) < FEWEST_LEVELS and not (bands.values == bands.values.flat[0]).all():
            remark = FLATTENED
    image = Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    if bands.alpha is not None:
        image.putalpha(Image.fromarray(bands.alpha))
    image.getexif()[ExifTags.Base.Orientation] = bands.orientation
    return image, remark


def _compression(image: Image.Image) -> dict[str, Any] | None:
    if isinstance(image, JpegImageFile):
        return {"format": "JPEG", "qtables": image.quantization, "subsampling": get_sampling(image)}
    return {"format": image.format} if image.format in ("WEBP", "HEIF", "AVIF", "GIF") else None


def _draft(image: Image.Image, short_side: int) -> None:
    """A large JPEG decodes faster at a fraction of its size; twice ours keeps the quality."""
    image.draft(None, (2 * max(short_side, 4 * THUMBNAIL),) * 2)


def read(origin: Origin | Image.Image, short_side: int, levels: Levels) -> Picture:
    """It may be smaller than the original, but has at least twice this short side."""
    with opened(origin) as content:
        if isinstance(content, Bands):
            image, remark = _from_bands(content, levels)
        else:
            # A phone's further images are previews and depth maps.
            has_pages = content.format not in ("MPO", "HEIF") and getattr(
                content, "is_animated", False
            )
            image, remark = content, FIRST_PAGE if has_pages else ""
        if levels and not (isinstance(content, Bands) and content.is_deep):
            remark = NOT_DEEP
        _require_size(*(size := image.size))
        compression = _compression(image)
        _draft(image, short_side)
        ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        image, on_alpha = without_alpha(image)
        remark = remark or on_alpha
    return Picture(
        image if image.mode == "RGB" else image.convert("RGB"), remark, size, compression
    )


def read_as_format_1(origin: Path | zipfile.Path | Image.Image, short_side: int) -> Picture:
    """As the models of format 1 saw their training images: each deep one stretched alone."""
    if not isinstance(origin, Image.Image):
        with origin.open("rb") as file, Image.open(file) as image:
            _require_size(*image.size)
            _draft(image, short_side)
            return read_as_format_1(image, short_side)
    upright = ImageOps.exif_transpose(origin)
    if upright.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.array(upright, dtype=np.float32), posinf=0, neginf=0)
        values -= values.min()
        upright = Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
    if upright.has_transparency_data:
        upright = over("white", upright.convert("RGBA"))
    return Picture(upright.convert("RGB"))


def resized(image: Image.Image, short_side: int, interpolation: str = "bilinear") -> Pixels:
    width, height = (round(side * short_side / min(image.size)) for side in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling[interpolation.upper()]))


def squeezed(pixels: Pixels, size: int) -> Pixels:
    """The whole picture, as a square."""
    return np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BILINEAR))


def decode(origin: Origin | Image.Image, short_side: int) -> Pixels:
    return resized(read(origin, short_side, {}).image, short_side)


def cause_of(error: Exception) -> str:
    """Why an image could not be read, without its path."""
    if isinstance(error, UnidentifiedImageError):
        return "not an image, or of an unknown kind"
    if isinstance(error, Image.DecompressionBombError):
        return f"over {MOST_PIXELS // 10**6} megapixels, which is the limit"
    return getattr(error, "strerror", None) or str(error).strip()
