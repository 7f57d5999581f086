"""`python -m bench.claims STUDY` gives the intervals of claims that a study's verdicts lack.

STUDY is tred-small, gutstein-small or crossed, once it has run. Each interval stands alone, so it
is neither pooled nor corrected.
"""

import sys

import pandas as pd

from bench.measuring import ROOT, show
from headstart.analysis.contrasts import contrast
from headstart.analysis.fits import read_fits
from headstart.analysis.intervals import Contrast, interval
from headstart.analysis.tasks import by_checkpoint
from headstart.jobs.plan import Plan
from headstart.study.load import load_study

# Each column has one value or list of values, or a pair of which the second is subtracted.
CLAIMS: dict[str, dict[str, dict[str, object]]] = {
    "tred-small": {
        **{
            f"{method} over l2, at 15% less at 50%": {
                "experiment": "rates",
                "method": (method, "l2"),
                "spc": ("15%", "50%"),
            }
            for method in ("tred", "bss")
        },
        **{
            f"alpha × 100, tred less delta, {target}": {
                "experiment": f"{target} sweep",
                "method": ("tred", "delta"),
                "alpha_scale": (100, 1),
            }
            for target in ("birds", "flowers")
        },
    },
    "gutstein-small": {
        "last epoch, over no transfer": {"experiment": "repeated", "checkpoint": ("25", "0")},
        "loss, at 20 SPC less at 10": {
            "experiment": ("more images", "repeated"),
            "checkpoint": ("5", "best"),
        },
        "loss, with repeats less without": {
            "experiment": ("repeated", "cut"),
            "checkpoint": ("5", "best"),
        },
        "delayed drops, over the usual": {
            "experiment": ("delayed", "repeated"),
            "checkpoint": ["10", "15", "20", "25"],
        },
    },
    "crossed": {
        "loss of the probe": {
            "experiment": "crossed",
            "method": "probe",
            "checkpoint": ("5", "25"),
        },
        **{
            f"epoch 25 with {method}, over epoch 5": {
                "experiment": "crossed",
                "start": (f"25 {method}", "5 none"),
            }
            for method in ("l2sp", "features")
        },
    },
}


def weighted(fits: pd.DataFrame, claim: dict[str, object]) -> pd.DataFrame:
    """Returns the claim's fits, with weights that sum to 1 or −1 in each of its terms."""
    terms = [(1, fits)]
    for column, wanted in claim.items():
        sides = wanted if isinstance(wanted, tuple) else (wanted,)
        terms = [
            (sign * (-1) ** place, term[term[column].isin(pd.Series(side))])
            for sign, term in terms
            for place, side in enumerate(sides)
        ]
    return pd.concat(term.assign(weight=sign / len(term)) for sign, term in terms)


def show_interval(what: str, found: Contrast) -> None:
    gain, half = found.difference, interval(found).half_width
    show(what, f"{gain:+.2f} ({gain - half:+.2f} to {gain + half:+.2f})")


if __name__ == "__main__":
    plan = Plan(load_study([ROOT / f"studies/{sys.argv[1]}.yaml"]))
    fits = by_checkpoint(read_fits(plan.collect.cells, plan.workspace))
    fits["start"] = fits["checkpoint"] + " " + fits["method"]
    for name, claim in CLAIMS[sys.argv[1]].items():
        chosen = weighted(fits, claim)
        show_interval(name, contrast(chosen, chosen["weight"].to_numpy()))
