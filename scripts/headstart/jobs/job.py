"""Every kind of job has a name, the jobs that it reads, a step that runs it, and a cost.

A job holds every setting that its result depends on and no other, among them the names of the jobs
that it reads. Its name is their fingerprint, so a change reruns exactly what depends on it.
"""

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from headstart.jobs.settings_fingerprint import fingerprinted
from headstart.jobs.store import Store
from headstart.jobs.workspace import JobId, Workspace
from headstart.storage import digest
from headstart.study.fields import Settings
from headstart.study.recipe import Recipe

if TYPE_CHECKING:
    from headstart.jobs.costs import Costs

# Raise when the training loop's, the augmentation's or an architecture's numbers change.
TRAINING_VERSION = 2
KINDS: dict[str, type["Job"]] = {}  # by step, in the order of their definitions

Inputs = dict[str, list[JobId | None]]


class Cost(NamedTuple):
    seconds: float = 0.0
    disk: float = 0.0
    final_fits: int = 0
    cv_fits: int = 0
    megabytes: float = 0.0  # of memory, beside that of its libraries and its networks


class Job(Settings):
    step: ClassVar[str]  # which is also the name of its rule
    runner: ClassVar[str]  # module:function, imported only in the process that runs the job
    version: ClassVar[object] = 1
    waits_for_check: ClassVar[bool] = False
    trains: ClassVar[bool] = False  # or otherwise runs a network on the data, and so wants a GPU
    # Where its result is made: in its output, in the study's store, or where all studies find it.
    made_in: ClassVar[Literal["output", "store", "shared"]] = "output"
    not_fingerprinted: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "step" in vars(cls):
            KINDS[cls.step] = cls

    @property
    def label(self) -> str:
        """This makes the output's name readable. It may use only fingerprinted settings."""
        return ""

    @property
    def fingerprinted(self) -> list[object]:
        return [self.version, fingerprinted(self)]

    @cached_property
    def id(self) -> JobId:
        label = re.sub(r"[^A-Za-z0-9.-]+", "_", self.label.replace("%", "pct"))[:60]
        return f"{self.step}/{label}{'-' if label else ''}{digest(self.fingerprinted)}"

    @property
    def log_name(self) -> str:
        return self.id

    def fields(self, **changes: object) -> dict[str, Any]:
        """Returns this job's settings, from which to make another."""
        return {name: getattr(self, name) for name in type(self).model_fields} | changes

    def reads(self) -> Inputs:
        """Returns the jobs whose outputs it reads, under the names that its rule gives them."""
        return {}

    @cached_property
    def needs(self) -> list[JobId]:
        return list(dict.fromkeys(job for jobs in self.reads().values() for job in jobs if job))

    def networks(self) -> list[tuple[JobId, Recipe]]:
        """Returns the sources that it runs, each with the recipe that decides its memory."""
        return []

    def cost(self, costs: "Costs") -> Cost:
        """Counts its work, at the speeds that `costs` assumes or has measured."""
        return Cost()


class Cell(Settings):
    """A cell is a job under the names that the study gives to its parts."""

    job: JobId
    experiment: str
    source: str
    source_net: int
    target: str
    spc: str
    variant: str = ""
    method: str = ""
    picks: bool = False  # whether its experiment picks a method by cross-validation
    only_if_picked: bool = False  # for a table that leaves its method out


class Context(Settings):
    """The context says how and where a job runs, which does not change what it is."""

    workspace: Workspace
    device: str = "auto"
    threads: int = 1
    jobs_per_gpu: int | Literal["auto"] = "auto"
    memory_note: Path | None = None  # of how much of a GPU such a job has needed
    save_minutes: float = 2.0
    forced_by: str = ""  # the run that asked for the job to be done afresh

    @cached_property
    def store(self) -> Store:
        return Store(self.workspace.store, self.forced_by)
