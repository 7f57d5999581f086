"""The tables of verdicts, and of choosing a source."""

import pandas as pd

from headstart.analysis import selections, standings
from headstart.analysis.fits import read_fits
from headstart.analysis.tasks import in_words
from headstart.analysis.verdicts import UNCLEAR, verdicts
from headstart.jobs.results import DrawTable
from headstart.jobs.workspace import Workspace
from headstart.report.findings import answer
from headstart.report.sheet import ABSENT, Bold, Sheet, interval, signed
from headstart.study.schema import VERDICTS

VERDICTS_CAPTION = (
    "Paired differences in accuracy, in points. The 95% intervals reflect the seeds, the source "
    "nets and the test images, and are corrected for the number of comparisons in each question."
)


def verdict_grid(rows: pd.DataFrame, decimals: int = 2) -> list[list[str]]:
    header = ["Experiment", "Task", "Compared", "Against", "Difference", "Interval", "Verdict"]
    grid = [[*header, "Flags"]]
    for row in (
        rows.astype(object)
        .fillna({"against": ABSENT, "verdict": "", "advice": ""})
        .to_dict("records")
    ):
        words = ": ".join(filter(None, [row["verdict"], row["advice"]]))
        labels = [row[column] for column in ("experiment", "task", "compared", "against")]
        numbers = [signed(row["difference"], decimals), interval(row["low"], row["high"], decimals)]
        is_clear = row["verdict"] not in ("", UNCLEAR)
        grid.append([*labels, *numbers, Bold(words) if is_clear else words, row["flags"]])
    return grid


def verdict_table(job: DrawTable, workspace: Workspace) -> Sheet:
    fits = read_fits(job.cells, workspace)
    baselines = dict.fromkeys(job.baselines, job.versus) if job.versus else job.baselines
    rows = verdicts(fits, baselines, "method" if job.versus else None, job.margins)
    if job.name != VERDICTS:  # whose experiments are all of the study's, and may overlap
        rows = pd.concat([standings.over_experiments(fits, baselines, job.margins), rows])
    rows = standings.turned_round(rows).assign(flags="") if job.versus else rows
    grid = verdict_grid(rows, job.decimals)
    if not rows["flags"].any():
        grid = [line[:-1] for line in grid]
    return Sheet(grid, VERDICTS_CAPTION, rows, answer=tuple(answer(rows, fits)))


def ranking(job: DrawTable, workspace: Workspace) -> Sheet:
    summary = selections.ranking(selections.read_candidates(job.selections, workspace))
    grid = [["Task", "Source", "LogME", "Probe", "Short fine-tunes", "Chosen"]]
    for row in summary.to_dict("records"):
        name = ", ".join(filter(None, [row["source"], in_words("checkpoint", row["checkpoint"])]))
        tuned = f"{row['cv_accuracy']:.{job.decimals}f} (in {row['led']})" if row["led"] else ABSENT
        scores = [f"{row['log_me']:.3f}", f"{row['probe_accuracy']:.{job.decimals}f}", tuned]
        grid.append([row["task"], name, *scores, f"{row['chosen']} of {row['choices']}"])
    caption = (
        "Mean scores from the training images alone. Accuracies (%) are cross-validated, and only "
        "the leaders of each choice are fine-tuned."
    )
    return Sheet(grid, caption, summary)


def regret(job: DrawTable, workspace: Workspace) -> Sheet:
    candidates = selections.read_candidates(job.selections, workspace)
    fits = read_fits(job.cells, workspace)
    summary = selections.regrets(candidates, fits, job.baselines, job.source_accuracies)
    grid = [["Task", "Way of choosing", "Accuracy", "Regret", "95% interval", "Cost"]]
    for row in summary.to_dict("records"):
        numbers = [
            signed(row["regret"], job.decimals),
            interval(row["low"], row["high"], job.decimals),
        ]
        numbers = [ABSENT] * 2 if row["rule"] == selections.HINDSIGHT else numbers
        grid.append(
            [
                row["task"],
                row["rule"],
                f"{row['accuracy']:.{job.decimals}f}",
                *numbers,
                f"{row['cost']:.0%}",
            ]
        )
    caption = (
        "Accuracy (%) of fine-tuning the chosen source, and its regret in points against the best "
        "in hindsight, which is picked on the other seeds' scores. Cost is the time spent "
        "choosing, as a share of one fit of every candidate."
    )
    return Sheet(grid, caption, summary)
