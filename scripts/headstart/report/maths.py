"""A method's title is set as maths in figures if the method asks for that. No other text is."""

from collections.abc import Mapping

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from headstart.errors import InputError


def _with_maths(text: str, titles: Mapping[str, str]) -> str | None:
    """A title fills a line, or stands before its variant. Returns None if there is none."""
    lines = [
        line.partition(", ") if line not in titles else (line, "", "") for line in text.split("\n")
    ]
    if not any(first in titles for first, _, _ in lines):
        return None
    return "\n".join(
        titles.get(first, first.replace("$", r"\$")) + comma + rest.replace("$", r"\$")
        for first, comma, rest in lines
    )


def set_maths(figure: Figure, titles: Mapping[str, str]) -> None:
    """`titles` has the maths titles by their plain forms."""
    for plain, maths in titles.items():
        try:
            MathTextParser("path").parse(maths)
        except ValueError as error:
            cause = str(error).strip().splitlines()[-1]
            raise InputError(f"matplotlib cannot draw {plain}'s maths_title: {cause}") from None
    for axis in figure.findobj(Axis) if titles else []:  # which writes its labels anew when drawn
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if any(_with_maths(label, titles) for label in labels):
            shown = [_with_maths(label, titles) or label.replace("$", r"\$") for label in labels]
            axis.set_ticks(axis.get_ticklocs(), shown, parse_math=True)
    for text in figure.findobj(Text) if titles else []:
        if not text.get_parse_math() and (changed := _with_maths(text.get_text(), titles)):
            text.set(text=changed, parse_math=True)
