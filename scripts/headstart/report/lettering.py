"""Names that the figures' font cannot draw get another font, or else numbers and a key."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findSystemFonts, fontManager, get_font
from matplotlib.ft2font import FaceFlags
from matplotlib.text import Text


@cache
def _other_families() -> list[str]:
    """Sans-serif ones come first. Last Resort is left out, since its glyphs are the boxes."""
    listed = {entry.fname for entry in fontManager.ttflist}
    for path in sorted(set(findSystemFonts()) - listed):  # installed since matplotlib looked
        with suppress(OSError, RuntimeError):  # a damaged font, or one of bitmaps
            fontManager.addfont(path)
    # It would warn of each family that lacks the very weight that is asked for.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    names = [name for name in fontManager.get_font_names() if not re.search("Last ?Resort", name)]
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, name))


def _drawable(characters: set[str], font: FontProperties) -> set[str]:
    face = get_font(fontManager.findfont(font))
    if FaceFlags.COLOR in face.face_flags:  # which matplotlib may leave blank
        return set()
    return {character for character in characters if face.get_char_index(ord(character))}


def _lacking(text: Text) -> set[str]:
    if (words := text.get_text()).isascii() and words.replace("\n", "").isprintable():
        return set()
    characters = set(words) - {"\n"}
    return characters - _drawable(characters, text.get_fontproperties())


def _families_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """Gives few families that have these characters, and the characters that none has."""
    has = {name: _drawable(characters, FontProperties(family=[name])) for name in _other_families()}
    chosen, left = [], set(characters)
    while left & has[best := max(has, key=lambda name: len(left & has[name]))]:
        chosen.append(best)
        left -= has[best]
    return chosen, left


def _number_names(figure: Figure, texts: list[Text], characters: set[str]) -> list[str]:
    word = f"[^ \n,:]*[{re.escape(''.join(characters))}][^ \n,:]*"
    name, numbers = re.compile(f"{word}(?:[ \n]{word})*"), dict[str, str]()

    def number_of(found: re.Match[str]) -> str:
        return numbers.setdefault(found[0].replace("\n", " "), f"[{len(numbers) + 1}]")

    # An axis writes its labels anew whenever it is drawn.
    for axis in figure.findobj(Axis):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if any(map(name.search, labels)):
            axis.set_ticks(axis.get_ticklocs(), [name.sub(number_of, label) for label in labels])
    for text in texts:
        text.set_text(name.sub(number_of, text.get_text()))
    return [f"{number} {words}" for words, number in numbers.items()]


def make_legible(figure: Figure) -> list[str]:
    """Changes the figure, and returns the lines of its key, which is empty if it needs none."""
    for axes in figure.axes:  # whose ticks may have no text until they are asked for it
        axes.get_xticklabels()
        axes.get_yticklabels()
    texts = [text for text in figure.findobj(Text) if _lacking(text)]
    if not texts:
        return []
    families, left = _families_for(set().union(*map(_lacking, texts)))
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    return _number_names(figure, texts, left) if left else []


@contextmanager
def before_lettering() -> Iterator[None]:
    """Seaborn measures a heat map's labels as it makes them, before they have their font."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
