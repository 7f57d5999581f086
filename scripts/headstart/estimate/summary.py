"""The text that `headstart plan` prints."""

from collections import defaultdict

import pandas as pd

from headstart.estimate.costs import Estimator
from headstart.jobs import drawn
from headstart.jobs.plan import Plan
from headstart.jobs.steps import STEPS
from headstart.progress import progress
from headstart.training.device import describe


def _duration(seconds: float) -> str:
    if seconds < 3600:
        return f"{seconds / 60:.1f} minutes ({seconds / 3600:.2f} hours)"
    return f"{seconds / 3600:,.1f} hours"


def summary(plan: Plan, wanted: list[drawn.Result], cores: int) -> str:
    estimator, rows = Estimator(plan), []
    ends = defaultdict[str, float](float)  # when each job could end, given any number of cores
    for job in progress(plan.outdated(wanted), "timing: job"):
        cost = estimator.cost(job)
        ends[job.id] = cost.seconds + max((ends[need] for need in plan.needs(job)), default=0.0)
        rows.append({"rule": job.step, "jobs": 1, **cost._asdict()})
    if not rows:
        return f"Nothing is left to do in {plan.study.name}."

    rules = pd.DataFrame(rows).groupby("rule").sum()
    rules = rules.loc[[step for step in STEPS if step in rules.index]]
    rules.loc["total"] = total = rules.sum()
    table = pd.DataFrame(
        {
            "jobs": rules["jobs"].map("{:,.0f}".format),
            "job hours": (rules["seconds"] / 3600).map("{:,.2f}".format),
            "disk (GB)": (rules["disk"] / 1e9).map("{:,.2f}".format),
        }
    )
    at_once = 1 if estimator.device.type == "cuda" else max(1, cores // plan.study.threads)
    seconds = max(total["seconds"] / at_once, *ends.values())
    return (
        f"Left to do in {plan.study.name}:\n\n{table.to_string(index_names=False)}\n\n"
        f"Fits: {total['final_fits']:,.0f} final, "
        f"and {total['cv_fits']:,.0f} in cross-validation.\n"
        f"Estimated time: {_duration(seconds)} on this {describe(estimator.device)}, "
        f"with {at_once} job{'s' * (at_once > 1)} at a time. Downloads come on top."
    )
