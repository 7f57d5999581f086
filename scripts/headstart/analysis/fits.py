"""The collect step: one row for each final fit, from which every table and figure is drawn."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from headstart.analysis.tasks import TASK
from headstart.jobs.job import Cell, Context
from headstart.jobs.records import SOURCE_TASK_FILE, FitRecord, SourceTaskScores
from headstart.jobs.results import Collect
from headstart.jobs.store import unfinished
from headstart.jobs.workspace import Workspace
from headstart.storage import spreadsheet_text, write_text
from headstart.study.experiment import PICKED
from headstart.study.outputs import PROBED
from headstart.transfer.crossvalidation import merit

COLUMNS = [
    *("experiment", "source", "source_net", "source_epoch", "target", "spc", "method", "alpha"),
    *("seed", "accuracy", "n_train", "n_test", "seconds", "status", "checkpoint", "source_best"),
    *("variant", "tuned", "alpha_scale", "at_edge", "cv_accuracy", "picked", "balanced_accuracy"),
    *("peak_test_accuracy", "scored_on", "device", "precision", "predictions"),
]
_FOR_ANALYSIS = [
    *("picks", "cv_loss", "scored", "right", "units", "unequal", "losses", "accuracies"),
    *("versions", "classes", "never_found", "seen_by_source", "only_if_picked"),
]
_SCORES = [name for name in (*COLUMNS, "cv_loss") if name.endswith(("accuracy", "loss"))]


def _picked(fits: pd.DataFrame) -> pd.Series:
    """Marks, of each subset's methods, the one that did best in cross-validation."""
    rivals = fits[fits["picks"].astype(bool)]
    ranked = sorted(rivals.itertuples(), key=merit, reverse=True)  # type: ignore[arg-type]
    best = rivals.loc[[row.Index for row in ranked]].drop_duplicates([*TASK, "source_net", "seed"])
    return pd.Series(fits.index.isin(best.index), fits.index)


def read_fits(cells: Iterable[Cell], workspace: Workspace) -> pd.DataFrame:
    """`accuracy` is what tables and verdicts go by: with `by_class`, the class average."""
    rows = []
    for cell in cells:
        folder = workspace.folder(cell.job)
        folder = folder if folder.exists() else unfinished(folder)  # for `partial`
        fits = {path: FitRecord.read(path) for path in folder.glob("fit-*.json")}
        within = folder.relative_to(workspace.results).as_posix()
        for path in sorted(fits, key=lambda p: (fits[p].source_epoch or 0, fits[p].alpha_scale, p)):
            peak = max(fits[path].accuracies, default=None)
            more = {"predictions": f"{within}/{path.stem}.csv", "peak_test_accuracy": peak}
            rows.append({**vars(cell), **vars(fits[path]), **fits[path].names, **more})
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *_FOR_ANALYSIS])
    frame = frame.astype({"source_epoch": "Int64", **dict.fromkeys(_SCORES, float)})
    by_class = frame["classes"] != ""
    leading = frame["balanced_accuracy"].where(by_class, frame["accuracy"])
    frame = frame.assign(
        picked=_picked(frame), by_class=by_class, top_1=frame["accuracy"], accuracy=leading
    )
    # A method that is not shown appears only as the pick, where it is that.
    is_hidden = frame["only_if_picked"].astype(bool)
    picks = frame[is_hidden & frame["picked"]].assign(method=PICKED, picked=False)
    return pd.concat([frame[~is_hidden], picks]) if is_hidden.any() else frame


def write_fits(path: Path, fits: pd.DataFrame) -> None:
    shown = fits.assign(accuracy=fits["top_1"]).round(dict.fromkeys(_SCORES, 4))[COLUMNS]
    for column in ("method", "variant", "tuned"):  # which may start with a user's path
        shown[column] = shown[column].map(spreadsheet_text)
    write_text(path, shown.to_csv(index=False, lineterminator="\n"))


def collect(job: Collect, context: Context) -> None:
    write_fits(job.files(context.workspace)[0], read_fits(job.cells, context.workspace))


def read_probes(
    probes: dict[str, list[Cell]], fits: pd.DataFrame, workspace: Workspace
) -> pd.DataFrame:
    """Returns scores on the source's task, as rows like those of the fits that they belong to."""
    rows = []
    for method, cells in probes.items():
        for cell in cells:
            scores = SourceTaskScores.read(workspace.folder(cell.job) / SOURCE_TASK_FILE)
            rows.append({**dict(cell), "method": f"{method} source", "accuracy": scores.positive})
            if method == "tred":
                rows.append({**dict(cell), "method": PROBED[-1], "accuracy": scores.untouched})
    checkpoints = fits[["experiment", "source", "checkpoint"]].drop_duplicates()
    return (
        pd.DataFrame(rows)
        .merge(checkpoints)
        .assign(alpha_scale=1, source_best=False, status="ok", picked=False)
    )
