"""The table step: accuracy by task and method, as in the TRED paper's Table 2."""

import re
from collections.abc import Callable

import pandas as pd

from headstart.analysis.fits import read_fits
from headstart.analysis.summaries import accuracy_summary
from headstart.jobs.specs import Context, DrawTable
from headstart.storage import write_text
from headstart.study.declarations import declaration

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"±": r"$\pm$", "†": r"$\dagger$", "–": "--"},
}


def _cell(row: pd.Series) -> str:
    spread = "" if pd.isna(row["sd"]) else f" ± {row['sd']:.2f}"
    return f"{row['mean']:.2f}{spread}{' †' if row['diverged'] else ''}"


def _grid(summary: pd.DataFrame) -> list[list[str]]:
    """The header and the rows, as plain text."""
    tasks, methods = summary["task"].unique(), summary["method"].unique()
    texts = summary.assign(text=summary.apply(_cell, axis=1))
    cells = texts.pivot(index="task", columns="method", values="text").loc[tasks, methods]
    rows = [[str(task), *row] for task, row in cells.fillna("–").iterrows()]
    if len(tasks) > 1:
        # A method that lacks a task has no average, which could not be compared with the others.
        means = summary.pivot(index="task", columns="method", values="mean")[methods]
        averages = means.mean(skipna=False)
        rows.append(["Average", *("–" if pd.isna(mean) else f"{mean:.2f}" for mean in averages)])
    return [["Task", *(declaration(method).title for method in methods)], *rows]


def _caption(summary: pd.DataFrame, scored_on: set[str]) -> str:
    images = " or ".join({"unused": "unused training"}.get(s, s) for s in sorted(scored_on))
    fewest, most = summary["fits"].min(), summary["fits"].max()
    count = str(most) if fewest == most else f"{fewest} to {most}"
    caption = f"Top-1 accuracy (%) on the {images} images at the last epoch"
    caption += ", from one fit." if most == 1 else f": mean ± standard deviation of {count} fits."
    if summary["diverged"].any():
        caption += " † Includes a fit that diverged."
    return caption


def _lines(grid: list[list[str]], escape: Callable[[str], str], separator: str) -> list[str]:
    return [separator.join(map(escape, row)) for row in grid]


def as_markdown(grid: list[list[str]], caption: str) -> str:
    header, *rows = _lines(grid, lambda text: re.sub(r"([\\|*_`<\[])", r"\\\1", text), " | ")
    rule = " | ".join([":--", *["--:"] * (len(grid[0]) - 1)])
    return "".join(f"| {line} |\n" for line in (header, rule, *rows)) + f"\n{caption}\n"


def as_latex(grid: list[list[str]], caption: str) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    header, *rows = (f"{line} \\\\" for line in _lines(grid, escape, " & "))
    if len(rows) > 1:
        rows.insert(-1, r"\midrule")
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{escape(caption)}}}",
        r"\begin{adjustbox}{max width=\textwidth}",
        rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}"),
    ]
    return "\n".join(lines) + "\n"


def draw_table(job: DrawTable, context: Context) -> None:
    fits = read_fits(job.cells, context.workspace)
    summary = accuracy_summary(fits)
    grid, caption = _grid(summary), _caption(summary, set(fits["scored_on"]))
    markdown, csv, latex = job.files(context.workspace)
    write_text(markdown, as_markdown(grid, caption))
    write_text(csv, summary.round(4).to_csv(index=False, lineterminator="\n"))
    write_text(latex, as_latex(grid, caption))
