"""False alarms on real fits: plain fine-tuning against itself, under other training seeds."""

from itertools import combinations
from pathlib import Path

import numpy as np
import yaml

from bench.measuring import ROOT, Bench, run_study, show
from headstart.analysis.fits import read_fits
from headstart.analysis.verdicts import BETTER, WORSE, verdicts
from headstart.jobs.plan import Plan
from headstart.study.schema import Study

ARMS, SEEDS, STUDIES = 9, 15, 150
METHOD = """
from dataclasses import replace

from headstart.methods.base import Method


class Reseeded(Method):
    title = "Reseeded"
    options = {"stream": 1}

    def __init__(self, task):
        super().__init__(replace(task, seed=task.seed + 1000 * int(task.options["stream"])))
"""


def alarms(bench: Bench) -> None:
    """Each made-up study draws 3 of the seeds, and deals their fits to the arms anew."""
    Path("reseeded.py").write_text(METHOD)
    study = yaml.safe_load((ROOT / "config.yaml").read_text())
    arms, seeds = (2, 3) if bench.tiny else (ARMS, SEEDS)
    main = {key: study["experiments"]["main"][key] for key in ("sources", "checkpoints", "targets")}
    main |= {"methods": "reseeded.py", "vary": {"reseeded.py.stream": [*range(1, arms + 1)]}}
    main |= {"spc": [3] if bench.tiny else [3, 5, 10, 20], "seeds": seeds}
    main["recipe"] = {"epochs": 1 if bench.tiny else 16, "batch_size": 20, "lr": 0.05}
    study |= {"name": "alarms", "experiments": {"main": main}, "tables": {}, "figures": {}}
    run_study(study, "collect")
    plan = Plan(Study.model_validate(study))
    fits, random = read_fits(plan.collect.cells, plan.workspace), np.random.default_rng(0)
    triples, alarmed, covered, widths = [*combinations(range(seeds), 3)], [], [], []
    for _ in range(1 if bench.tiny else STUDIES):
        drawn = fits[fits["seed"].isin(triples[random.integers(len(triples))])]
        dealt = drawn.groupby(["spc", "seed"])["variant"].transform(random.permutation)
        rows = verdicts(drawn.assign(variant=dealt), {"main": "reseeded.py"}, "variant")
        rows = rows[rows["headline"] == bench.tiny]  # those within tasks
        is_wrong = rows["verdict"].isin([BETTER, WORSE])
        alarmed.append(is_wrong.any())
        covered.append(1 - is_wrong.mean())
        widths.append((rows["high"] - rows["low"]).median() / 2)
    show(
        f"{len(alarmed)} studies from {len(fits)} fits",
        f"false alarms {np.mean(alarmed):.1%}",
        f"coverage {np.mean(covered):.1%}",
        f"median interval ±{np.median(widths):.1f}",
    )
