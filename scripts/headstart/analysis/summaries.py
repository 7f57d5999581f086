"""The numbers behind the tables and figures."""

import pandas as pd

from headstart.analysis.tasks import TASK, by_checkpoint, in_words, preferred_checkpoint, task_names
from headstart.study.experiment import PICKED
from headstart.study.inputs import BEST
from headstart.study.outputs import BASELINES, STAGES

# The TRED paper's Figure 2 averages these: they take the Starting Point As the Reference.
SPAR = ("l2sp", "at", "delta")
NO_TRANSFER, BEST_OTHER, MOST_ACCURATE, LAST_EPOCH = STAGES
PEAK = "peak on the test set"
SCORES = {"at the end": "accuracy", PEAK: "peak_test_accuracy"}


def measure(fits: pd.DataFrame, name: str = "accuracy") -> str:
    """For an axis."""
    return f"{'class-averaged ' * bool(fits['by_class'].any())}{name} (%)".capitalize()


def at_chosen_alpha(fits: pd.DataFrame) -> pd.DataFrame:
    """A fit that cross-validation picked among the methods is listed under `picked` too."""
    fits = fits[fits["alpha_scale"] == 1]
    return by_checkpoint(pd.concat([fits, fits[fits["picked"]].assign(method=PICKED)]))


def accuracy_summary(fits: pd.DataFrame) -> pd.DataFrame:
    """A row for each task and method. A diverged fit counts, with the accuracy that it got."""
    fits = at_chosen_alpha(fits)
    labelled = fits.assign(task=task_names(fits), diverged=fits["status"] == "diverged")
    groups = labelled.groupby(["task", *TASK, "method"], sort=False)
    return groups.agg(
        mean=("accuracy", "mean"),
        sd=("accuracy", "std"),
        balanced=("balanced_accuracy", "mean"),
        top_1=("top_1", "mean"),
        by_class=("by_class", "any"),
        unequal=("unequal", "any"),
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


def at_preferred_checkpoint(fits: pd.DataFrame) -> pd.DataFrame:
    return preferred_checkpoint(at_chosen_alpha(fits))


def checkpoint_scores(fits: pd.DataFrame, score: str = "accuracy") -> pd.DataFrame:
    """For one task and method, a row for each checkpoint, and the part that it plays in the
    figure of Gutstein et al. Each net has its own best epoch, so the epoch is their median."""
    points = (
        fits.assign(diverged=fits["status"] == "diverged")
        .groupby("checkpoint")
        .agg(
            median=(score, "median"),
            low=(score, "min"),
            high=(score, "max"),
            fits=(score, "size"),
            diverged=("diverged", "sum"),
        )
    )
    nets = fits.drop_duplicates(["checkpoint", "source_net"])
    points["epoch"] = nets.groupby("checkpoint")["source_epoch"].median().astype(float)
    points = points.sort_values("epoch")
    # An epoch that was every net's most accurate is no other epoch.
    others = points[~fits.groupby("checkpoint")["source_best"].all()[points.index]]
    others = others.drop("0", errors="ignore")
    parts = {"0": NO_TRANSFER, BEST: MOST_ACCURATE}
    parts |= dict.fromkeys(others.nlargest(1, "median").index, BEST_OTHER)
    return points.assign(stage=points.index.map(parts))


def with_source_epochs(fits: pd.DataFrame) -> pd.DataFrame:
    """The fits from pretrained checkpoints, with a `task` that spans a source's epochs."""
    fits = at_chosen_alpha(fits[fits["source_epoch"].notna()])
    names = task_names(fits, [column for column in TASK if column != "checkpoint"])
    if fits["method"].nunique() > 1:
        names += ", " + fits["method"].map(lambda method: in_words("method", method))
    return fits.assign(task=names)


def stage_summary(fits: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for _, of_task in with_source_epochs(fits).groupby("task", sort=False):
        labels = of_task.iloc[0][
            ["task", "experiment", "target", "source", "spc", "method"]
        ].to_dict()
        for score, column in SCORES.items():
            if of_task[column].notna().all():
                points = checkpoint_scores(of_task, column)
                last = points.drop(BEST, errors="ignore").tail(1).assign(stage=LAST_EPOCH)
                stages = pd.concat([points.dropna(subset="stage"), last])
                rows += [{**labels, "score": score, **row} for row in stages.to_dict("records")]
    return pd.DataFrame(rows)


def ranges(fits: pd.DataFrame, within_panel: list[str], value: str) -> pd.DataFrame:
    """Returns what a figure's points and bars show."""
    points = fits.groupby(["panel", *within_panel], sort=False)[value]
    return points.agg(mean="mean", lowest="min", highest="max", fits="size").reset_index()
