"""How a table's methods stand: against a baseline, against one of them, or against the best."""

from collections.abc import Mapping

import pandas as pd

from headstart.analysis.verdicts import ALL_TASKS, BETTER, WORSE, verdicts
from headstart.study.experiment import MARGIN

ALL_EXPERIMENTS = "all experiments"


def _are_paired(fits: pd.DataFrame) -> bool:
    """Says whether several experiments have the same methods and seeds."""
    experiments = fits.groupby("experiment")
    designs = {frozenset(zip(of["method"], of["seed"], strict=True)) for _, of in experiments}
    return experiments.ngroups > 1 and len(designs) == 1


def over_experiments(
    fits: pd.DataFrame, baselines: Mapping[str, str], margins: Mapping[str, float]
) -> pd.DataFrame:
    """Returns the methods' verdicts over all tasks of several experiments, if they allow any."""
    joint = {}
    if _are_paired(fits) and len({*baselines.values()}) == 1:
        joint = {ALL_EXPERIMENTS: next(iter(baselines.values()))}
    as_one = fits.assign(variant=fits["experiment"] + fits["variant"], experiment=ALL_EXPERIMENTS)
    margin = {ALL_EXPERIMENTS: min(margins.values(), default=MARGIN)}
    return verdicts(as_one, joint, "method", margin, only_headlines=True)


def against_baselines(
    fits: pd.DataFrame, baselines: Mapping[str, str], margins: Mapping[str, float]
) -> pd.DataFrame:
    """Of the rows over all tasks, it keeps only those that cover all of the fits."""
    rows = verdicts(fits, baselines, "method", margins)
    if fits["experiment"].nunique() == 1:
        return rows
    return pd.concat([rows[rows["task"] != ALL_TASKS], over_experiments(fits, baselines, margins)])


def turned_round(rows: pd.DataFrame) -> pd.DataFrame:
    """Makes the baseline the one that is compared. `method` still names the other."""
    return rows.assign(
        compared=rows["against"],
        against=rows["compared"],
        difference=0 - rows["difference"],
        low=0 - rows["high"],
        high=0 - rows["low"],
        verdict=rows["verdict"].replace({BETTER: WORSE, WORSE: BETTER}),
    )


def each_as_baseline(
    fits: pd.DataFrame, methods: list[str], margins: Mapping[str, float]
) -> pd.DataFrame:
    """A method can be told from the best only if it loses as the baseline (Hsu, 1984)."""
    experiments = fits["experiment"].unique()
    return pd.concat(
        against_baselines(fits, dict.fromkeys(experiments, name), margins).assign(baseline=name)
        for name in methods
    )
