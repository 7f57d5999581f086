"""The graph tells the rules a study's jobs, and the files that each of them reads.

Snakemake tells its targets and its executor only as it builds the graph, so the rules are given
functions, and these look at the plan when they are first called.
"""

import atexit
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.common import overwrite_function_params
from snakemake.io import ancient
from snakemake.settings.enums import Quietness, RerunTrigger

from headstart.errors import InputError, unknown
from headstart.jobs import starting
from headstart.jobs.data import Split
from headstart.jobs.job import Job
from headstart.jobs.plan import Plan
from headstart.jobs.results import Result
from headstart.jobs.workspace import JobId, Workspace, workspace_of
from headstart.launching import stop
from headstart.search.stopping import take_over_on_interrupt
from headstart.study.schema import Study
from headstart.upkeep import attempts

Function = Callable[..., Any]


def inspected_once(function: Function) -> Function:
    """Snakemake would read its signature twice for each job, in a sixth of a dry run's time."""
    overwrite_function_params(function, inspect.signature(function).parameters)
    return function


class Graph:
    def __init__(self, workflow: Any, study: Study) -> None:
        self._workflow, self.study = workflow, study
        # Or Python would search a growing graph for garbage again and again, and as it exits.
        gc.set_threshold(10**6)
        atexit.register(gc.freeze)
        # Rules declare these paths. Snakemake adds a module's prefix, and steps are given that.
        self.declared = workspace_of(study)
        results = Path(workflow.modifier.modify_path(f"{self.declared.results}/"))
        self.workspace = Workspace(results=results, data=self.declared.data)
        self._work = f"{self.declared.work}/"
        self._is_module = not workflow.modifier.is_main_snakefile()
        # A cluster's node needs no plan, as its jobs' files say all. But a workflow that imports
        # this one may name the results' rules there too.
        plans = workflow.is_main_process or self._is_module
        self._whole = Plan(study, self.workspace) if plans else None
        self.results = self._whole.results if self._whole else []

    @cached_property
    def plan(self) -> Plan:
        assert self._whole is not None
        names = {str(p): job.name for job in self.results for p in job.files(self.workspace)}
        targets = [names.get(name, name) for name in self._workflow.dag_settings.targets]
        if self._is_module:  # whose handlers Snakemake leaves to the workflow that imports it
            for event, ours in (("_onstart", self.start), ("_onerror", self.report_failures)):
                theirs = getattr(self._workflow, event)
                setattr(self._workflow, event, lambda log, a=ours, b=theirs: (a(), b(log)))
        output = self._workflow.output_settings
        if self._workflow.dryrun and Quietness.RULES in (output.quiet or ()):
            # Or it would go through every job, to prepare lines that it does not print.
            output.quiet = {Quietness.RULES, Quietness.PROGRESS}
        plan, dag = self._whole.for_targets(targets), self._workflow.dag
        forced = self._forced = self._forced_by_options(plan)
        self._to_make = {job.id: job for job in plan.outdated(plan.results, forced)}
        dag.forcefiles.update(map(str, self._outdated_files(plan)))
        return plan

    def job(self, step: str, name: str) -> Job:
        if self._whole is None:
            return starting.read_job_file(self.workspace.job_file(f"{step}/{name}"))[0]
        if (job := self.plan.jobs.get(f"{step}/{name}")) is None:
            stop(f"this study has no job {step}/{name}. --summary lists its jobs.")
        return job

    def _output(self, job: Job) -> str:
        if isinstance(job, Result):
            return str(job.files(self.workspace)[0])
        return f"{self.workspace.work}/{job.id}"

    def _forced_by_options(self, plan: Plan) -> set[JobId]:
        """Returns the jobs that -R and the like name, with all that is made from them."""
        dag = self._workflow.dag
        patterns = [Path(path) for rule in dag.forcerules for path in rule.output]
        steps = {path.parent.name for path in patterns if path.parent.parent == self.workspace.work}
        files = {*map(str, patterns), *dag.forcefiles}
        jobs = plan.jobs.values() if files else []
        return plan.made_from(j.id for j in jobs if j.step in steps or self._output(j) in files)

    def _outdated_files(self, plan: Plan) -> Iterator[Path]:
        """Yields outputs that are there, but are another job's, not whole, or links to nothing."""
        for job in plan.results:
            if not plan.is_done(job):
                yield from filter(Path.exists, job.files(self.workspace))
        yield from filter(Path.exists, map(self.workspace.folder, self._to_make))
        yield from plan.outdated_links()

    @cached_property
    def _ignores_times(self) -> bool:
        """A finished job may run again by other triggers, as in a module, or as a forced check.
        Snakemake then overlooks all that follows it past an ancient input, even if outdated."""
        has_other_triggers = self._workflow.rerun_triggers != {RerunTrigger.MTIME}
        return not has_other_triggers and self.plan.check.id not in self._forced

    def _files(self, job: Job, needs: list[JobId | None]) -> list[str]:
        """A name holds the fingerprint of all that its job reads, so times say nothing, and a
        finished job's inputs are ancient. Nor is it held up by one that others need made again."""
        wanted = [need for need in dict.fromkeys(needs) if need]
        if self._whole is None:
            return [self._work + need for need in wanted]
        plan, files = self.plan, list[str]()
        is_at_rest = self._ignores_times and job.id not in self._to_make
        if is_at_rest and plan.is_done(job):
            wanted = [need for need in wanted if need not in self._to_make]
        for need in wanted:
            if isinstance(read := plan.jobs[need], Result):
                files += map(str, read.files(self.declared))
            else:
                files.append(self._work + need)
        return [*map(ancient, files)] if is_at_rest else files

    def _waits(self, job: Job) -> bool:
        """Says whether a job has to name the check. Mostly its split, which does, is enough."""
        if not self._workflow.is_main_process or not self.study.experiments:
            return False
        split = vars(job).get("split")
        return isinstance(job, Split) or (job.id in self._to_make and split not in self._to_make)

    def reads(self, step: str, name: str) -> Function | list[str]:
        """Returns an input function, for what this kind of job reads under this name."""
        if self._whole and name not in ("check", "download"):
            jobs = (job for job in self._whole.jobs.values() if job.step == step)
            if not any(need for job in jobs for need in job.reads()[name]):
                return []  # which saves a call for each job

        @inspected_once
        def files(wildcards: Any) -> list[str]:
            job = self.job(step, wildcards.job)
            if name == "check":
                return self._files(job, [self.plan.check.id]) if self._waits(job) else []
            return self._files(job, job.reads()[name])

        return files

    def result_reads(self, name: str) -> Function:
        def files(wildcards: Any) -> dict[str, list[str]]:
            [job] = self.plan.named([name])
            return {name: self._files(job, needs) for name, needs in job.reads().items()}

        return files

    def result_job_file(self, name: str) -> Function:
        return lambda wildcards: str(self.workspace.job_file(self.plan.named([name])[0].id))

    def _checkpoint(self, wildcards: Any) -> tuple[JobId, str]:
        links = self.plan.checkpoint_links
        link = self.workspace.checkpoints / f"{wildcards.checkpoint}.safetensors"
        if link not in links:
            names = [str(path.relative_to(self.workspace.checkpoints)) for path in links]
            stop(unknown("checkpoint", f"{wildcards.checkpoint}.safetensors", names))
        return links[link]

    def source_of_checkpoint(self, wildcards: Any) -> str:
        return self._work + self._checkpoint(wildcards)[0]

    def checkpoint_from_link(self, wildcards: Any) -> str:
        return self._checkpoint(wildcards)[1]

    @cached_property
    def due(self) -> dict[JobId, Job]:
        """These are the jobs that Snakemake will run, in the plan's order."""
        outputs = {str(path) for job in self._workflow.dag.needrun_jobs() for path in job.output}
        return {name: job for name, job in self.plan.jobs.items() if self._output(job) in outputs}

    def start(self) -> None:
        plan, workflow = self.plan, self._workflow
        vars(self).pop("due", None)  # a resource may have asked before Snakemake had decided
        due = [*self.due.values()]
        if not due or workflow.touch:
            starting.write_job_file(plan, plan.partial)  # which may be drawn beside a running study
            return
        try:
            starting.start(plan, due, self._forced & self.due.keys())
        except InputError as error:
            stop(error)

    def end_well_if_interrupted(self) -> None:
        """Only jobs on this machine, and in this Python, can be taken over."""
        workflow = self._workflow
        is_here = not (workflow.non_local_exec or workflow.deployment_settings.deployment_method)
        if self.study.compare and is_here and not self._is_module:
            take_over_on_interrupt(self.plan)

    def report_success(self) -> None:
        print(starting.closing_lines(self.plan))

    def report_failures(self) -> None:
        if self.study.experiments:
            advice = "Finished work is kept. The target `partial` draws tables from it."
            print(advice, file=sys.stderr)
        if listed := attempts.failures(self.plan, self.due.values() or [self.plan.partial]):
            atexit.register(print, f"\n{listed}", file=sys.stderr)  # below Snakemake's last lines
