"""A run starts by locking its study, writing its job files and withdrawing what is outdated."""

import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from uuid import uuid4

from headstart.errors import InputError
from headstart.jobs import store
from headstart.jobs.adopting import adopt_earlier_work
from headstart.jobs.data import Pack
from headstart.jobs.job import KINDS, Context, Job
from headstart.jobs.plan import Plan
from headstart.jobs.records import FINDINGS_FILE
from headstart.jobs.resource_errors import resource_errors_explained
from headstart.jobs.results import Result
from headstart.jobs.withdrawing import withdraw, withdraw_outdated
from headstart.jobs.workspace import JobId
from headstart.storage import try_lock, write_text
from headstart.study.schema import VERDICTS


def read_job_file(path: Path) -> tuple[Job, Context]:
    content = json.loads(path.read_bytes())
    job = KINDS[content["step"]].model_validate(content["job"])
    return job, Context.model_validate(content["context"])


def write_job_file(plan: Plan, job: Job) -> None:
    """Writes all that a job needs to know, for `headstart step`."""
    context = plan.context.model_dump(mode="json")
    content = {"step": job.step, "context": context, "job": job.model_dump(mode="json")}
    text, path = json.dumps(content, indent=1), plan.workspace.job_file(job.id)
    if not path.exists() or path.read_bytes() != text.encode():
        write_text(path, text)


def lock(plan: Plan) -> AbstractContextManager[object]:
    """Locks the study, until the returned context or this process ends."""
    if (held := try_lock(plan.workspace.results / ".lock")) is None:
        raise InputError(f"another run is working on {plan.workspace.results}.")
    return held


def start(
    plan: Plan, due: Sequence[Job] = (), forced: Iterable[JobId] = ()
) -> AbstractContextManager[object]:
    """Locks the study, and withdraws all that is outdated or is made from a forced job."""
    for reader in plan.lacking_files(due):
        raise InputError(
            f"{plan.absent[reader.content or '']} Without it, only fits.csv and the "
            "tables and figures of finished fits can be drawn, by their names."
        )
    workspace, run = plan.workspace, uuid4().hex
    with resource_errors_explained(plan.collect, plan.context), ExitStack() as held:
        held.enter_context(lock(plan))
        shutil.rmtree(workspace.partial, ignore_errors=True)
        adopt_earlier_work(workspace)
        for job in plan.jobs.values():
            write_job_file(plan, job)
        for job in due:
            workspace.error_file(job.id).unlink(missing_ok=True)
        withdraw_outdated(plan.results, workspace)
        for link in plan.outdated_links():
            link.unlink()
        # What studies share is checked by its content, and others may be reading it.
        redone = plan.made_from(name for name in forced if plan.jobs[name].made_in != "shared")
        for job in (job for job in reversed(plan.jobs.values()) if job.id in redone):
            if isinstance(job, Result):
                withdraw(job, workspace)
            else:
                store.start_afresh(workspace.folder(job.id), run)
        for cause in plan.absent.values():
            print(f"{cause} It is taken to be as it last was.")
        print(findings(plan), end="", flush=True)
        return held.pop_all()


def findings(plan: Plan) -> str:
    """Says what was read of the datasets that are packed. Packing says so of the others."""
    packs = [job for job in plan.jobs.values() if isinstance(job, Pack)]
    paths = [(job.dataset, plan.workspace.folder(job.id) / FINDINGS_FILE) for job in packs]
    lines = [
        f"{dataset}: {line}\n"
        for dataset, path in paths
        if path.exists()
        for line in path.read_text(encoding="utf-8").splitlines()
    ]
    return "".join(dict.fromkeys(lines))


def closing_lines(plan: Plan) -> str:
    """Gives the findings, if the verdicts are current, and says where the results are."""
    lines = []
    if any(job.name == VERDICTS and plan.is_done(job) for job in plan.results):
        lines += json.loads(plan.workspace.sheet(VERDICTS).read_bytes())["answer"]
    if plan.model and plan.is_done(plan.model):
        return "\n".join(["", *lines, plan.workspace.summary.read_text(encoding="utf-8").rstrip()])
    return "\n".join([*[""] * bool(lines), *lines, f"The results are in {plan.workspace.results}."])
