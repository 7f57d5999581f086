"""This is the text that `headstart plan` prints."""

import pandas as pd

from headstart.estimate.measured_costs import MeasuredCosts
from headstart.estimate.power import power
from headstart.jobs.plan import Plan
from headstart.jobs.results import Result
from headstart.jobs.scheduling import Schedule, in_words, jobs_at_once
from headstart.training.device import describe


def summary(plan: Plan, wanted: list[Result], cores: int) -> str:
    if not (due := plan.outdated(wanted)):
        return f"Nothing is left to do in {plan.study.name}."
    at_once = jobs_at_once(plan.study, cores)  # before the timing takes a GPU and hides the others
    schedule = Schedule(plan, due, costs := MeasuredCosts(plan))
    rows = [
        {"rule": job.step, "jobs": 1, **schedule.costs[job.id]._asdict()}
        | {"seconds": schedule.seconds(job)}
        | ({"disk": 0} if plan.workspace.shared(job.id).exists() else {})
        for job in due
    ]
    rules = pd.DataFrame(rows).groupby("rule", sort=False).sum()
    rules.loc["total"] = total = rules.sum()
    table = pd.DataFrame(
        {
            "jobs": rules["jobs"].map("{:,.0f}".format),
            "job hours": (rules["seconds"] / 3600).map("{:,.2f}".format),
            "disk (GB)": (rules["disk"] / 1e9).map("{:,.2f}".format),
        }
    )
    return (
        f"Left to do in {plan.study.name}:\n\n{table.to_string(index_names=False)}\n\n"
        f"{power(plan, costs, {cell.experiment for job in wanted for cell in job.cells})}"
        f"Fits: {total['final_fits']:,.0f} final, "
        f"and {total['cv_fits']:,.0f} in cross-validation.\n"
        f"Estimated time: {in_words(schedule.seconds_in_all(at_once))} on this "
        f"{describe(costs.device)}, with {at_once} job{'s' * (at_once > 1)} at a time. "
        "Downloads come on top."
    )
