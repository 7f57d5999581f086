"""The marks in a table of accuracies, and the sentences of its caption that explain them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from headstart.analysis import standings
from headstart.analysis.tasks import TASK
from headstart.analysis.verdicts import ALL_TASKS, BETTER, SAME, WORSE, points
from headstart.jobs.results import DrawTable
from headstart.report.sheet import AVERAGE, Bold, Underlined

BOLD, UNDERLINED = "Bold", "Underlined"
Place = tuple[str, str]  # a row's name, and a method


class Mark(NamedTuple):
    sign: str
    meaning: str


Marks = dict[Place, list[Mark]]


def marked(text: str, marks: list[Mark]) -> str:
    signs = [mark.sign for mark in marks]
    text = " ".join([text, *(sign for sign in signs if sign not in (BOLD, UNDERLINED))])
    return Bold(text) if BOLD in signs else Underlined(text) if UNDERLINED in signs else text


def explained(marks: Marks) -> list[str]:
    found = {mark for of_cell in marks.values() for mark in of_cell}
    return [f"{sign}: {meaning.removesuffix('.')}." for sign, meaning in sorted(found)]


def _by_row(rows: pd.DataFrame, summary: pd.DataFrame) -> list[dict[Any, Any]]:
    """Returns the verdicts with `task` as the table names its rows."""
    is_overall, names = rows["task"] == ALL_TASKS, summary[["task", *TASK]].drop_duplicates()
    within = rows[~is_overall].drop(columns="task").merge(names)
    return pd.concat([within, rows[is_overall].assign(task=AVERAGE)]).to_dict("records")


def _same(job: DrawTable, row: dict[str, Any], other: str) -> Mark:
    margin = job.margins.get(row["experiment"]) or min(job.margins.values())
    return Mark("≈", f"the same as {other}, within {points(margin)}")


def _against_baseline(
    job: DrawTable, rows: pd.DataFrame, summary: pd.DataFrame
) -> Iterator[tuple[Place, Mark]]:
    against = " or ".join(rows["against"].unique())
    for row in _by_row(rows, summary):
        marks = {
            BETTER: Mark(BOLD, f"distinguishably better than {against}"),
            WORSE: Mark("↓", f"distinguishably worse than {against}"),
            SAME: _same(job, row, against),
        }
        if row["verdict"] in marks:
            yield (row["task"], row["method"]), marks[row["verdict"]]


def _versus(
    job: DrawTable, rows: pd.DataFrame, summary: pd.DataFrame
) -> Iterator[tuple[Place, Mark]]:
    for row in _by_row(rows, summary):
        marks = {
            BETTER: Mark("•", f"{row['compared']} is distinguishably better"),
            WORSE: Mark("◦", f"{row['compared']} is distinguishably worse"),
            SAME: _same(job, row, row["compared"]),
        }
        if row["verdict"] in marks:
            yield (row["task"], row["method"]), marks[row["verdict"]]


def _among_best(
    job: DrawTable, fits: pd.DataFrame, summary: pd.DataFrame
) -> Iterator[tuple[Place, Mark]]:
    means = summary.pivot(index="task", columns="method", values="mean").round(9)
    if len(means) > 1:
        means.loc[AVERAGE] = means.mean(skipna=False).round(9)
    rows_at, methods_at = means.eq(means.max(axis=1), axis=0).to_numpy().nonzero()
    leaders = {*zip(means.index[rows_at], means.columns[methods_at], strict=True)}
    for place in leaders:
        yield place, Mark(BOLD, "the highest mean in its row")
    rows = standings.each_as_baseline(fits, [*means.columns], job.margins)
    told = dict[Place, bool]()
    for row in _by_row(rows, summary):
        if (row["task"], row["method"]) in leaders:
            place = row["task"], row["baseline"]
            told[place] = told.get(place, False) or row["verdict"] == BETTER
    for place in {place for place, is_told in told.items() if not is_told} - leaders:
        yield place, Mark(UNDERLINED, "not distinguishably worse than the highest")


def marks_of(
    job: DrawTable, fits: pd.DataFrame, summary: pd.DataFrame
) -> tuple[Marks, pd.DataFrame]:
    """Also returns the summary with the differences that the marks rest on."""
    baselines, found = job.baselines, list[tuple[Place, Mark]]()
    if job.versus:
        baselines = dict.fromkeys(baselines, job.versus)
    rows = standings.against_baselines(fits, baselines, job.margins)
    if job.versus:
        rows = standings.turned_round(rows)
        found += _versus(job, rows, summary)
    elif job.marks == "baseline":
        found += _against_baseline(job, rows, summary)
    if job.marks == "best" and baselines:
        found += _among_best(job, fits, summary)
    marks = Marks()
    for place, mark in found:
        marks.setdefault(place, []).append(mark)
    if len(rows):
        summary = summary.merge(
            rows[[*TASK, "method", "verdict", "difference", "low", "high"]], "left"
        )
    return marks, summary
