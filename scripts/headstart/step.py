"""This runs jobs, with or without Snakemake: `python -P -m headstart.step JOB_FILE…`."""

import os
import shutil
import sys
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from headstart.errors import InputError, JobsFailed, unusable_paths_named
from headstart.gpu_sharing import sharing_a_gpu
from headstart.jobs import store
from headstart.jobs.essences import essence_of
from headstart.jobs.job import Context, Job
from headstart.jobs.plan import Plan, is_done
from headstart.jobs.records import ENTRIES_FILE, JOB_FILE, Finished
from headstart.jobs.resource_errors import resource_errors_explained
from headstart.jobs.results import Result
from headstart.jobs.starting import read_job_file, start
from headstart.startup import imported, own_process
from headstart.storage import write_text
from headstart.upkeep import attempts

LOG_VARIABLE = "HEADSTART_LOG"  # set by the workflow


def runner_of(job: Job) -> Any:
    module, function = job.runner.split(":")
    return getattr(imported(module), function)


def _draw(job: Result, context: Context) -> None:
    stamp = job.stamp(context.workspace)
    shutil.rmtree(stamp.parent, ignore_errors=True)
    runner_of(job)(job, context)
    write_text(stamp, "")


def _make(job: Job, context: Context, essence: str | None, folder: Path) -> None:
    started = time.perf_counter()
    runner_of(job)(job, context, folder)
    if job.trains:
        itself = [f"{job.step}/{essence}"] * (job.made_in == "store")
        write_text(folder / ENTRIES_FILE, "\n".join([*itself, *context.store.was_made]))
    Finished(
        step=job.step,
        essence=essence,
        seconds=round(time.perf_counter() - started, 2),
        reused=not all(context.store.was_made.values()),
        settings=job.model_dump(mode="json"),
    ).write(folder / JOB_FILE)


def _put_together(job: Job, context: Context, output: Path) -> None:
    context = Context.model_validate(context.model_dump() | {"forced_by": store.forced_by(output)})
    workspace, essence = context.workspace, essence_of(job, context.workspace)
    make = partial(_make, job, context, essence)
    if job.made_in == "shared":
        store.fill(workspace.shared(job.id), make)
        store.link_all(workspace.shared(job.id), output, symbolic=True)
    elif job.made_in == "store":
        name = f"{job.step}/{essence}"
        store.link_all(context.store.entry(name, make), output, symbolic=True)
        if not (output / ENTRIES_FILE).exists():  # as one of an earlier release has none
            write_text(output / ENTRIES_FILE, name)
    else:
        make(output)
    (output / store.FORCED_FILE).unlink(missing_ok=True)


def _fill(job: Job, context: Context) -> None:
    store.fill(context.workspace.folder(job.id), partial(_put_together, job, context))


def run_job(job: Job, context: Context) -> None:
    workspace = context.workspace
    with (
        resource_errors_explained(job, context),
        unusable_paths_named(),
        attempts.attempt(job, workspace),
    ):
        if isinstance(job, Result):
            _draw(job, context)
        elif not is_done(job, workspace):
            store.discard(workspace.folder(job.id))  # such as links to what has been deleted
            sharing_a_gpu(job, context, partial(_fill, job))


def _log_failure(error: Exception, log: Path) -> bool:
    """Returns whether it could, since the error may be a full disk."""
    is_input = isinstance(error, InputError)
    text = f"Error: {error}\n" if is_input else "".join(traceback.format_exception(error))
    with suppress(OSError):
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            file.write(text)
        return True
    return False


def run_in_turn(plan: Plan, targets: list[str]) -> None:
    """Runs a study, or the named tables and figures of it, where there is no Snakemake."""
    if targets == [plan.partial.name]:
        run_job(plan.partial, plan.context)  # which may be done beside a running study
        return
    jobs, errors, held_back = plan.outdated(plan.named(targets)), list[Exception](), set[str]()
    with start(plan, jobs):
        for number, job in enumerate(jobs, 1):
            if held_back.intersection(plan.needs(job)):
                held_back.add(job.id)
                continue
            print(f"Job {number} of {len(jobs)}: {job.id}", file=sys.stderr)
            try:
                run_job(job, plan.context)
            except Exception as error:
                print(f"Job {number} failed. The cause follows at the end.", file=sys.stderr)
                _log_failure(error, plan.workspace.log(job.log_name))
                if not attempts.note_failure(job, plan.workspace, error):
                    raise
                errors.append(error)
                held_back.add(job.id)
    if errors:
        raise JobsFailed(attempts.failures(plan, jobs)) from errors[0]


def run_job_file(path: Path) -> None:
    job, context = read_job_file(path)
    if not isinstance(job, Result) and is_done(job, context.workspace):
        print(f"{context.workspace.folder(job.id)} is finished.")
        return
    try:
        run_job(job, context)
    except Exception as error:
        is_noted = attempts.note_failure(job, context.workspace, error)
        if not isinstance(error, InputError):
            raise
        # The workflow ends with each error once, so under it the message goes only to the log.
        if is_noted and (log := os.environ.get(LOG_VARIABLE)) and _log_failure(error, Path(log)):
            sys.exit(1)
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    own_process()
    for name in sys.argv[1:]:
        run_job_file(Path(name))
