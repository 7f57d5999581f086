"""What an experiment shows: each of its comparisons in numbers and in words."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headstart.analysis.contrasts import difference
from headstart.analysis.intervals import Interval, intervals
from headstart.analysis.summaries import at_chosen_alpha
from headstart.analysis.tasks import TASK, in_words, preferred_checkpoint, task_names
from headstart.study.experiment import MARGIN, PICKED
from headstart.study.naming import first_few
from headstart.study.variants import option_prefix

BETTER, WORSE, SAME, UNCLEAR = "better", "worse", "the same", "can't tell"
ALL_TASKS = "all tasks"
MOST_NAMED = 5  # classes
WIDEST = 25  # points to each side, beyond which an interval around 0 says nothing
SCRATCH = "scratch"
COLUMNS = [
    *("experiment", "question", "task", "compared", "against", "difference", "low", "high"),
    *("verdict", "more_seeds", "advice", "flags", "comparisons", "headline", "method", *TASK[1:]),
]


class Pair(NamedTuple):
    compared: pd.DataFrame
    against: pd.DataFrame


Family = dict[tuple[str, str], Pair]  # by task and rival


def _weighted(fits: pd.DataFrame) -> pd.DataFrame:
    """Every task counts alike, however many nets its source has."""
    tasks = fits.groupby(TASK, sort=False)
    return fits.assign(weight=1 / (tasks.ngroups * tasks["seed"].transform("size")))


def _pairs(fits: pd.DataFrame, axis: str, baseline: str, task: str) -> Family:
    sides = {str(value): side for value, side in fits.groupby(axis, sort=False)}
    rivals = [value for value in sides if value != baseline and baseline in sides]
    return {(task, rival): Pair(sides[rival], sides[baseline]) for rival in rivals}


def _families(fits: pd.DataFrame, axis: str, baseline: str) -> list[Family]:
    """The comparisons over all tasks, and then those within each. Each is corrected apart."""
    columns = [c for c in TASK if c != axis and (axis, c) != ("source", "checkpoint")]
    tasks, within = (
        fits.assign(task=task_names(fits, columns)).groupby("task", sort=False),
        Family(),
    )
    for task, of_task in tasks:
        within |= _pairs(of_task, axis, baseline, str(task))
    return [within] if tasks.ngroups == 1 else [_pairs(fits, axis, baseline, ALL_TASKS), within]


def _intervals(family: Family) -> dict[tuple[str, str], Interval]:
    return intervals({place: difference(*map(_weighted, pair)) for place, pair in family.items()})


def points(amount: float) -> str:
    return f"{amount:g} point{'s' * (amount != 1)}"


def _advice(found: Interval, margin: float) -> tuple[int | None, str]:
    """Returns what it would take to tell a difference, or to tell that there is none."""
    size = abs(found.contrast.difference)
    if found.seeds is None:
        return None, "one seed gives no interval"
    lack = "too few seeds or nets" if found.nets else "too few seeds"
    opening = f"{lack} for a useful interval; " * (found.half_width > WIDEST)
    if more := found.more_seeds_for(max(size, margin - size)):
        return more, f"{opening}about {more} more seed{'s' * (more > 1)} would tell"
    wanted = "test images or source nets" if found.nets else "test images"
    return None, f"{opening}it takes more {wanted} to tell"


def judged(found: Interval, margin: float = MARGIN) -> dict[str, Any]:
    gap, half, needed = found.contrast.difference, found.half_width, None
    is_small = abs(gap) + half <= margin
    if abs(gap) > half:
        verdict, advice = BETTER if gap > 0 else WORSE, f"by less than {points(margin)}" * is_small
    elif is_small:
        verdict = SAME
        advice = "they get the same images right" if half == 0 else f"within {points(margin)}"
    else:
        verdict, (needed, advice) = UNCLEAR, _advice(found, margin)
        half = half if half <= WIDEST else np.nan
    return {
        "difference": gap,
        "low": float(np.clip(gap - half, -100, 100)),
        "high": float(np.clip(gap + half, -100, 100)),
        "verdict": verdict,
        "more_seeds": needed,
        "advice": advice,
    }


def _against_scratch(
    sides: Mapping[tuple[str, str], pd.DataFrame], scratch: pd.DataFrame
) -> dict[tuple[str, str], Interval]:
    return _intervals(
        {
            place: Pair(side, scratch.merge(side[TASK].drop_duplicates()))
            for place, side in sides.items()
            if len(scratch) and side["method"].iloc[0] != SCRATCH
        }
    )


def _flags(compared: pd.DataFrame, against_scratch: Interval | None) -> str:
    flags = []
    if against_scratch and against_scratch.contrast.difference < 0:
        is_sure = judged(against_scratch)["verdict"] == WORSE
        flags.append(f"{'' if is_sure else 'possibly '}negative transfer")
    edges = pd.Series([edge for text in compared["at_edge"] for edge in text.split(", ") if edge])
    for edge, count in edges.value_counts().items():
        if 2 * count >= len(compared):
            flags.append(
                f"would go beyond the {edge} of its grid in {count} of {len(compared)} fits"
            )
    missed = Counter(name for names in compared["never_found"] for name in names)
    if names := [f"'{name}'" for name, count in missed.items() if 2 * count > len(compared)]:
        flags.append(f"never found {first_few(names, MOST_NAMED)} in most of its fits")
    if diverged := (compared["status"] == "diverged").sum():
        flags.append(f"{diverged} of {len(compared)} fits diverged")
    return "; ".join(flags)


def _questions(fits: pd.DataFrame, baseline: str) -> Iterator[tuple[str, list[Family]]]:
    """Other axes than the method are compared under one method, so that none dilutes them."""
    yield "method", _families(fits, "method", baseline)
    methods = [m for m in (baseline, *fits["method"].unique()) if m not in (SCRATCH, PICKED)]
    plain = fits[fits["method"].isin(methods[:1])]
    if plain.empty:
        return
    first = plain["variant"].iloc[0]
    # A method's option changes nothing in the others' fits.
    varied = [m for m in fits["method"].unique() if f", {option_prefix(m)}" in f", {first}"]
    for method in varied or methods[:1]:
        yield "variant", _families(fits[fits["method"] == method], "variant", first)
    yield "source", _families(preferred_checkpoint(plain), "source", plain["source"].iloc[0])
    for _, of_source in plain.groupby("source", sort=False):
        yield "checkpoint", _families(of_source, "checkpoint", of_source["checkpoint"].iloc[-1])


def _judged_family(
    family: Family, axis: str, scratch: pd.DataFrame, margin: float
) -> Iterator[dict[str, Any]]:
    found = _intervals(family)
    transfers = _against_scratch({place: pair.compared for place, pair in family.items()}, scratch)
    for place, (compared, against) in family.items():
        labels = ["method", *(TASK[:1] if place[0] == ALL_TASKS else TASK)]
        yield {
            **{label: compared[label].iloc[0] for label in labels},
            "question": axis,
            "task": place[0],
            "compared": in_words(axis, compared[axis].iloc[0]),
            "against": in_words(axis, against[axis].iloc[0]),
            **judged(found[place], margin),
            "flags": _flags(compared, transfers.get(place)),
            "comparisons": len(family),
        }


def _rows(
    fits: pd.DataFrame, baseline: str, only: str | None, margin: float, only_headlines: bool
) -> Iterator[dict[str, Any]]:
    scratch = fits[fits["method"] == SCRATCH]
    for axis, families in _questions(fits, baseline):
        for family in families[: 1 if only_headlines else None] if only in (None, axis) else []:
            for row in _judged_family(family, axis, scratch, margin):
                yield row | {"headline": family is families[0]}
        if only == axis:
            return
    # The baseline is compared with nothing, but its own grid or transfer can be at fault too.
    of_baseline, place = fits[fits["method"] == baseline], (ALL_TASKS, baseline)
    if len(of_baseline) and (
        flags := _flags(of_baseline, _against_scratch({place: of_baseline}, scratch).get(place))
    ):
        labels = {"experiment": fits["experiment"].iloc[0], "question": "baseline"}
        labels |= {"task": ALL_TASKS, "compared": in_words("method", baseline)}
        yield {**labels, "flags": flags, "headline": True}


def verdicts(
    fits: pd.DataFrame,
    baselines: Mapping[str, str],
    only: str | None = None,
    margins: Mapping[str, float] | None = None,
    *,
    only_headlines: bool = False,
) -> pd.DataFrame:
    """`baselines` and `margins` are by experiment. `only` names one question."""
    rows = list[dict[str, Any]]()
    for name, of_experiment in at_chosen_alpha(fits).groupby("experiment", sort=False):
        if baseline := baselines.get(str(name)):
            margin = (margins or {}).get(str(name), MARGIN)
            rows += _rows(of_experiment, baseline, only, margin, only_headlines)
    return pd.DataFrame(rows, columns=COLUMNS).astype({"more_seeds": "Int64", "headline": bool})
