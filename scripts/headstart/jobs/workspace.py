"""Where a study's files go."""

from pathlib import Path

from headstart.study.fields import Settings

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

    def downloaded(self, job: JobId) -> Path:
        return self.folder(job) / DOWNLOADED

    def job_file(self, job: JobId) -> Path:
        return self.results / "jobs" / f"{job}.json"

    def log(self, job: JobId) -> Path:
        return self.results / "logs" / f"{job}.log"

    @property
    def problems(self) -> Path:
        """Where steps leave their messages about bad input, for the end of the run."""
        return self.results / "logs" / "problems"
