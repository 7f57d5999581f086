"""What becomes of a fourth band: transparency, or something else that is stored in its place."""

from typing import Any

from PIL import Image

from headstart.data.remarks import FOURTH_BAND

LEAST_OPAQUE = 0.25  # of what is visible, in a picture whose fourth band is transparency


def over(colour: str, image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")


def _is_flat(image: Image.Image) -> bool:
    extremes: Any = image.getextrema()
    return all(low == high for low, high in extremes)


def without_alpha(image: Image.Image) -> tuple[Image.Image, str]:
    """A fourth band is taken for transparency if it cuts something out, or is all the picture."""
    image = image.convert("RGBA")
    hidden, *faint, opaque = image.getchannel("A").histogram()
    cuts_out = opaque > LEAST_OPAQUE * (opaque + sum(faint))
    if not cuts_out and not _is_flat(colours := image.convert("RGB")):
        return colours, FOURTH_BAND
    shown = over("white", image)
    is_lost = _is_flat(shown) and max(hidden, *faint, opaque) < image.width * image.height
    return over("black", image) if is_lost else shown, ""
