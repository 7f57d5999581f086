"""The schedule gives the jobs that are due their order, their groups and their requests."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import ceil

from headstart import gpus
from headstart.jobs.costs import Costs
from headstart.jobs.job import Cost, Job
from headstart.jobs.plan import Plan
from headstart.jobs.workspace import JobId
from headstart.progress import progress
from headstart.study.schema import Study

STARTING_SECONDS = 0.5
# Snakemake checks a group in a time that grows with the square of its size.
GROUP_SECONDS, GROUP_JOBS = 1200, 100
LEAST_MINUTES, TIME_MARGIN = 10, 3


def in_words(seconds: float) -> str:
    if seconds < 3600:
        return f"{seconds / 60:.1f} minutes ({seconds / 3600:.2f} hours)"
    return f"{seconds / 3600:,.1f} hours"


def jobs_at_once(study: Study, cores: int) -> int:
    """Returns how many training jobs this machine runs side by side."""
    by_cores = max(1, cores // study.threads)
    # Jobs that share a GPU take turns on it, so `auto` is not counted on to be quicker.
    sharing = study.jobs_per_gpu if isinstance(study.jobs_per_gpu, int) else 1
    return min(by_cores, len(gpus.offered(study.device)) * sharing or by_cores)


class Schedule:
    def __init__(self, plan: Plan, due: Sequence[Job], costs: Costs, pace: float = 1.0) -> None:
        """Each of `due` comes after those that it needs. `pace` scales the time of training."""
        self._plan, self._due, self._costs, self._pace = plan, due, costs, pace
        self._slurm = plan.study.slurm

    @cached_property
    def costs(self) -> dict[JobId, Cost]:
        return {job.id: job.cost(self._costs) for job in progress(self._due, "timing: job")}

    def seconds(self, job: Job) -> float:
        return STARTING_SECONDS + self.costs[job.id].seconds * (self._pace if job.trains else 1)

    @cached_property
    def chains(self) -> dict[JobId, float]:
        """For each job, these are the seconds of the longest line of jobs that starts with it."""
        chains = defaultdict[JobId, float](float)
        for job in reversed(self._due):
            chains[job.id] += self.seconds(job)
            for need in self._plan.needs(job):
                chains[need] = max(chains[need], chains[job.id])
        return chains

    def seconds_in_all(self, at_once: int) -> float:
        return max([sum(map(self.seconds, self._due)) / at_once, *self.chains.values()])

    @cached_property
    def groups(self) -> dict[JobId, tuple[str, list[Job]]]:
        """Short jobs that train share a submission, whose name and members these are.

        Members wait for the same long jobs. So no group waits for itself, or for long in vain.
        """
        longest = min(GROUP_SECONDS, 60 * self._slurm.max_minutes / TIME_MARGIN)
        most_jobs = min(GROUP_JOBS, self._slurm.max_minutes)  # as each asks for whole minutes
        groups: dict[JobId, tuple[str, list[Job]]] = {}
        waits_for: dict[JobId, frozenset[JobId]] = {}
        filling: dict[frozenset[JobId], tuple[tuple[str, list[Job]], float]] = {}
        for number, job in enumerate(job for job in self._due if job.trains):
            earlier = frozenset[JobId]().union(*(waits_for.get(need, ()) for need in job.needs))
            is_long = (seconds := self.seconds(job)) > longest / 2
            waits_for[job.id] = earlier | {job.id} if is_long else earlier
            if not is_long:
                group, filled = filling.get(earlier, (("", []), longest))
                if filled + seconds > longest or len(group[1]) == most_jobs:
                    group, filled = (f"short{number}", []), 0.0
                group[1].append(job)
                groups[job.id], filling[earlier] = group, (group, filled + seconds)
        return {name: group for name, group in groups.items() if len(group[1]) > 1}

    def megabytes(self, job: Job, attempt: int) -> int:
        return round(self._costs.megabytes(job) * (attempt + 1) / 2)

    def minutes(self, job: Job, attempt: int) -> int:
        """A group asks for the sum of its members' minutes."""
        sharing = len(self.groups[job.id][1]) if job.id in self.groups else 1
        minutes = LEAST_MINUTES / sharing + TIME_MARGIN * self.seconds(job) / 60
        return min(ceil(minutes) * 2 ** (attempt - 1), self._slurm.max_minutes // sharing)
