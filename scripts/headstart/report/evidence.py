"""The report's sections on the images and on the exported model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from matplotlib.figure import Figure

from headstart.data.audit import AUDIT_FILE, Audit
from headstart.data.packed import read_pack
from headstart.export.wording import cautions, findings
from headstart.jobs.records import OUTCOME_FILE, Estimate, Outcome
from headstart.report.formats import as_csv
from headstart.report.inline import embedded
from headstart.report.scores import pictures, scores_section
from headstart.report.sheet import ABSENT, cells_of, interval, signed
from headstart.report.speed import speed_section
from headstart.study.fields import ALL
from headstart.study.outputs import PAGE_WIDTH

MOST_LISTED = 200


def _listed(lines: list[str], whole_list: Path) -> list[str]:
    more, place = len(lines) - MOST_LISTED, "/".join(whole_list.parts[-4:])
    return lines[:MOST_LISTED] + [f"… and {more:,} more, in {place}"] * (more > 0)


def audit_section(name: str, folder: Path) -> dict[str, Any]:
    audit = Audit.read(folder / AUDIT_FILE)
    copies = [
        " = ".join(f"{file} ({label}{', test' * is_test})" for file, label, is_test in alike[:10])
        for alike in audit.copies
    ]
    lists = {
        "Unreadable, and skipped": audit.skipped,
        "Copies of one picture": copies,
        "Not trained on: copies or group-mates of test images": audit.leaks,
        "Not trained on: copies with different labels": audit.conflicts,
        **{remark.capitalize(): names for remark, names in audit.remarks.items()},
    }
    counts = [[label, f"{train:,}", f"{test:,}"] for label, (train, test) in audit.counts.items()]
    return {
        "name": name,
        "findings": list(audit.findings()),
        "counts": cells_of([["Class", "Training images", "Test images"], *counts]),
        "lists": {
            title: _listed(lines, folder / AUDIT_FILE) for title, lines in lists.items() if lines
        },
    }


def _spc_figure(points: list[tuple[float, float]], measure: str) -> Figure:
    figure = Figure((0.72 * PAGE_WIDTH, 2.6), layout="constrained")
    axes = figure.add_subplot()
    ticks, scores = zip(*points, strict=True)
    axes.plot(ticks, scores, marker="o")
    axes.set(xscale="log", xlabel="Training images per class", ylabel=f"{measure} (%)")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    return figure


def would_labels_pay(rise: Estimate | None) -> str:
    if rise is None:  # as in a model of format 1
        return "The probe's held-out accuracy. With so few images, a rise may be noise."
    advice = "So the curve does not show that more labels would pay."
    return (
        f"The probe's held-out accuracy with all images is {signed(rise.value, 1)} points from "
        f"its best with fewer (95% interval {interval(rise.low, rise.high, 1)}). "
        + ("It is still rising, so more labels should pay." if rise.low > 0 else advice)
    )


def _more_labels(outcome: Outcome, fits: pd.DataFrame) -> dict[str, Any] | None:
    if len(points := outcome.by_spc) > 1:
        note = would_labels_pay(outcome.last_rise)
        return {"figure": embedded(_spc_figure(points, "Held-out accuracy")), "note": note}
    if fits.empty or fits["spc"].nunique() < 2:
        return None
    means = fits.groupby("spc")[["n_train", "accuracy"]].mean().sort_values("n_train")
    points = [
        (round(images / len(outcome.classes), 1), score) for images, score in means.to_numpy()
    ]
    note = "The mean of the fits with the winner's source and method."
    return {"figure": embedded(_spc_figure(points, "Accuracy")), "note": note}


def suspects_csv(made: Path, pack_folder: Path) -> str:
    outcome, names = Outcome.read(made / OUTCOME_FILE), read_pack(pack_folder).names
    rows = [
        (
            names[s.row],
            *(outcome.classes[c] for c in (s.label, s.predicted)),
            s.confidence,
            s.strength,
        )
        for s in outcome.suspects
    ]
    columns = ["path", "given_label", "likely_label", "confidence", "strength"]
    return as_csv(pd.DataFrame(rows, columns=columns), "%.4f")


def winner_study(made: Path, study: dict[str, Any]) -> str:
    """Returns a study file that trains each network of a search's winner, with several seeds."""
    compare = study["compare"]
    shared = {"targets": compare["target"], "spc": compare.get("spc", ALL), "seeds": 3}
    experiments = Outcome.read(made / OUTCOME_FILE).experiments
    content = {
        "name": f"{study['name']}-winner",
        **{
            key: study[key] for key in study if key in ("datasets", "sources", "data_dir", "device")
        },
        "experiments": {name: shared | settings for name, settings in experiments.items()},
    }
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)


def model_section(made: Path, pack_folder: Path, fits: pd.DataFrame) -> dict[str, Any]:
    outcome, pack = Outcome.read(made / OUTCOME_FILE), read_pack(pack_folder)

    def shown(row: int) -> tuple[str, np.ndarray]:
        return pack.names[row], pack.image(row)

    tried = [
        [
            candidate.what,
            ABSENT if candidate.accuracy is None else f"{candidate.accuracy:.1f}",
            f"{candidate.images:,}" if candidate.images else ABSENT,
            candidate.remark,
        ]
        for candidate in outcome.tried
    ]
    alike = (fits[list(outcome.cell)] == pd.Series(outcome.cell, dtype=object)).all(axis=1)
    return {
        "findings": findings(outcome),
        "cautions": cautions(outcome),
        "tried": cells_of([["Candidate", "Held-out accuracy (%)", "Images", "Remark"], *tried]),
        "notes": outcome.notes,
        "speed": speed_section(outcome),
        "scores": scores_section(outcome, shown),
        "unfamiliar": outcome.unfamiliar,
        "tests": len(outcome.labels),
        "suspects": pictures(outcome.suspects, outcome.classes, shown),
        "suspected": len(outcome.suspects),
        "more_labels": _more_labels(outcome, fits[alike & (fits["alpha_scale"] == 1)]),
    }
