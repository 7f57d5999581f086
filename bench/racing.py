"""What it costs to end a cross-validation early."""

from pathlib import Path

import pandas as pd

from bench.measuring import Bench, run_study, show, show_paired
from bench.studies import SHORT, on_birds


def racing(bench: Bench) -> None:
    """The race finds its folds among the full grid's, so only its final fits may be new."""
    methods, recipe = ["l2", "l2sp", "at", "features"], SHORT | {"image_size": 64}
    settings = {"sources": "resnet18.tv_in1k", "spc": 9, "seeds": 10, "methods": methods}
    study = on_birds(bench, "racing", 10, recipe=recipe, **settings)
    main = study["experiments"]["main"]
    study["experiments"] = {"grid": main | {"drop_losers": False}}
    run_study(study, "collect")
    before = {*Path("results/racing/work/finetune").glob("*/cv/*")}
    study["experiments"]["race"] = main
    run_study(study, "collect")
    raced = {*Path("results/racing/work/finetune").glob("*/cv/*")} - before
    fits = pd.read_csv("results/racing/fits.csv").set_index(["experiment", "method", "seed"])
    race, grid = fits.loc["race"], fits.loc["grid"]
    show("fits of folds", f"{len(raced)} of {len(before)}")
    show("the same alpha", f"{(race['alpha'] == grid['alpha']).sum()} of {len(grid)}")
    means = (side["accuracy"].groupby("seed").mean().tolist() for side in (race, grid))
    show_paired("race, full grid", *means)
