"""The table step: the papers' kinds of table, each as Markdown, CSV and LaTeX."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from headstart.analysis import summaries
from headstart.analysis.fits import read_fits, read_probes
from headstart.analysis.tasks import in_words
from headstart.jobs.job import Context
from headstart.jobs.results import DrawTable
from headstart.jobs.workspace import Workspace
from headstart.report import judgements
from headstart.report.formats import as_csv, as_latex, as_markdown
from headstart.report.marks import Mark, Place, explained, marked, marks_of
from headstart.report.sheet import ABSENT, AVERAGE, Sheet, cells_of
from headstart.storage import write_text
from headstart.study.declarations import declaration, maths_titles
from headstart.study.outputs import PROBED, STAGES, Published

RISKS = ("forgetting", "negative transfer")


def with_published(summary: pd.DataFrame, column: str, published: list[Published]) -> pd.DataFrame:
    values = pd.Series(float("nan"), index=summary.index)
    for row in published:
        if selects := row.selects:
            is_selected = (summary[list(selects)] == pd.Series(selects)).all(axis=1)
            values = values.fillna(summary[column].map(row.values).where(is_selected))
    return summary.assign(published=values)


def _beside(ours: str, published: float | None, decimals: int) -> str:
    is_absent = published is None or pd.isna(published)
    return ours if is_absent else f"{ours} [{published:.{decimals}f}]"


def _cell(row: pd.Series, decimals: int) -> str:
    text = f"{row['mean']:.{decimals}f}"
    if pd.notna(row["sd"]):
        text += f" ± {row['sd']:.{decimals}f}"
    if row["by_class"] or row["unequal"]:
        text += f" ({row['top_1' if row['by_class'] else 'balanced']:.{decimals}f})"
    return _beside(f"{text}{' †' if row['diverged'] else ''}", row["published"], decimals)


def _rows(texts: pd.DataFrame, by: list[str], column: str, columns: list[str]) -> list[list[str]]:
    """A row for each value of `by`, in the order in which they come."""
    rows = []
    for labels, row in texts.groupby(by, sort=False):
        cells = dict(zip(row[column], row["text"], strict=True))
        rows.append([*map(str, labels), *(cells.get(name, ABSENT) for name in columns)])
    return rows


def _mean_rows(summary: pd.DataFrame, columns: list[str], decimals: int) -> list[list[str]]:
    texts = summary.assign(text=summary.apply(partial(_cell, decimals=decimals), axis=1))
    return _rows(texts, ["task"], "method", columns)


def _subject(what: str, statistic: str, fits: pd.DataFrame, summary: pd.DataFrame) -> str:
    images = " or ".join(sorted(fits["scored_on"].replace("unused", "unused training").unique()))
    fewest, most = summary["fits"].min(), summary["fits"].max()
    count = str(most) if fewest == most else f"{fewest} to {most}"
    ending = ", from one fit." if most == 1 else f": {statistic} of {count} fits."
    return f"Top-1 accuracy (%) on the {images} images{what}{ending}"


def _notes(fits: pd.DataFrame, summary: pd.DataFrame, grid: list[list[str]]) -> Iterator[str]:
    if summary["diverged"].any():
        yield "† Includes a fit that diverged."
    if fits["by_class"].any():
        ending = ", with that over all images in parentheses." if "top_1" in summary else "."
        yield f"Where unequal classes count equally, the accuracy is averaged by class{ending}"
    if "unequal" in summary and (summary["unequal"] & ~summary["by_class"]).any():
        yield "Where unequal classes count by their size, their average is in parentheses."
    if seen := fits["seen_by_source"].max():
        yield f"Up to {seen:,} images are not counted, since a source was pretrained on them."
    if any("[" in cell for row in grid[1:] for cell in row[2 if "stage" in summary else 1 :]):
        yield "In brackets: the authors' number."


def accuracy_grid(
    summary: pd.DataFrame,
    published: list[Published],
    marks: Mapping[Place, list[Mark]],
    decimals: int = 2,
) -> list[list[str]]:
    methods = list(summary["method"].unique())
    rows = _mean_rows(summary, methods, decimals)
    if len(rows) > 1:
        # A method that lacks a task has no average, which could not be compared with the others.
        means = summary.pivot(index="task", columns="method", values="mean").mean(skipna=False)
        theirs = next((row.values for row in published if not row.selects), {})
        ours = {m: ABSENT if pd.isna(mean) else f"{mean:.{decimals}f}" for m, mean in means.items()}
        rows.append([AVERAGE, *(_beside(ours[m], theirs.get(m), decimals) for m in methods)])
    for row in rows:
        cells = zip(methods, row[1:], strict=True)
        row[1:] = [marked(text, marks.get((row[0], method), [])) for method, text in cells]
    return [["Task", *(in_words("method", method) for method in methods)], *rows]


def accuracy(job: DrawTable, workspace: Workspace) -> Sheet:
    fits = read_fits(job.cells, workspace)
    summary = with_published(summaries.accuracy_summary(fits), "method", job.published)
    marks, summary = marks_of(job, fits, summary)
    grid = accuracy_grid(summary, job.published, marks, job.decimals)
    subject = _subject(" at the last epoch", "mean ± standard deviation", fits, summary)
    return Sheet(grid, subject, summary, (*_notes(fits, summary, grid), *explained(marks)))


def ablation(job: DrawTable, workspace: Workspace) -> Sheet:
    fits = scores = summaries.at_preferred_checkpoint(read_fits(job.cells, workspace))
    titles, notes = {"tred": "Target: TRED", "tred-": "Target: TRED-"}, []
    if job.probed:
        scores = pd.concat([fits, read_probes(job.probes, fits, workspace)], ignore_index=True)
        titles |= zip(PROBED, ("Source: TRED", "Source: TRED-", "Source: untouched"), strict=True)
        notes.append(
            f"Source: a new linear classifier for {job.probed}, on the positive part or on the "
            "untouched map."
        )
    summary = with_published(summaries.accuracy_summary(scores), "method", job.published)
    grid = [["Task", *titles.values()], *_mean_rows(summary, [*titles], job.decimals)]
    subject = _subject(" at the last epoch", "mean ± standard deviation", fits, summary)
    return Sheet(grid, subject, summary, (*_notes(fits, summary, grid), *notes))


def source_epochs(job: DrawTable, workspace: Workspace) -> Sheet:
    fits = read_fits(job.cells, workspace)
    summary = with_published(summaries.stage_summary(fits), "stage", job.published)
    # The authors' numbers are peaks, and stand only beside ours.
    summary["published"] = summary["published"].where(summary["score"] == summaries.PEAK)

    def text(row: pd.Series) -> str:
        epoch = f" (epoch {row['epoch']:g})" if row["stage"] in STAGES[1:3] else ""
        ours = f"{row['median']:.{job.decimals}f}{epoch}{' †' if row['diverged'] else ''}"
        return _beside(ours, row["published"], job.decimals)

    texts = summary.assign(text=summary.apply(text, axis=1))
    header = ["Task", "Score", *map(str.capitalize, STAGES)]
    grid = [header, *_rows(texts, ["task", "score"], "stage", [*STAGES])]
    notes = [*_notes(fits, summary, grid)]
    notes.append("The best other epoch is picked on these scores, in hindsight.")
    if (summary["score"] == summaries.PEAK).any():
        notes.append("The peak, which the paper reports, also picks each fit's epoch on them.")
    subject = _subject(", by the source's checkpoint", "median", fits, summary)
    return Sheet(grid, subject, summary, tuple(notes))


def risks(job: DrawTable, workspace: Workspace) -> Sheet:
    declared = [declaration(method) for method in job.methods]
    numbers = pd.DataFrame(
        [{"method": d.name, **{risk: risk in d.guards_against for risk in RISKS}} for d in declared]
    )
    rows = [[d.title, *("yes" if r in d.guards_against else "no" for r in RISKS)] for d in declared]
    header = ["Method", "Catastrophic forgetting", "Negative transfer"]
    return Sheet([header, *rows], "The risks that each method is designed to address.", numbers)


SHEETS = {
    "accuracy": accuracy,
    "ablation": ablation,
    "source_epochs": source_epochs,
    "risks": risks,
    "verdicts": judgements.verdict_table,
    "ranking": judgements.ranking,
    "regret": judgements.regret,
}


def sheet_of(job: DrawTable, workspace: Workspace) -> Sheet:
    sheet = SHEETS[job.kind](job, workspace)
    return sheet._replace(subject=job.caption or sheet.subject)


def write_sheet(job: DrawTable, sheet: Sheet, paths: list[Path]) -> None:
    markdown, csv, latex = paths
    write_text(markdown, as_markdown(sheet))
    write_text(csv, as_csv(sheet.numbers.round(4)))
    write_text(latex, as_latex(sheet, job.latex_label, job.width, maths_titles(job.methods)))


def draw_table(job: DrawTable, context: Context) -> None:
    sheet = sheet_of(job, context.workspace)
    write_sheet(job, sheet, job.files(context.workspace)[:-1])
    stored = {"cells": cells_of(sheet.grid), "caption": sheet.caption, "answer": sheet.answer}
    numbers = {"numbers": json.loads(sheet.numbers.to_json(orient="values"))}
    write_text(
        context.workspace.sheet(job.name),
        json.dumps(stored | numbers | {"columns": [*sheet.numbers]}),
    )
