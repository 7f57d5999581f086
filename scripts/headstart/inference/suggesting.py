"""The suggest command chooses the images that are most worth labelling next.

It clusters the images, each weighted by the model's doubt, and takes one from the middle of each
cluster (Prabhu et al., 2021). The most doubted alone would be much alike.
"""

import heapq
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image
from sklearn.cluster import KMeans

from headstart.errors import InputError
from headstart.inference.known import UNKNOWN, sketches_of
from headstart.inference.pictures import Named
from headstart.inference.predicting import Model
from headstart.progress import progress
from headstart.storage import spreadsheet_text, write_rows
from headstart.study.card import KNOWN_FILE
from headstart.study.headings import GUESS

MOST_CLUSTERED = 3000  # images, the most doubted, or else three for each that is asked for


class Suggestion(NamedTuple):
    doubt: float
    image: Named
    guess: str
    confidence: float
    features: np.ndarray


def doubts(probabilities: np.ndarray) -> np.ndarray:
    """They are 1 where the two likeliest classes tie."""
    second, first = np.sort(probabilities)[:, -2:].T
    return np.nan_to_num(1 - (first - second)).clip(1e-6)


def spread_out(features: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Returns so many rows, those that stand for the most doubt first."""
    clusters = KMeans(count, n_init=1, random_state=0).fit(features, sample_weight=weights)
    members, distances = clusters.labels_, clusters.transform(features)
    distances[members[:, None] != np.arange(count)] = np.inf
    totals = np.bincount(members, weights, count)
    return [int(distances[:, each].argmin()) for each in np.argsort(-totals) if totals[each]]


def _candidates(
    model: Model, images: Iterable[Named], unreadable: list[str]
) -> Iterator[Suggestion]:
    is_known, seen = model.known.finder() if model.known else None, set[int]()
    for passed in model.stream(progress(images, "looking: image"), unreadable):
        odds, familiarity = passed.probabilities, model.familiarity
        features = familiarity.scaled(passed.features) if familiarity else passed.features
        rows = is_known(sketches_of(passed.thumbnails)) if is_known else [UNKNOWN] * len(odds)
        for place, doubt in enumerate(doubts(odds)):
            picture = hash(passed.thumbnails[place].tobytes())
            if rows[place] == UNKNOWN and picture not in seen:
                seen.add(picture)
                guess = model.classes[odds[place].argmax()], odds[place].max()
                yield Suggestion(doubt, passed.images[place], *guess, features[place].copy())


def suggest(
    model: Model, images: Iterable[Named], count: int, unreadable: list[str]
) -> list[Suggestion]:
    """It passes over those that had labels when the model was made, and takes no image twice."""
    if model.known is None:
        print(f"{model.folder} has no {KNOWN_FILE}, so it may suggest images that it has learnt.")
    candidates = _candidates(model, images, unreadable)
    doubted = heapq.nlargest(max(MOST_CLUSTERED, 3 * count), candidates, lambda each: each.doubt)
    if not doubted:
        raise InputError("there is no readable image here that does not have a label already.")
    if len(doubted) <= count:
        return doubted
    features = np.nan_to_num(np.stack([each.features for each in doubted]), copy=False)
    return [
        doubted[row] for row in spread_out(features, np.array([d.doubt for d in doubted]), count)
    ]


def _as_file(image: Named, folder: Path, number: int) -> Path:
    """A table cannot point into a zip or an array, so such an image is saved beside it."""
    if isinstance(origin := image.origin, Path):
        return origin
    folder.mkdir(parents=True, exist_ok=True)
    if not isinstance(origin, np.ndarray):
        (path := folder / f"{number}{origin.suffix}").write_bytes(origin.read_bytes())
    elif origin.dtype == np.uint8 and origin.shape[2:] in ((), (3,), (4,)):
        Image.fromarray(origin).save(path := folder / f"{number}.png")
    else:
        colours = "rgb" if origin.shape[2:] == (3,) else "minisblack"
        path = folder / f"{number}.tif"
        tifffile.imwrite(path, origin, photometric=colours, planarconfig="contig")
    return path


def companions(table: Path) -> tuple[Path, Path]:
    """Returns a table's page, and the folder for the images that have no file of their own."""
    return table.with_suffix(".html"), table.with_name(f"{table.stem}-images")


def require_new(table: Path) -> None:
    if table.suffix.lower() != ".csv":
        raise InputError(f"--out must end in .csv, and is {table}.")
    for path in (path for path in (table, companions(table)[1]) if path.exists()):
        raise InputError(f"{path} is there already, and may hold labels. Name another with --out.")


def write_table(suggestions: list[Suggestion], table: Path) -> list[str]:
    """Returns the paths that it wrote, which start from the table's folder."""
    rows = []
    for number, each in enumerate(suggestions, 1):
        file = _as_file(each.image, companions(table)[1], number)
        path = os.path.relpath(file.parent.resolve() / file.name, table.parent.resolve())
        path = path if spreadsheet_text(path) == path else f"./{path}"
        rows.append({"path": path, "label": "", GUESS: spreadsheet_text(each.guess)})
    write_rows(table, rows)
    return [row["path"] for row in rows]
