"""Runs one job, with or without Snakemake: `python -m headstart.step JOB_FILE`."""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.errors import InputError
from headstart.jobs.specs import STEPS, Context, Job, Result
from headstart.storage import digest, write_text

if TYPE_CHECKING:
    from headstart.jobs.plan import Plan


def run_job(job: Job, context: Context) -> None:
    module, function = job.runner.split(":")
    run = getattr(import_module(module), function)
    if isinstance(job, Result):
        stamp = job.stamp(context.workspace)
        for earlier in stamp.parent.glob("*"):
            earlier.unlink()
        run(job, context)
        write_text(stamp, "")
        return
    # The output appears whole, by a rename. Until then Snakemake does not know the folder, so
    # what a killed job had finished is still there for the next attempt.
    folder = context.workspace.folder(job.id)
    unfinished = folder.with_name(f"{folder.name}.unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    run(job, context, unfinished)
    write_text(unfinished / "job.json", job.model_dump_json(indent=1))
    unfinished.rename(folder)


def run_in_turn(plan: "Plan", targets: list[str]) -> None:
    """Runs a study, or the named tables and figures of it, where there is no Snakemake."""
    jobs = plan.outdated(plan.named(targets))
    plan.start()
    for number, job in enumerate(jobs, 1):
        print(f"Job {number} of {len(jobs)}: {job.id}", file=sys.stderr)
        run_job(job, plan.context)


def run_job_file(path: Path) -> None:
    content = json.loads(path.read_bytes())
    job = STEPS[content["step"]].model_validate(content["job"])
    context = Context.model_validate(content["context"])
    if not isinstance(job, Result) and (folder := context.workspace.folder(job.id)).exists():
        print(f"{folder} is finished. Delete it to run the job again.")
        return
    try:
        run_job(job, context)
    except InputError as error:
        write_text(context.workspace.problems / digest(str(error)), str(error))
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    run_job_file(Path(sys.argv[1]))
