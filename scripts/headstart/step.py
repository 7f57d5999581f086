"""Runs jobs, with or without Snakemake: `python -P -m headstart.step JOB_FILE…`."""

import json
import os
import shutil
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from headstart.errors import InputError, unusable_paths_named
from headstart.jobs import twins
from headstart.jobs.drawn import Result
from headstart.jobs.records import JOB_FILE, Finished
from headstart.jobs.shortages import shortages_explained
from headstart.jobs.specs import Context, Job
from headstart.jobs.steps import STEPS
from headstart.startup import imported, own_process
from headstart.storage import digest, exclusively, remove_leftovers, write_text

if TYPE_CHECKING:
    from headstart.jobs.plan import Plan

LOG_VARIABLE = "HEADSTART_LOG"  # set by the workflow


def _runner(job: Job) -> Any:
    module, function = job.runner.split(":")
    return getattr(imported(module), function)


def _draw(job: Result, context: Context) -> None:
    stamp = job.stamp(context.workspace)
    shutil.rmtree(stamp.parent, ignore_errors=True)
    _runner(job)(job, context)
    write_text(stamp, "")


def _fill_folder(job: Job, context: Context) -> None:
    """The folder appears whole, by a rename. What a killed job had finished is still there, under
    the other name, for the next attempt."""
    workspace = context.workspace
    folder, unfinished = workspace.folder(job.id), workspace.unfinished(job.id)
    if folder.exists():
        return
    # Another study may fetch the same file, and a killed run's job may still be at work.
    with exclusively(folder):
        if folder.exists():
            return
        unfinished.mkdir(exist_ok=True)
        remove_leftovers(unfinished)
        started = time.perf_counter()
        essence = twins.essence_of(job, workspace)
        if not twins.copy_twin(essence, workspace, unfinished):
            _runner(job)(job, context, unfinished)
        Finished(
            step=job.step,
            essence=essence,
            seconds=round(time.perf_counter() - started, 2),
            settings=job.model_dump(mode="json"),
        ).write(unfinished / JOB_FILE)
        twins.register(essence, job, workspace)
        unfinished.rename(folder)
        for snapshot in folder.glob("*.snapshot"):
            snapshot.unlink()


def run_job(job: Job, context: Context) -> None:
    with shortages_explained(job, context), unusable_paths_named():
        if isinstance(job, Result):
            _draw(job, context)
        else:
            _fill_folder(job, context)


def run_in_turn(plan: "Plan", targets: list[str]) -> None:
    """Runs a study, or the named tables and figures of it, where there is no Snakemake."""
    if targets == [plan.partial.name]:
        run_job(plan.partial, plan.context)  # which may be done beside a running study
        return
    jobs, errors, failed = plan.outdated(plan.named(targets)), list[Exception](), set[str]()
    with plan.start():
        for number, job in enumerate(jobs, 1):
            if failed.intersection(plan.needs(job)):
                failed.add(job.id)
                continue
            print(f"Job {number} of {len(jobs)}: {job.id}", file=sys.stderr)
            try:
                run_job(job, plan.context)
            except Exception as error:
                print(f"Job {number} failed. The cause follows at the end.", file=sys.stderr)
                errors.append(error)
                failed.add(job.id)
    problems = dict.fromkeys(str(error) for error in errors if isinstance(error, InputError))
    faults = [error for error in errors if not isinstance(error, InputError)]
    if faults:
        for fault in faults[1:]:
            traceback.print_exception(fault)
        for problem in problems:
            print(f"Error: {problem}", file=sys.stderr)
        raise faults[0]
    if problems:
        raise InputError("\n".join(problems))


def _stop(error: InputError, context: Context) -> NoReturn:
    """The workflow prints each problem as it ends, so under it the message goes only to the log."""
    if log := os.environ.get(LOG_VARIABLE):
        with suppress(OSError):  # the problem may be a full disk
            with Path(log).open("a", encoding="utf-8") as file:
                print(f"Error: {error}", file=file)
            write_text(context.workspace.problems / digest(str(error)), str(error))
            sys.exit(1)
    sys.exit(f"Error: {error}")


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
        _stop(error, context)


if __name__ == "__main__":
    own_process()
    for name in sys.argv[1:]:
        run_job_file(Path(name))
