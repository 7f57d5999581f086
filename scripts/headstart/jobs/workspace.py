"""The workspace says where a study's files go."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.study.fields import Settings

if TYPE_CHECKING:
    from headstart.study.schema import Study

# A job's step and fingerprint, such as `pack/146px-0c1f…`. It names no folder outside the
# study, so a study can be moved or renamed.
JobId = str
DOWNLOADED = "files"


class Workspace(Settings):
    results: Path
    data: Path

    @cached_property
    def work(self) -> Path:
        return self.results / "work"

    def folder(self, job: JobId) -> Path:
        """Returns a job's output, which Snakemake may delete."""
        return self.work / job

    def shared(self, job: JobId) -> Path:
        """Returns where a download, or published weights, lie for all studies. Weights stay out
        of `data`, which may well be the name of a user's dataset."""
        return (self.data if job.startswith("download/") else self.results.parent / ".shared") / job

    def downloaded(self, job: JobId) -> Path:
        return self.shared(job) / DOWNLOADED

    def job_file(self, job: JobId) -> Path:
        return self.results / "jobs" / f"{job}.json"

    def sheet(self, table: str) -> Path:
        """Returns the file of a table as the report reads it."""
        return self.work / "sheets" / f"{table}.json"

    def log(self, job: JobId) -> Path:
        return self.logs / f"{job}.log"

    def error_file(self, job: JobId) -> Path:
        """It is there from a job's start until its success, and empty unless the job said more."""
        return self.logs / f"{job}.error"

    @property
    def logs(self) -> Path:
        return self.results / "logs"

    @property
    def store(self) -> Path:
        return self.work / "store"

    @property
    def stamps(self) -> Path:
        return self.work / "stamps"

    @property
    def sides(self) -> Path:
        return self.work / "sides"

    @property
    def checkpoints(self) -> Path:
        return self.results / "checkpoints"

    @property
    def model(self) -> Path:
        return self.results / "model"

    @property
    def first_model(self) -> Path:
        return self.results / "first-model"

    @property
    def summary(self) -> Path:
        return self.results / "summary.txt"

    @property
    def partial(self) -> Path:
        return self.results / "partial"


def workspace_named(name: str, data_dir: str = "data") -> Workspace:
    return Workspace(results=Path("results", name), data=Path(data_dir).expanduser())


def workspace_of(study: "Study") -> Workspace:
    return workspace_named(study.name, study.data_dir)
