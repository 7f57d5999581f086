"""The collect step: one row for each final fit, from which every table and figure is drawn."""

from collections.abc import Iterable

import pandas as pd

from headstart.jobs.records import Fit
from headstart.jobs.specs import Cell, Collect, Context
from headstart.jobs.workspace import Workspace
from headstart.storage import write_text

COLUMNS = [
    *("experiment", "source", "source_net", "source_epoch", "target", "spc", "method", "alpha"),
    *("seed", "accuracy", "n_train", "n_test", "seconds", "status", "checkpoint", "source_best"),
    *("alpha_scale", "cv_accuracy", "scored_on", "device", "precision", "predictions"),
]


def read_fits(cells: Iterable[Cell], workspace: Workspace) -> pd.DataFrame:
    rows = []
    for cell in cells:
        fits = {path: Fit.read(path) for path in workspace.folder(cell.job).glob("fit-*.json")}
        for path in sorted(fits, key=lambda p: (fits[p].source_epoch or 0, fits[p].alpha_scale)):
            predictions = path.with_suffix(".csv").relative_to(workspace.results).as_posix()
            rows.append({**dict(cell), **dict(fits[path]), "predictions": predictions})
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.astype({"source_epoch": "Int64", "cv_accuracy": float})


def collect(job: Collect, context: Context) -> None:
    fits = read_fits(job.cells, context.workspace).round({"accuracy": 4, "cv_accuracy": 4})
    [path] = job.files(context.workspace)
    write_text(path, fits.to_csv(index=False, lineterminator="\n"))
