"""A study's jobs, from downloads to figures, in an order in which they can run."""

import json
import shutil
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from headstart.errors import InputError, unknown
from headstart.jobs import drawn, specs
from headstart.jobs.checks import check_of
from headstart.jobs.grid import Grid, Point
from headstart.jobs.records import FINDINGS_FILE
from headstart.jobs.shortages import shortages_explained
from headstart.jobs.withdrawing import withdraw_outdated
from headstart.jobs.workspace import JobId, workspace_of
from headstart.storage import digest, file_sha256, write_text
from headstart.study.outputs import Figure, Output, Table
from headstart.study.schema import Study

PACKAGE = Path(__file__).parents[1]


def _code_in(*folders: str) -> str:
    paths = [path for folder in folders for path in sorted((PACKAGE / folder).glob("[!._]*.*"))]
    return digest([file_sha256(path) for path in paths])


class Plan:
    def __init__(self, study: Study, targets: Collection[str] = ()) -> None:
        """`targets` may name tables and figures; the check then covers only what they need."""
        self.study = study
        self.workspace = workspace_of(study)
        self._grid = Grid(study, self.workspace)
        self.jobs, self.counts = self._grid.jobs, self._grid.counts
        points = [point for name in study.experiments for point in self._grid.points(name)]
        self._fits = {point: self._grid.fits(point) for point in points}
        self._drawing_code = _code_in("analysis", "report")

        add, tables, figures = self._grid.add, study.named_tables(), study.named_figures()
        cells = self._cells(points, None)
        self.model = self._model()
        if study.compare and self.model:
            point = Point("compare", "", 0, study.compare.target, study.compare.spc, "", 0)
            cells.append(point.cell(self.model.made_by))
        self.collect = add(drawn.Collect(name="fits", cells=cells, code=_code_in("analysis")))
        self.tables = [add(self._table(name, table)) for name, table in tables.items()]
        self.figures = [add(self._figure(name, figure)) for name, figure in figures.items()]
        self.report = add(self._report(cells))
        self.partial = add(drawn.Partial(name="partial", cells=cells, code="", tables=self.tables))
        self._outputs: dict[str, Output] = {**tables, **figures}
        self.check = add(check_of(self._grid, points))
        self.check_only(targets)

    def check_only(self, targets: Collection[str]) -> None:
        """Or a run for one table would fetch every dataset of the study."""
        if targets and all(target in self._outputs for target in targets):
            shown = {point for target in targets for point in self._points(self._outputs[target])}
            del self.jobs[self.check.id]
            self.check = self._grid.add(check_of(self._grid, [p for p in self._fits if p in shown]))

    def _points(self, output: Output) -> list[Point]:
        if output.about.drawn_from == "nothing":
            return []
        points = [point for name in output.experiments for point in self._grid.points(name)]
        if order := output.targets:
            points = [point for target in order for point in points if point.target == target]
        if output.about.drawn_from == "representations":
            first = {name: own.spc[0] for name, own in self.study.experiments.items()}
            return [p for p in points if (p.spc, p.net, p.seed) == (first[p.experiment], 0, 0)]
        return points

    def _cells(self, points: Iterable[Point], methods: list[str] | None) -> list[specs.Cell]:
        return [
            cell
            for point in points
            for method in methods or self._fits[point]
            for cell in self._fits[point].get(method, [])
        ]

    def _probed(self, table: Table) -> str | None:
        """The first of a table's probe datasets that is here, or that can be fetched."""
        for name in table.probe or []:
            path = self.study.dataset(name).path
            if path is None or Path(path).expanduser().exists() or name == (table.probe or [])[-1]:
                return name
        return None

    def _selections(self, table: Table) -> list[drawn.Selected]:
        names = table.experiments if "selections" in table.about.drawn_from else []
        selections = [selected for name in names for selected in self._grid.selections(name)]
        return [
            each for each in selections if each.cell.target in (table.targets or [each.cell.target])
        ]

    def _model(self) -> drawn.Publish | None:
        study, made = self.study, None
        if study.compare:
            search = self._grid.search(study.compare)
            made = search.id, search.pack
        elif study.exported:
            refit = self._grid.refit(*study.exported)
            made = refit.id, refit.entries[0].of.pack
        if made is None:
            return None
        onnx = bool(study.export and study.export.onnx)
        job = drawn.Publish(
            name="model",
            cells=[],
            code=file_sha256(PACKAGE / "export" / "publishing.py"),
            made_by=made[0],
            pack=made[1],
            onnx=onnx,
        )
        return self._grid.add(job)

    def _report(self, cells: list[specs.Cell]) -> drawn.Report:
        work = [job for job in self.jobs.values() if not isinstance(job, drawn.Result)]
        inputs = {
            job.dataset if isinstance(job, specs.Pack) else job.model: job.content
            or (job.download or job.id).rpartition("-")[2]
            for job in work
            if isinstance(job, specs.Pack | specs.Weights)
        }
        return drawn.Report(
            name="report",
            cells=cells,
            code=self._drawing_code,
            tables={job.name: job.id for job in self.tables},
            figures={job.name: job.id for job in self.figures},
            work=[job.id for job in work],
            inputs=inputs,
            packs={job.dataset: job.id for job in work if isinstance(job, specs.Pack)},
            model=self.model,
            study=self.study.model_dump(mode="json", exclude_unset=True),
        )

    def _table(self, name: str, table: Table) -> drawn.DrawTable:
        points, probed = self._points(table), self._probed(table)
        experiments = [self.study.experiments[name] for name in table.experiments]
        methods = table.methods or [method for own in experiments for method in own.methods]
        methods = ["tred", "tred-"] if table.kind == "ablation" else list(dict.fromkeys(methods))
        return drawn.DrawTable(
            name=name,
            kind=table.kind,
            cells=[] if table.kind == "ranking" else self._cells(points, methods),
            methods=methods,
            published=table.published,
            probes={m: [self._grid.probe(p, m, probed) for p in points] for m in methods if probed},
            probed=probed,
            baselines={n: self.study.experiments[n].baseline_method for n in table.experiments},
            selections=self._selections(table),
            source_accuracies={
                name: source.source_accuracy
                for name, source in self.study.sources.items()
                if source.source_accuracy is not None
            },
            code=self._drawing_code,
        )

    def _figure(self, name: str, figure: Figure) -> drawn.DrawFigure:
        points, source_nets = self._points(figure), dict[str, list[JobId]]()
        if figure.about.drawn_from == "representations":
            cells = [self._grid.representation(point) for point in points]
        else:
            cells = self._cells(points, figure.methods)
        if figure.about.drawn_from == "fits and sources":
            for source in dict.fromkeys(point.source for point in points):
                if pretrain := self.study.source(source).pretrain:
                    nets = range(pretrain.nets)
                    source_nets[source] = [self._grid.source(source, net).id for net in nets]
        return drawn.DrawFigure(
            name=name,
            kind=figure.kind,
            cells=cells,
            source_nets=source_nets,
            code=self._drawing_code,
        )

    @property
    def results(self) -> list[drawn.Result]:
        return [self.collect, *self.tables, *self.figures, *filter(None, [self.model]), self.report]

    def named(self, targets: Collection[str]) -> list[drawn.Result]:
        """The results with these names, or all of them for no name."""
        if not targets:
            return self.results
        every = *self.results, self.partial
        results = {name: result for result in every for name in (result.name, result.rule)}
        for target in targets:
            if target not in results:
                raise unknown("table or figure", target, results)
        return [results[target] for target in targets]

    def is_done(self, job: specs.Job) -> bool:
        if isinstance(job, drawn.Result):
            return job is not self.partial and job.is_current(self.workspace)
        return self.workspace.folder(job.id).exists()

    def needs(self, job: specs.Job) -> list[JobId]:
        """Training waits for the check. Finished training does not, or each new check would
        make it look outdated."""
        waits = job.waits_for_check and self.study.experiments and not self.is_done(job)
        return [*job.needs, self.check.id] if waits else job.needs

    @cached_property
    def context(self) -> specs.Context:
        shared = self.study.model_dump(include=set(specs.Context.model_fields))
        return specs.Context(workspace=self.workspace, **shared)

    def outdated(self, wanted: Iterable[specs.Job], *, redo: bool = False) -> list[specs.Job]:
        """The unfinished jobs that `wanted` need, or to `redo` all, each after its own needs."""
        ordered: dict[JobId, specs.Job] = {}

        def visit(job: specs.Job) -> None:
            if job.id not in ordered and (redo or not self.is_done(job)):
                for need in self.needs(job):
                    visit(self.jobs[need])
                ordered[job.id] = job

        for job in wanted:
            visit(job)
        return list(ordered.values())

    def write_job_file(self, job: specs.Job) -> None:
        """All that a job needs to know, for `headstart step`."""
        context = self.context.model_dump(mode="json")
        content = {"step": job.step, "context": context, "job": job.model_dump(mode="json")}
        text, path = json.dumps(content, indent=1), self.workspace.job_file(job.id)
        if not path.exists() or path.read_bytes() != text.encode():
            write_text(path, text)

    def start(self) -> AbstractContextManager[object]:
        """Locks the study, until the returned context or this process ends."""
        results = self.workspace.results
        with shortages_explained(self.collect, self.context):
            try:
                lock = FileLock(results / ".lock").acquire(timeout=0)
            except Timeout:
                raise InputError(f"another run is working on {results}.") from None
            for folder in (self.workspace.problems, self.workspace.partial):
                shutil.rmtree(folder, ignore_errors=True)
            for job in self.jobs.values():
                self.write_job_file(job)
            withdraw_outdated(self.results, self.workspace)
        print(self.findings(), end="", flush=True)
        return lock

    def findings(self) -> str:
        """What was read, of the datasets that are packed already. Packing says so of the others."""
        packs = [job for job in self.jobs.values() if isinstance(job, specs.Pack)]
        paths = [(job.dataset, self.workspace.folder(job.id) / FINDINGS_FILE) for job in packs]
        lines = [
            f"{dataset}: {line}\n"
            for dataset, path in paths
            if path.exists()
            for line in path.read_text(encoding="utf-8").splitlines()
        ]
        return "".join(dict.fromkeys(lines))

    def closing_lines(self) -> str:
        if self.model and self.is_done(self.model):
            return f"\n{self.workspace.summary.read_text(encoding='utf-8').rstrip()}"
        return f"The results are in {self.workspace.results}."
