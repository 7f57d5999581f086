"""The verdicts in sentences, and the few of those with which a report opens and a run ends."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from headstart.analysis.summaries import at_chosen_alpha
from headstart.analysis.verdicts import ALL_TASKS, BETTER, SAME, UNCLEAR, WORSE
from headstart.report.sheet import interval, signed

MOST_NAMED, MOST_SENTENCES = 4, 3
Row = dict[Any, Any]


def questions(rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yields the headline rows of each question that the verdicts answer."""
    rows = rows[rows["headline"] & (rows["question"] != "baseline")]
    under = rows["method"].where(rows["question"] != "method", "")
    keys: list[Any] = ["experiment", "question", "against", "task", under]
    for _, asked in rows.groupby(keys, sort=False):
        yield asked


def _listed(names: list[str]) -> str:
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _measured(row: Row) -> str:
    has_interval = pd.notna(row["low"])
    decimals = 2 if 0 < min(abs(row["low"]), abs(row["high"])) < 0.05 else 1  # never −0.0
    spread = f", interval {interval(row['low'], row['high'], decimals)}" * has_interval
    return f"{row['compared']} ({signed(row['difference'], 1)} points{spread})"


def _told(rows: list[Row], word: str, is_first: bool) -> str:
    names = [f"{row['compared']} ({signed(row['difference'], 1)})" for row in rows]
    names[:is_first] = map(_measured, rows[:is_first])
    than = f" than {rows[0]['against']}" * is_first
    return f"{_listed(names)} {'does' if len(rows) == 1 else 'do'} {word}{than}"


def _stopped(sentence: str) -> str:
    return f"{sentence.removesuffix('.')}."  # as "No reg." ends in a stop


def sentences(asked: pd.DataFrame) -> list[str]:
    """Says what one question's comparisons tell, and then what they leave open."""
    rows = asked.sort_values("difference", key=abs, ascending=False).to_dict("records")
    by_verdict = {
        verdict: [row for row in rows if row["verdict"] == verdict]
        for verdict in (BETTER, WORSE, SAME, UNCLEAR)
    }
    against, clauses = rows[0]["against"], list[str]()
    for verdict in (BETTER, WORSE):
        clauses += [_told(by_verdict[verdict], verdict, not clauses)] if by_verdict[verdict] else []
    if same := by_verdict[SAME]:
        names, verb = _listed([row["compared"] for row in same]), "is" if len(same) == 1 else "are"
        margin = next((row["advice"] for row in same if row["low"]), "image for image")
        clauses.append(f"{names} {verb} the same{f' as {against}' * (not clauses)} ({margin})")
    task = rows[0]["task"]
    opening = f"{'Over' if task == ALL_TASKS else 'On'} {task}, "
    found = [opening + "; ".join(clauses)] if clauses else []
    if unclear := by_verdict[UNCLEAR]:
        top = max(unclear, key=lambda row: row["difference"])
        if len(unclear) == 1:
            rest = f"{_measured(top)} cannot be told from {against}: {top['advice']}"
        else:
            who = "The others cannot" if found else f"no {top['question']} can"
            rest = f"{who} be told from {against}; for the highest, {_measured(top)}, "
            rest += top["advice"]
        found.append(rest if found else opening + rest)
    return [*map(_stopped, found)]


def answer(rows: pd.DataFrame, fits: pd.DataFrame) -> list[str]:
    """Takes the first question of each kind, and then the others, as far as there is room. A later
    one is left out if it has no fits of its own: asking twice would make a false alarm likelier."""
    asked, order = [*questions(rows)], []
    fits_of = at_chosen_alpha(fits).groupby("experiment")["predictions"].agg(set)
    seen = defaultdict[str, dict[str, set[str]]](dict)  # by kind of question and experiment
    for place, question in enumerate(asked):
        kind, name = question[["question", "experiment"]].iloc[0]
        others = [its for experiment, its in seen[kind].items() if experiment != name]
        if not (its := fits_of.get(name, set())) or not its <= set().union(*others):
            order.append((bool(seen[kind]), place))
        seen[kind][name] = its
    chosen = [asked[place] for _, place in sorted(order)[:MOST_SENTENCES]]
    has_several, found = rows["experiment"].nunique() > 1, []
    for question in chosen:
        first, *rest = sentences(question)
        name, task = question[["experiment", "task"]].iloc[0]
        if has_several and name != task:
            first = f"In {name}, {first[0].lower()}{first[1:]}"
        found += [first, *(rest if len(chosen) == 1 else [])]
    if 0 < len(found) < MOST_SENTENCES:
        count, seeds = fits["predictions"].nunique(), fits["seed"].nunique()  # as fits are shared
        found.append(f"This rests on {count:,} fits, with {seeds} seed{'s' * (seeds > 1)}.")
    return found


def warnings(rows: pd.DataFrame) -> list[str]:
    flagged, has_several = (
        rows[rows["headline"] & (rows["flags"] != "")],
        rows["experiment"].nunique() > 1,
    )
    lines = [
        f"{row['compared']}{f' in {name}' * has_several}: {row['flags']}."
        for row in flagged.to_dict("records")
        for name in [row["experiment"]]
    ]
    return list(dict.fromkeys(lines))
