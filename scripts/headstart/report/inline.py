"""Pictures as text, so that the report is one file."""

import io
from base64 import b64encode

from matplotlib.figure import Figure

SCREEN_DPI = 160


def picture(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def drawn(figure: Figure | None) -> str | None:
    if figure is None:
        return None
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=SCREEN_DPI)
    return picture(buffer.getvalue())
