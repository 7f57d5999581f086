"""Fits grouped into tasks: the sets within which methods are compared."""

from collections.abc import Sequence

import pandas as pd

from headstart.study.declarations import declaration
from headstart.study.experiment import PICKED
from headstart.study.inputs import BEST

TASK = ["experiment", "target", "source", "checkpoint", "spc", "variant"]


def by_checkpoint(fits: pd.DataFrame) -> pd.DataFrame:
    """Lists a fit under `best` too if its regular epoch was its net's most accurate.

    Each net has its own best epoch, and a fit is stored once even where it plays both parts.
    """
    is_double = fits["source_best"] & (fits["checkpoint"] != BEST)
    both = pd.concat([fits, fits[is_double].assign(checkpoint=BEST)], ignore_index=True)
    place = both.groupby(["experiment", "target", "source", "spc", "variant"], sort=False).ngroup()
    order = both.assign(place=place, is_best=both["checkpoint"] == BEST)
    return both.loc[order.sort_values(["place", "is_best"], kind="stable").index]


def in_words(column: str, value: str) -> str:
    if column == "method":
        return "Picked by CV" if value == PICKED else declaration(value).title
    if column == "spc":
        return {"all": "all images"}.get(value, value if "%" in value else f"{value} per class")
    if column == "checkpoint":
        return f"epoch {value}" if value.isdecimal() else {BEST: "best epoch"}.get(value, "")
    return value


def _in_a_name(column: str, value: str) -> str:
    return f"from {value}" if column == "source" else in_words(column, value)


def task_names(fits: pd.DataFrame, columns: Sequence[str] = TASK) -> pd.Series:
    """Each row's task in words: its target, and what else is needed to tell the tasks apart."""
    tasks = fits[list(columns)].drop_duplicates()
    telling = [
        c for c in columns if c == "target" or (c != "experiment" and tasks[c].nunique() > 1)
    ]
    if tasks.duplicated(telling).any():
        telling.append("experiment")
    names = [
        ", ".join(filter(None, map(_in_a_name, telling, values)))
        for values in fits[telling].itertuples(index=False)
    ]
    return pd.Series(names, index=fits.index)


def preferred_checkpoint(fits: pd.DataFrame) -> pd.DataFrame:
    """For figures without an epoch axis: `best` if the experiment has it, else the latest."""
    latest = fits.groupby(["experiment", "source"], sort=False)["checkpoint"].transform("last")
    return fits[fits["checkpoint"] == latest]
