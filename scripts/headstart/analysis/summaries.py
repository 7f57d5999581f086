"""The numbers behind the tables and figures."""

import pandas as pd

from headstart.analysis.tasks import TASK, by_checkpoint, task_names
from headstart.study.outputs import BASELINES

# The TRED paper's Figure 2 averages these: they take the Starting Point As the Reference.
SPAR = ("l2sp", "at", "delta")


def at_chosen_alpha(fits: pd.DataFrame) -> pd.DataFrame:
    return by_checkpoint(fits[fits["alpha_scale"] == 1])


def accuracy_summary(fits: pd.DataFrame) -> pd.DataFrame:
    """A row for each task and method. A diverged fit counts, with the accuracy that it got."""
    fits = at_chosen_alpha(fits)
    labelled = fits.assign(task=task_names(fits), diverged=fits["status"] == "diverged")
    groups = labelled.groupby(["task", *TASK, "method"], sort=False)
    return groups.agg(
        mean=("accuracy", "mean"),
        sd=("accuracy", "std"),
        fits=("accuracy", "size"),
        diverged=("diverged", "sum"),
    ).reset_index()


def gains(fits: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Each fit's gain over the baseline fit that has its subset, head and batches."""
    baseline = next(method for method in BASELINES if (fits["method"] == method).any())
    wide = fits.pivot_table(
        values="accuracy",
        index=[*TASK, "source_net", "seed", "n_train"],
        columns="method",
        sort=False,
    )
    gain = wide.sub(wide[baseline], axis=0).drop(columns=baseline)
    if set(SPAR) <= set(gain.columns):
        gain = gain.assign(spar=gain[list(SPAR)].mean(axis=1, skipna=False)).drop(
            columns=list(SPAR)
        )
    long = gain.melt(ignore_index=False, value_name="gain").dropna().reset_index()
    return long, baseline
