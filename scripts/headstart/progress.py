"""Progress as whole lines, because several jobs share one terminal and each has a log."""

import io
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 15


class _Lines(io.StringIO):
    """Turns tqdm's redrawing of one line into a line for each update."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr)
        return len(text)


def progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterable[Item]:
    return tqdm(
        items,
        desc=what,
        total=total,
        bar_format="{desc} {n_fmt}/{total_fmt}, {elapsed} gone, {remaining} left",
        delay=SECONDS_BETWEEN_LINES,
        mininterval=SECONDS_BETWEEN_LINES,
        miniters=1,
        position=0,
        leave=False,
        file=_Lines(),
    )
