"""These are the pages of the commands evaluate and suggest."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from headstart.data.decoding import read
from headstart.inference.predicting import Model
from headstart.report.rendering import rendered
from headstart.report.scores import PICTURE_SIDE, scores_section, small_picture
from headstart.report.style import use_print_style
from headstart.storage import printable, write_text

if TYPE_CHECKING:
    from headstart.inference.evaluating import Evaluated
    from headstart.inference.suggesting import Suggestion


def _pixels(origin: Any, model: Model) -> np.ndarray:
    return np.asarray(read(origin, PICTURE_SIDE, model.card.preprocessing.levels).image)


def write_evaluation(found: "Evaluated", model: Model, data: Path, page: Path) -> None:
    def shown(row: int) -> tuple[str, np.ndarray]:
        return found.entries[row].name, _pixels(found.entries[row].origin, model)

    use_print_style()
    text = rendered(
        "evaluation",
        name=f"{model.folder} on {data}",
        findings=found.findings,
        cautions=found.cautions,
        shown=scores_section(found.scores, shown),
    )
    write_text(page, printable(text))


def write_suggestions(
    suggestions: "list[Suggestion]", paths: list[str], model: Model, table: Path, page: Path
) -> None:
    shown = [
        {
            "source": small_picture(_pixels(each.image.origin, model)),
            "file": path,
            "guess": f"{each.guess} ({each.confidence:.0%})",
        }
        for each, path in zip(suggestions, paths, strict=True)
    ]
    content = {"table": table.name, "classes": model.classes, "shown": shown}
    write_text(page, printable(rendered("suggestions", name="Images to label", **content)))
