"""Short jobs gathered into bundles, each of which is one job to Snakemake and to SLURM.

Snakemake's own groups would not do: a group asks for a GPU for each member, and starts every
member in a new process.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from headstart.jobs import specs
from headstart.jobs.workspace import JobId
from headstart.storage import digest

Needs = Mapping[JobId, Sequence[JobId]]


@dataclass(frozen=True)
class Bundle:
    jobs: list[specs.Job]  # each after those of the bundle that it needs

    @cached_property
    def id(self) -> JobId:
        """It starts with the name of the rule that runs it."""
        if len(self.jobs) == 1:
            return self.jobs[0].id
        steps = [job.step for job in self.jobs]
        rule = specs.Finetune.step if specs.Finetune.step in steps else steps[0]
        return f"{rule}/{len(steps)}-jobs-{digest([job.id for job in self.jobs])}"


def _families(jobs: Sequence[specs.Job], needs: Needs) -> list[list[specs.Job]]:
    """Jobs that are linked by needing each other, such as a disentangler and its fits."""
    family_of: dict[JobId, list[specs.Job]] = {}
    for job in jobs:
        linked = {id(family_of[n]): family_of[n] for n in needs[job.id] if n in family_of}
        family = [*(member for own in linked.values() for member in own), job]
        family_of |= {member.id: family for member in family}
    return list({id(family): family for family in family_of.values()}.values())


def bundled(
    jobs: Sequence[specs.Job], needs: Needs, seconds: Callable[[specs.Job], float], most: float
) -> dict[JobId, Bundle]:
    """Each job's bundle, of up to `most` seconds. `needs` are the unfinished ones.

    A bundle takes whole families that wait for the same jobs. So nothing but tables and figures
    ever waits for a job that it does not need, and one failure holds back no other fit.
    """
    bundle_of = {job.id: Bundle([job]) for job in jobs}
    for kind in ("weights", "splits", "fits"):
        shelves = defaultdict[Hashable, list[list[specs.Job]]](lambda: [[]])
        filled = defaultdict[Hashable, float](float)
        for family in _families([job for job in jobs if job.bundled_as == kind], needs):
            if (length := sum(map(seconds, family))) > most:
                continue
            outside = {need for job in family for need in needs[job.id]} - {j.id for j in family}
            waits_for = frozenset(bundle_of[need].id for need in outside)
            if filled[waits_for] + length > most:
                shelves[waits_for].append([])
                filled[waits_for] = 0.0
            shelves[waits_for][-1] += family
            filled[waits_for] += length
        for members in (members for shelf in shelves.values() for members in shelf):
            bundle_of |= dict.fromkeys((job.id for job in members), Bundle(members))
    return bundle_of
