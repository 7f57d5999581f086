"""A plan's unfinished work as Snakemake sees it.

Snakemake deletes a job's outputs when it starts or fails it. So it is never given the folders that
hold the work, only a receipt for each bundle, and cannot take a finished fit or a download that
another study is reading.
"""

import json
import shutil
from collections.abc import Collection
from functools import cached_property
from graphlib import TopologicalSorter
from math import ceil
from pathlib import Path

from headstart import gpus
from headstart.jobs import drawn, specs
from headstart.jobs.bundles import Bundle, bundled
from headstart.jobs.plan import Plan
from headstart.jobs.requests import Requests
from headstart.jobs.shortages import shortages_explained
from headstart.jobs.withdrawing import withdraw
from headstart.jobs.workspace import JobId
from headstart.storage import write_text

CLUSTER_BUNDLE_SECONDS = 1200
# Here a bundle saves only the start of a process, and the last ones leave cores idle.
LOCAL_BUNDLE_SECONDS, LOCAL_BUNDLES_EACH_CORE = 300, 3
LEAST_MINUTES, TIME_MARGIN = 10, 3


class Schedule:
    def __init__(
        self,
        plan: Plan,
        targets: Collection[str] = (),
        *,
        cores: int | None,
        by_rule: bool = False,
    ) -> None:
        """`cores` is None on a cluster. `by_rule` shows every job apart, finished or not, for
        the options that pick jobs by their rule, such as --until and --forcerun."""
        self.plan, self.workspace, study = plan, plan.workspace, plan.study
        self.on_cluster = cores is None
        self.gpus = [] if self.on_cluster else gpus.offered(study.device)
        self.on_gpu = study.device != "cpu" if self.on_cluster else bool(self.gpus)
        self._requests = Requests(plan.jobs, plan.counts, study.threads, self.on_gpu)

        if plan.model and not plan.is_done(plan.model):
            # Snakemake would not miss the model's own files.
            plan.model.stamp(self.workspace).unlink(missing_ok=True)
        wanted = self._wanted(targets)
        plan.check_only([result.name for result in wanted or []])
        self._by_rule = by_rule or wanted is None
        jobs = plan.outdated(wanted or plan.results, redo=self._by_rule)
        listed = {job.id for job in jobs}
        self._needs = {job.id: [n for n in plan.needs(job) if n in listed] for job in jobs}
        work = [job for job in jobs if not isinstance(job, drawn.Result)]
        most = -1.0 if self._by_rule else self._longest_bundle(work, cores)
        self._bundle_of = bundled(work, self._needs, self._seconds, most)
        self.bundles = {bundle.id: bundle for bundle in self._bundle_of.values()}
        self._correct_receipts()

    def _wanted(self, targets: Collection[str]) -> list[drawn.Result] | None:
        """None if a target is neither a result nor one of its files."""
        results = [*self.plan.results, self.plan.partial]
        names = {"all": self.plan.results} | {job.rule: [job] for job in results}
        names |= {str(path): [job] for job in results for path in job.outputs(self.workspace)}
        if not all(target in names for target in targets):
            return None
        return [job for target in targets or ["all"] for job in names[target]]

    def _seconds(self, job: specs.Job) -> float:
        return self._requests.of(job).seconds

    def _longest_bundle(self, jobs: list[specs.Job], cores: int | None) -> float:
        if cores is None:
            return CLUSTER_BUNDLE_SECONDS
        study = self.plan.study
        at_once = len(self.gpus) * study.jobs_per_gpu or max(1, cores // study.threads)
        total = sum(self._seconds(job) for job in jobs if job.bundled_as)
        return min(LOCAL_BUNDLE_SECONDS, total / (LOCAL_BUNDLES_EACH_CORE * at_once))

    def _correct_receipts(self) -> None:
        for bundle in self.bundles.values():
            # Looked at first: a job that ends meanwhile makes its folder before its receipt.
            is_there = (receipt := self.workspace.receipt(bundle.id)).exists()
            if not all(map(self.plan.is_done, bundle.jobs)):
                if is_there:
                    receipt.unlink()
            elif self._by_rule:
                receipt.parent.mkdir(parents=True, exist_ok=True)
                receipt.touch()

    def _members(self, name: JobId) -> list[specs.Job]:
        return self.bundles[name].jobs if name in self.bundles else [self.plan.jobs[name]]

    def receipts(self, name: JobId) -> list[str]:
        """What a bundle, or a result, waits for."""
        members = self._members(name)
        needs = {need for job in members for need in self._needs.get(job.id, [])}
        return sorted({str(self._sign_of(need)) for need in needs - {job.id for job in members}})

    def _sign_of(self, name: JobId) -> Path:
        if isinstance(job := self.plan.jobs[name], drawn.Result):
            return job.stamp(self.workspace)
        return self.workspace.receipt(self._bundle_of[name].id)

    def seconds(self, name: JobId) -> float:
        return sum(map(self._seconds, self._members(name)))

    @cached_property
    def chains(self) -> dict[JobId, float]:
        """For each bundle, the seconds of the longest line of bundles that starts with it."""
        waits_for = {
            name: {self._bundle_of[need].id for job in own.jobs for need in self._needs[job.id]}
            - {name}
            for name, own in self.bundles.items()
        }
        chains = dict.fromkeys(self.bundles, 0.0)
        for name in reversed([*TopologicalSorter(waits_for).static_order()]):
            chains[name] += self.seconds(name)
            for earlier in waits_for[name]:
                chains[earlier] = max(chains[earlier], chains[name])
        return chains

    def request(self, name: JobId, attempt: int) -> dict[str, int | str]:
        """A bundle's resources, by Snakemake's names for them."""
        jobs, slurm = self._members(name), self.plan.study.slurm
        megabytes = max(self._requests.of(job).megabytes for job in jobs)
        minutes = LEAST_MINUTES + TIME_MARGIN * self.seconds(name) / 60
        return {
            "mem_mb": round(megabytes * (attempt + 1) / 2),
            "runtime": min(ceil(minutes) * 2 ** (attempt - 1), slurm.max_minutes),
            **slurm.resources(on_gpu=self.on_gpu and jobs[0].trains),
        }

    def notice(self) -> str | None:
        trains = any(job.trains for bundle in self.bundles.values() for job in bundle.jobs)
        if self.on_cluster or self.plan.study.device == "cpu" or not trains:
            return None
        if not self.gpus:
            return "No NVIDIA GPU was found, so training runs on the CPU."
        sharing = self.plan.study.jobs_per_gpu
        return f"Training runs on {len(self.gpus)} GPU(s), with {sharing} job(s) on each."

    def _describe(self, bundle: Bundle) -> str:
        jobs = [
            {
                "id": job.id,
                "file": str(self.workspace.job_file(job.id)),
                "folder": str(self.workspace.folder(job.id)),
                "needs": job.needs,
            }
            for job in bundle.jobs
        ]
        return json.dumps({"jobs": jobs}, indent=1)

    def prepare(self, due: Collection[str], forced: Collection[str]) -> None:
        """Given the outputs of the jobs that Snakemake will run, and of those that it forces."""
        names = [name for name in self.bundles if str(self.workspace.receipt(name)) in due]
        with shortages_explained(self.plan.collect, self.plan.context):
            for name in names:
                write_text(self.workspace.bundle_file(name), self._describe(self.bundles[name]))
        redone = {name for name in names if str(self.workspace.receipt(name)) in forced}
        for name in names:
            # Downloads are checked by their content, and other studies may be reading them.
            if not name.startswith("download/") and (
                name in redone or redone.intersection(self._needs.get(name, []))
            ):
                redone.add(name)
                self._discard(name)
        if redone:
            shutil.rmtree(self.workspace.essences, ignore_errors=True)
        for result in self.plan.results:
            if redone.intersection(result.needs):
                redone.add(result.id)
                withdraw(result, self.workspace)

    def _discard(self, name: JobId) -> None:
        """Renamed first, so that a kill cannot leave half of a finished folder."""
        folder, doomed = self.workspace.folder(name), Path(f"{self.workspace.folder(name)}.old")
        for path in (doomed, self.workspace.unfinished(name)):
            shutil.rmtree(path, ignore_errors=True)
        if folder.exists():
            shutil.rmtree(folder.rename(doomed))
