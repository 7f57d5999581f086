"""Where a study's files go."""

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

    def folder(self, job: JobId) -> Path:
        """A job's output. Downloads are shared between studies."""
        return (self.data if job.startswith("download/") else self.results / "work") / job

    def unfinished(self, job: JobId) -> Path:
        return Path(f"{self.folder(job)}.unfinished")

    def downloaded(self, job: JobId) -> Path:
        return self.folder(job) / DOWNLOADED

    def job_file(self, job: JobId) -> Path:
        return self.results / "jobs" / f"{job}.json"

    def bundle_file(self, bundle: JobId) -> Path:
        return self.results / "jobs" / "bundles" / f"{bundle}.json"

    def receipt(self, bundle: JobId) -> Path:
        return self.results / "jobs" / "receipts" / bundle

    def sheet(self, table: str) -> Path:
        """A table as the report reads it."""
        return self.results / "work" / "sheets" / f"{table}.json"

    def log(self, job: JobId) -> Path:
        return self.results / "logs" / f"{job}.log"

    @property
    def essences(self) -> Path:
        return self.results / "work" / "essences"

    @property
    def stamps(self) -> Path:
        return self.results / "work" / "stamps"

    @property
    def sides(self) -> Path:
        return self.results / "work" / "sides"

    @property
    def model(self) -> Path:
        return self.results / "model"

    @property
    def summary(self) -> Path:
        return self.results / "summary.txt"

    @property
    def partial(self) -> Path:
        return self.results / "partial"

    @property
    def problems(self) -> Path:
        """Where steps leave their messages about bad input, for the end of the run."""
        return self.results / "logs" / "problems"

    def told(self) -> list[str]:
        """The problems of this run, each once."""
        return sorted(path.read_text(encoding="utf-8") for path in self.problems.glob("[!.]*"))


def workspace_named(name: str, data_dir: str = "data") -> Workspace:
    return Workspace(results=Path("results", name), data=Path(data_dir).expanduser())


def workspace_of(study: "Study") -> Workspace:
    return workspace_named(study.name, study.data_dir)
