"""`python -m bench.alphas [STUDY]` compares the rules of studies/alphas.yaml, once that has run."""

import sys
from pathlib import Path

import numpy as np

from bench.claims import show_interval
from bench.measuring import ROOT, show
from headstart.analysis.contrasts import difference
from headstart.analysis.fits import read_fits
from headstart.jobs.plan import Plan
from headstart.study.load import load_study

plan = Plan(load_study([Path(sys.argv[1]) if sys.argv[1:] else ROOT / "studies/alphas.yaml"]))
fits = read_fits(plan.collect.cells, plan.workspace)
fits["rule"] = fits["experiment"].str.partition(" ")[2].replace("", "by loss")
for target, shown in [*fits.groupby("target", sort=False), ("all targets", fits)]:
    sides = {rule: side.assign(weight=1 / len(side)) for rule, side in shown.groupby("rule")}
    for rival in sorted({*map(str, sides)} - {"by loss"}):
        show_interval(f"{target}, against {rival}", difference(sides["by loss"], sides[rival]))
for rule, side in fits.groupby("rule"):
    decades = side.groupby(["target", "method"])["alpha"].agg(lambda a: np.log10(a).std())
    flagged = (side["at_edge"] != "").mean()
    show(str(rule), f"deviation of log10 alpha {decades.mean():.2f}", f"flagged {flagged:.0%}")
