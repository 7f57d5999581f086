"""Stored results are reused until a version changes, so changed numbers need a new version.

After raising one, `HEADSTART_RECORD=1 pytest tests/test_reference_values.py` records its numbers.
Numbers that are recorded for a version are never replaced.
"""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

from builders import METHODS, plan_of, run, study
from comparisons import train_briefly
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split
from headstart.jobs.records import (
    SELECTION_FILE,
    SOURCE_TASK_FILE,
    FitRecord,
    Selection,
    SourceTaskScores,
)
from headstart.models.checkpoints import load_tensors
from headstart.study.card import WEIGHTS_FILE
from headstart.study.declarations import declaration

LATER_STEPS = ("select", "represent", "represent_fit", "probe", "refit", "search")
REFERENCE = Path(__file__).with_name("reference_values.json")


def numbers_of(job, folder):
    if job.step == "pack":
        return [float(read_pack(folder).pixels.std())]
    if job.step == "split":
        return Split.read(folder / SPLIT_FILE).fold(0, 2)[1].rows[:4]
    if job.step == "finetune":
        fit = next(folder.glob("fit-*.json"))
        return FitRecord.read(fit).losses or [
            pd.read_csv(fit.with_suffix(".csv"))["confidence"].mean()
        ]
    if job.step == "select":
        scores = Selection.read(folder / SELECTION_FILE).candidates
        return [value for each in scores for value in (each.log_me, each.probe_loss, each.cv_loss)]
    if job.step == "probe":
        scores = SourceTaskScores.read(folder / SOURCE_TASK_FILE)
        return [scores.untouched, scores.positive]
    if job.step in ("represent", "represent_fit"):
        with h5py.File(folder / "representations.h5") as file:
            return [float(np.mean(part)) for part in file["pooled"].values()]
    if job.step in ("refit", "search"):
        return [float(load_tensors(folder / WEIGHTS_FILE)["weight"].norm())]
    return pd.read_csv(next(folder.glob("*.csv"))).iloc[-1, 1:].tolist()


def test_numbers_change_only_with_a_version(workdir, digits, monkeypatch):
    # Few steps, so that rounding on another processor cannot grow.
    recipe = {"epochs": 3, "image_size": 12, "lr": 0.05, "precision": "float32"}
    recipe |= {"flip": True, "balance": False}
    alphas = {name: declaration(name).alphas[-1] for name in METHODS if declaration(name).alphas}
    alphas["probe"] = 1
    content = study(methods=METHODS, alpha=alphas, recipe=recipe, checkpoints=0)
    content["sources"]["own"]["pretrain"] |= {"spc": 8, "recipe": recipe}
    # And one with the defaults, on unequal classes.
    kept = (digits["y_train"] == 5) | (np.arange(300) < 60)
    np.savez("unequal.npz", x=digits["x_train"][kept], y=digits["y_train"][kept])
    content["datasets"]["unequal"] = {"path": "unequal.npz", "classes": [5, 6, 7]}
    defaults = {"targets": "unequal", "spc": "all", "methods": ["none", "probe"]}
    defaults["recipe"] = recipe | {"flip": "auto", "balance": True}
    content["experiments"]["unequal"] = content["experiments"]["main"] | defaults
    of_fits = plan_of(content).jobs

    # The steps that choose, show and export.
    content["experiments"]["chosen"] = content["experiments"]["main"] | {"select": True}
    content["experiments"]["chosen"] |= {"methods": ["tred", "tred-"], "checkpoints": [0, 2]}
    content["tables"] = {
        "ranking": {"kind": "ranking", "experiments": "chosen"},
        "ablated": {"kind": "ablation", "experiments": "chosen", "probe": "low"},
    }
    content["figures"] = {"fig5": {"kind": "spectrum", "experiments": "chosen"}}
    content["figures"]["tuned"] = {"kind": "spectrum", "experiments": "main", "fine_tuned": "none"}
    run(
        content := content | {"export": {"experiment": "unequal"}},
        "ranking",
        "ablated",
        "fig5",
        "tuned",
        "model",
    )

    # With short fine-tuning and time for all, a search depends on no timing.
    train_briefly(monkeypatch)
    monkeypatch.setattr("headstart.transfer.target.precision", lambda *_: torch.float32)
    [weights] = Path("results/mini/work/pretrain").glob("*/epoch-0.safetensors")
    compared = study() | {"name": "compared", "experiments": {}}
    compared["sources"]["own"] = {"model": "wrn-10-1", "weights": str(weights)}
    run(compared := compared | {"compare": {"target": "high", "sources": "own", "image_size": 12}})

    versions, found = {}, {}
    for plan in map(plan_of, (content, compared)):
        for job in plan.jobs.values():
            if not job.trains and job.step not in ("pack", "split"):
                continue
            # A job's numbers may also change with the version of any step before it.
            its = {f"{job.step} {job.version}"}
            if job.step == "finetune":
                its.add(f"method {job.method.name} {job.method.version}")
            versions[job.id] = its.union(*(versions.get(need, ()) for need in job.needs))
            if (job.id in of_fits and plan.study.name == "mini") or job.step in LATER_STEPS:
                key = "; ".join(sorted(versions[job.id]))
                found.setdefault(key, []).extend(numbers_of(job, plan.workspace.folder(job.id)))

    recorded = json.loads(REFERENCE.read_text())
    if os.environ.get("HEADSTART_RECORD"):
        recorded = {key: recorded.get(key, numbers) for key, numbers in found.items()}
        REFERENCE.write_text(json.dumps(recorded, indent=1) + "\n")
    assert found.keys() == recorded.keys(), "record the new version's numbers"
    for key, numbers in found.items():
        assert numbers == pytest.approx(recorded[key], rel=2e-3, abs=1e-5), (
            f"raise a version: {key}"
        )
