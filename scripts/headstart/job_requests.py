"""The rules ask Snakemake and SLURM for these priorities, groups and resources."""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

from headstart import gpus
from headstart.graph import Function, Graph, inspected_once
from headstart.jobs.job import KINDS, Job
from headstart.jobs.scheduling import GROUP_JOBS, Schedule
from headstart.jobs.workspace import JobId

IN_TURN = "in_turn"  # the resource that keeps a group's jobs from running side by side


class Requests:
    def __init__(self, workflow: Any, graph: Graph) -> None:
        self._workflow, self._graph, self._study = workflow, graph, graph.study
        self._places = gpus.places(self._study.jobs_per_gpu)
        self._on_node = not workflow.is_main_process
        workflow.resource_scopes[IN_TURN] = "local"
        if self._on_node:
            workflow.register_resource(IN_TURN, 1)

    @cached_property
    def _on_cluster(self) -> bool:
        workflow = self._workflow
        executes = workflow.executor_plugin and not workflow.dryrun
        return bool(self._on_node or (workflow.non_local_exec if executes else workflow.nodes))

    @cached_property
    def _gpus(self) -> list[str]:
        offered = [] if self._on_cluster else gpus.offered(self._study.device)
        if offered and "gpu" not in self._workflow.global_resources:
            self._workflow.register_resource("gpu", len(offered) * self._places)
        return offered

    @cached_property
    def on_gpu(self) -> bool:
        return self._study.device != "cpu" if self._on_cluster else bool(self._gpus)

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule(
            self._graph.plan,
            [*self._graph.due.values()],
            self._graph.plan.assumed_costs(self.on_gpu),
        )

    def longest_first(self, step: str) -> Function:
        """Counts all that waits for a job, so that no long one is left to run alone at the end."""

        @inspected_once
        def priority(wildcards: Any) -> int:
            workflow = self._workflow
            if self._on_node:
                # Snakemake does not pass this on, and asks a group's jobs for nothing else in time.
                workflow.execution_settings.keep_going = True
            orders = not self._on_node and workflow.executor_plugin and not workflow.dryrun
            return round(self._schedule.chains[f"{step}/{wildcards.job}"]) if orders else 0

        return priority

    def _group(self, job: JobId) -> str | None:
        if self._on_node:
            return "short" if self._workflow.group_settings.local_groupid != "local" else None
        return self._schedule.groups.get(job, [None])[0] if self._on_cluster else None

    def group(self, step: str) -> Function:
        @inspected_once
        def name(wildcards: Any) -> str | None:
            settings = self._workflow.group_settings
            group = self._group(f"{step}/{wildcards.job}")
            if group and group not in settings.group_components:
                # Snakemake would join only jobs that read each other's files.
                settings.group_components = {**settings.group_components, group: GROUP_JOBS}
                self._workflow.register_resource(IN_TURN, 1)
            return group

        return name

    def resources(self, step: str) -> dict[str, object]:
        """Memory and time follow from a job's size, and grow on a retry."""
        if self._on_node:
            return {IN_TURN: 1}
        slurm, trains = self._study.slurm, KINDS[step].trains

        def if_due(request: Callable[[Schedule, Job, int], int]) -> Function:
            def resource(wildcards: Any, attempt: int) -> int | None:
                job = self._graph.job(step, wildcards.job)
                return request(self._schedule, job, attempt) if job.id in self._graph.due else None

            return resource

        def setting(name: str) -> Function:
            return lambda wildcards: slurm.resources(on_gpu=trains and self.on_gpu).get(name)

        def gpu(wildcards: Any) -> int:
            return int(trains and self.on_gpu and not (self._on_cluster and slurm.gres))

        names = slurm.resources(on_gpu=trains) | slurm.resources(on_gpu=False)
        return {name: setting(name) for name in names} | {
            "gpu": gpu,
            "mem_mb": if_due(Schedule.megabytes),
            "runtime": if_due(Schedule.minutes),
            **({IN_TURN: 1} if trains else {}),
        }

    def say_where_it_trains(self) -> None:
        trains = any(job.trains for job in self._graph.due.values())
        if trains and not self._on_cluster and self._study.device != "cpu":
            sharing = f"{len(self._gpus)} GPU(s), with up to {self._places} job(s) on each"
            on_cpu = "No NVIDIA GPU was found, so training runs on the CPU."
            print(f"Training runs on {sharing}." if self._gpus else on_cpu, file=sys.stderr)
