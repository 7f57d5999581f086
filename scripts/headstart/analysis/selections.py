"""How each way of choosing a source did, against the best choice in hindsight."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from headstart.analysis.contrasts import difference
from headstart.analysis.intervals import interval
from headstart.analysis.summaries import at_chosen_alpha
from headstart.analysis.tasks import task_names
from headstart.analysis.verdicts import judged
from headstart.jobs.records import SELECTION_FILE, Selection
from headstart.jobs.results import Selected
from headstart.jobs.workspace import Workspace
from headstart.study.inputs import BEST

CHOICE = ["experiment", "target", "spc", "variant"]
CANDIDATE = ["source", "checkpoint"]
FULL, HINDSIGHT = "Cheap scores, then short fine-tunes", "Best in hindsight"
ON_SOURCE = "Most accurate on the source"


def read_candidates(selections: Sequence[Selected], workspace: Workspace) -> pd.DataFrame:
    """A row for each candidate in each choice. `draw` tells one seed's choices apart."""
    rows = []
    for selected in selections:
        selection = Selection.read(workspace.folder(selected.cell.job) / SELECTION_FILE)
        for ranked in selection.candidates:
            place = ranked.source
            names = {"source": selected.sources[place], "source_net": selected.nets[place]}
            names |= {"seed": selected.seed, "draw": selected.cell.source_net}
            rows.append(vars(selected.cell) | vars(ranked) | names)
            rows[-1]["chosen"] = ranked == selection.chosen
    candidates = pd.DataFrame(rows).astype({"cv_accuracy": float})
    return candidates.assign(task=task_names(candidates, CHOICE))


def ranking(candidates: pd.DataFrame) -> pd.DataFrame:
    summary = candidates.groupby(["task", *CANDIDATE], sort=False).agg(
        log_me=("log_me", "mean"),
        probe_accuracy=("probe_accuracy", "mean"),
        cv_accuracy=("cv_accuracy", "mean"),
        led=("cv_accuracy", "count"),
        chosen=("chosen", "sum"),
        choices=("chosen", "size"),
    )
    return summary.reset_index()


def _picks(
    candidates: pd.DataFrame, fits: pd.DataFrame, on_source: Mapping[str, float]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each way of choosing, a row for each seed and draw."""

    def best_by(rows: pd.DataFrame, score: pd.Series) -> pd.DataFrame:
        return rows.loc[score.groupby([rows["seed"], rows["draw"]]).idxmax()]

    draws = candidates[["seed", "draw", "source", "source_net"]].drop_duplicates()
    offered = draws.merge(fits[["seed", "source_net", *CANDIDATE]])
    on_other_seeds = [
        fits[fits["seed"] != seed]
        .groupby(CANDIDATE)["accuracy"]
        .mean()
        .reset_index()
        .assign(seed=seed)
        for seed in fits["seed"].unique()
    ]
    hindsight = offered.merge(pd.concat(on_other_seeds))
    yield HINDSIGHT, best_by(hindsight, hindsight["accuracy"])
    yield FULL, candidates[candidates["chosen"]]
    yield "LogME alone", best_by(candidates, candidates["log_me"])
    yield "The probe alone", best_by(candidates, -candidates["probe_loss"])
    sources = offered["source"].unique()
    if len(sources) == 1 or all(source in on_source for source in sources):
        source = max(sources, key=lambda name: on_source.get(name, 0))
        of_source = offered[offered["source"] == source]
        if (
            len(best := of_source[of_source["checkpoint"] == BEST])
            or of_source["checkpoint"].nunique() == 1
        ):
            yield ON_SOURCE, best if len(best) else of_source


def _regrets(
    candidates: pd.DataFrame, fits: pd.DataFrame, on_source: Mapping[str, float]
) -> Iterator[dict[str, Any]]:
    keys, draws = ["seed", "source_net", *CANDIDATE], ["seed", "draw"]
    sweep = candidates[keys].merge(fits)["seconds"].sum()
    costs = {FULL: candidates["seconds"].sum() / sweep, HINDSIGHT: 1.0, ON_SOURCE: 0.0}
    picked = {}
    for rule, picks in _picks(candidates, fits, on_source):
        scored = picks[[*keys, "draw"]].merge(fits)
        # The draws, not the sources, are what the picks have in common.
        picked[rule] = scored.assign(source="", source_net=scored["draw"], weight=1 / len(scored))
        assert not scored.duplicated(draws).any()
        regret = judged(interval(difference(picked[HINDSIGHT], picked[rule])))
        yield {
            "rule": rule,
            "accuracy": scored["accuracy"].mean(),
            "regret": regret["difference"],
            "low": regret["low"],
            "high": regret["high"],
            "cost": costs.get(rule, candidates["cheap_seconds"].sum() / sweep),
            "choices": len(scored),
        }


def regrets(
    candidates: pd.DataFrame,
    fits: pd.DataFrame,
    baselines: Mapping[str, str],
    on_source: Mapping[str, float],
) -> pd.DataFrame:
    """By the baseline method's fits. `on_source` has the sources' published accuracies."""
    fits = at_chosen_alpha(fits[fits["method"] == fits["experiment"].map(baselines)])
    rows = []
    for task, of_task in candidates.groupby("task", sort=False):
        swept = fits.merge(of_task[CHOICE].drop_duplicates())
        rows += [{"task": task, **row} for row in _regrets(of_task, swept, on_source)]
    return pd.DataFrame(rows)
