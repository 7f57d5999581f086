"""Images that Pillow would cut short: those with over 8 bits, further pages or further bands."""

import struct
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from headstart.data.remarks import AS_COLOURS, AVERAGED, FIRST_PAGE, FOURTH_BAND

MOST_PIXELS = 150_000_000
MOST_PAGES = 1000
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class Bands(NamedTuple):
    values: np.ndarray  # height × width × 1 or 3, in the file's own type
    alpha: np.ndarray | None = None  # uint8
    no_data: float | None = None
    orientation: int = 1  # as in EXIF
    remark: str = ""

    @property
    def is_deep(self) -> bool:
        return self.values.dtype != np.uint8

    @property
    def kind(self) -> str:
        """Whole numbers and floats are seldom on one scale, so each kind has its own range."""
        return "floats" if self.values.dtype.kind == "f" else "integers"


def bands_of(array: np.ndarray, *, may_have_alpha: bool = True) -> Bands:
    if array.dtype.kind not in "buif":
        raise ValueError(f"its pixels are of the type {array.dtype}")
    values = np.atleast_3d(array * np.uint8(255) if array.dtype == bool else array)
    count = values.shape[2]
    if count in (1, 3):
        return Bands(values)
    if may_have_alpha and count in (2, 4):
        last = values[..., -1]
        opaque = np.iinfo(last.dtype).max if last.dtype.kind == "u" else 1
        is_opacity = last.min() >= 0 and last.max() <= opaque
        if is_opacity:
            return Bands(values[..., :-1], (last * (255 / opaque)).round().astype(np.uint8))
        return Bands(values[..., :-1], remark=FOURTH_BAND)
    if count == 2:
        return Bands(values[..., [0, 1, 1]], remark=AS_COLOURS)
    thirds = [part.mean(2).astype(values.dtype) for part in np.array_split(values, 3, axis=2)]
    return Bands(np.dstack(thirds), remark=AVERAGED)


def _page(page: Any) -> np.ndarray:
    """Height × width × samples, however the file arranges them."""
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)


def _tiff_bands(file: IO[bytes]) -> Bands | None:
    import tifffile  # slow to import

    with tifffile.TiffFile(file) as tiff:
        first: Any = tiff.pages.first
        kind, samples = tifffile.PHOTOMETRIC(first.photometric).name, first.samplesperpixel
        has_alpha = any(first.extrasamples)
        if kind not in ("MINISBLACK", "MINISWHITE", "RGB") or first.bitspersample < 8:
            return None
        pages = [page for page in islice(tiff.pages, MOST_PAGES) if page.shape == first.shape]
        read = pages if samples == 1 else [first]
        is_ordinary = samples - has_alpha == (3 if kind == "RGB" else 1) and len(read) == 1
        if is_ordinary and first.dtype == np.uint8:
            return None
        if len(read) * first.size > 4 * MOST_PIXELS or first.size > samples * MOST_PIXELS:
            raise Image.DecompressionBombError
        values = np.dstack([_page(page) for page in read])
        if kind == "MINISWHITE":
            values = -values if values.dtype.kind == "f" else ~values
        bands = bands_of(values, may_have_alpha=len(read) == 1 and (has_alpha or samples == 4))
        remarks = FIRST_PAGE * (len(pages) > len(read)), bands.remark, AS_COLOURS * (len(read) > 1)
        return bands._replace(
            no_data=first.nodata if "GDAL_NODATA" in first.tags else None,
            orientation=int(first.tags.valueof("Orientation", 1)),
            remark=next(filter(None, remarks), ""),
        )


def tiff_bands(file: IO[bytes]) -> Bands | None:
    """None for an ordinary TIFF, which Pillow reads better: it knows palettes and CMYK."""
    try:
        return _tiff_bands(file)
    except (TypeError, ArithmeticError, struct.error):  # what tifffile makes of broken tags
        raise ValueError("a damaged TIFF file") from None


def deep_bands(opened: ImageFile, file: IO[bytes]) -> Bands | None:
    """None for an image of 8 bits. Of deep colour, Pillow would keep only the highest 8."""
    stored: Any = opened.tile[0].args if opened.tile else None
    if opened.mode.startswith(("I", "F")):
        values = np.asarray(opened)
    elif opened.format == "PPM" and isinstance(stored, tuple) and stored[-1] == 2**16 - 1:
        file.seek(opened.tile[0].offset)
        values = np.frombuffer(file.read(), ">u2", 3 * opened.width * opened.height)
        values = values.reshape(opened.height, opened.width, 3)
    elif opened.format == "JPEG2000" or (opened.format == "PNG" and ";16" in str(stored)):
        import imagecodecs  # slow to import

        file.seek(0)
        decode = imagecodecs.png_decode if opened.format == "PNG" else imagecodecs.jpeg2k_decode
        if (values := decode(file.read())).dtype == np.uint8:
            return None
    else:
        return None
    return bands_of(values)._replace(orientation=opened.getexif().get(ExifTags.Base.Orientation, 1))
