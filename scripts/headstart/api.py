"""`headstart.compare` and `headstart.run` do what the commands do, and return the results."""

import inspect
import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from headstart.analysis.verdicts import BETTER, COLUMNS, UNCLEAR, WORSE
from headstart.errors import InputError, JobsFailed, unknown, unusable_paths_named
from headstart.inference.predicting import Model
from headstart.jobs.records import OUTCOME_FILE, Outcome
from headstart.jobs.starting import closing_lines
from headstart.running import plan_of, run_study, study_file, write_comparison
from headstart.search.naming import name_for
from headstart.storage import write_text
from headstart.study.schema import VERDICTS

LAST_LINES = 30  # of a failed run, for its exception
NAMES = ("experiment", "target", "source", "checkpoint", "method", "variant")


def _gains(outcome: Outcome) -> list[dict[str, object]]:
    gains = {outcome.baseline: outcome.gain, "the last model": outcome.over_last}
    return [
        {"compared": outcome.winner, "against": rival, "difference": gain.value}
        | {"low": gain.low, "high": gain.high, "verdict": verdict}
        for rival, gain in gains.items()
        if gain
        for verdict in [BETTER if gain.low > 0 else WORSE if gain.high < 0 else UNCLEAR]
    ]


class Results:
    """These are a finished study's results, as they were when it ended."""

    def __init__(self, study: Path) -> None:
        plan = plan_of(str(study))
        self.folder = plan.workspace.results.absolute()
        self.report, self.summary = self.folder / "report.html", closing_lines(plan).strip()
        self.fits = self._table("fits.csv", [])
        self.verdicts = self._table(f"tables/{VERDICTS}.csv", COLUMNS)
        self.model = None  # unless the study compares or exports
        if (plan.model and plan.is_done(plan.model)) or plan.study.compare:
            self.model = Model(plan.workspace.model.absolute())
        if plan.model and plan.is_done(plan.model) and self.verdicts.empty:
            outcome = Outcome.read(plan.workspace.folder(plan.model.made_by) / OUTCOME_FILE)
            self.verdicts = pd.DataFrame(_gains(outcome), columns=COLUMNS)

    def _table(self, name: str, columns: Any) -> pd.DataFrame:
        if not (path := self.folder / name).exists():
            return pd.DataFrame(columns=list(columns))
        return pd.read_csv(path, dtype=dict.fromkeys(NAMES, str))

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(line)}</p>" for line in self.summary.splitlines() if line)


def _in_another_process(arguments: list[str]) -> None:
    """Snakemake takes over its process. A notebook shows only what this one prints."""
    command, last = (
        [sys.executable, "-P", "-m", "headstart", *arguments],
        deque[str]([], LAST_LINES),
    )
    environment = os.environ | {"PYTHONIOENCODING": "utf-8:replace", "PYTHONUNBUFFERED": "1"}
    environment.pop("MPLBACKEND", None)  # which a notebook sets to its own
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", env=environment
    ) as process:
        assert process.stdout is not None
        was_interrupted = False
        while True:
            try:
                for line in process.stdout:
                    print(line, end="", flush=True)
                    last.append(line)
                process.wait()
                break
            except KeyboardInterrupt:  # which reaches the run too, and it then ends by itself
                if was_interrupted:
                    process.kill()
                    raise
                was_interrupted = True
    if process.returncode and was_interrupted:
        raise KeyboardInterrupt
    if process.returncode:
        raise JobsFailed("".join(last).strip())


def _finished(path: Path, arguments: list[str], without_snakemake: bool) -> Results:
    if without_snakemake:
        run_study(path, arguments, without_snakemake)
    else:
        _in_another_process(["run", str(path.absolute()), *arguments])
    return Results(path)


def run(
    study: str | os.PathLike[str],
    *arguments: str,
    cores: int | None = None,
    without_snakemake: bool = False,
) -> Results:
    """Runs a study file, or a shipped study. Further arguments, such as "table2", are passed on."""
    options = ["--cores", str(cores)] if cores and not without_snakemake else []
    with unusable_paths_named():
        plan_of(str(path := study_file(str(study))))  # a mistake in it is raised here
        return _finished(path, [*arguments, *options], without_snakemake)


@contextmanager
def _as_table(frame: pd.DataFrame, name: str) -> Iterator[Path]:
    """Its paths start from the working folder, and so the table lies there."""
    path = Path(f".{name}.csv")
    earlier = path.read_text(encoding="utf-8") if path.exists() else None
    named = frame.reset_index() if frame.index.name else frame
    write_text(path, named.to_csv(index=False))
    try:
        yield path
    except InputError as error:
        if earlier is not None:
            write_text(path, earlier)
        raise InputError(str(error).replace(f"{path}:", "the DataFrame:")) from None


def compare(
    data: str | os.PathLike[str] | pd.DataFrame, *, without_snakemake: bool = False, **options: Any
) -> Results:
    """Finds the best model for these labelled images. It takes the command's options, such as
    `minutes`, `sources` and `name`. A DataFrame has a column of paths and one of labels."""
    known = [*inspect.signature(write_comparison).parameters][1:]
    for option in options.keys() - known:
        raise unknown("option", option, known)
    with unusable_paths_named():
        if isinstance(data, pd.DataFrame):
            options["name"] = options.get("name") or "images"
            with _as_table(data, name_for(Path(f"{options['name']}.csv"))) as table:
                path, arguments = write_comparison(table, **options)
        elif isinstance(data, str | os.PathLike):
            path, arguments = write_comparison(Path(data).expanduser(), **options)
        else:
            raise InputError(f"data is a path or a DataFrame, not {type(data).__name__}.")
        return _finished(path, arguments * (not without_snakemake), without_snakemake)
