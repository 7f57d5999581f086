"""How a dataset's images become a network's input. A pack and an exported model both keep it."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from headstart.study.fields import Settings

# The values that become black and white: one pair, or a pair for each of three bands.
Ranges = list[tuple[float, float]]
Levels = dict[str, Ranges]  # for deep images of integers, and for those of floats


class Preprocessing(Settings):
    """The defaults are what format 1 did."""

    crop: bool = True  # or else the whole picture is squeezed into the square
    flip: bool = True  # whether training mirrors the images
    levels: Levels = Field(default={})
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"

    def levels_in_words(self) -> Iterator[str]:
        for kind, ranges in self.levels.items():
            spans = ", ".join(f"{low:g} to {high:g}" for low, high in ranges)
            by_band = ", band by band" * (len(ranges) > 1)
            yield f"In deep images of {kind}, black to white is {spans}{by_band}."
