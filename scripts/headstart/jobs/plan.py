"""A study's jobs, from downloads to figures, in an order in which they can run."""

import json
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from headstart.jobs import specs
from headstart.jobs.checks import check_of
from headstart.jobs.grid import Grid
from headstart.jobs.workspace import JobId, Workspace
from headstart.storage import digest, file_sha256, write_text
from headstart.study.outputs import FIGURE_KINDS, Figure, Table
from headstart.study.schema import Study

PACKAGE = Path(__file__).parents[1]


def _code_in(*folders: str) -> str:
    paths = [path for folder in folders for path in sorted((PACKAGE / folder).glob("[!.]*.py"))]
    return digest([file_sha256(path) for path in paths])


class Plan:
    def __init__(self, study: Study, targets: Collection[str] = ()) -> None:
        """`targets` may name tables and figures; the check then covers only what they need."""
        self.study = study
        self.workspace = Workspace(
            results=Path("results", study.name), data=Path(study.data_dir).expanduser()
        )
        self._grid = Grid(study, self.workspace)
        self.jobs = self._grid.jobs
        self._fits = {name: self._grid.fits(name) for name in study.experiments}
        self._drawing_code = _code_in("analysis", "report")

        add = self._grid.add
        tables, figures = study.named_tables(), study.named_figures()
        cells = self._cells(study.experiments)
        self.collect = add(specs.Collect(name="fits", cells=cells, code=_code_in("analysis")))
        self.tables = [
            add(
                specs.DrawTable(
                    name=name, cells=self._cells(t.experiments), code=self._drawing_code
                )
            )
            for name, t in tables.items()
        ]
        self.figures = [add(self._figure(name, figure)) for name, figure in figures.items()]

        outputs: dict[str, Table | Figure] = {**tables, **figures}
        shown = {name: output.experiments for name, output in outputs.items()}
        wanted = [shown.get(target, list(study.experiments)) for target in targets or ["all"]]
        self.check = add(
            check_of(self._grid, [e for e in study.experiments if any(e in w for w in wanted)])
        )

    def _cells(self, experiments: Iterable[str]) -> list[specs.Cell]:
        return [cell for name in experiments for cell in self._fits[name]]

    def _figure(self, name: str, figure: Figure) -> specs.DrawFigure:
        drawn_from = FIGURE_KINDS[figure.kind].drawn_from
        cells, source_nets = [], dict[str, list[JobId]]()
        if drawn_from == "representations":
            cells = [cell for e in figure.experiments for cell in self._grid.representations(e)]
        elif drawn_from != "nothing":
            cells = self._cells(figure.experiments)
        if drawn_from == "fits and sources":
            for source in dict.fromkeys(cell.source for cell in cells):
                if pretrain := self.study.source(source).pretrain:
                    nets = range(pretrain.nets)
                    source_nets[source] = [self._grid.source(source, net).id for net in nets]
        return specs.DrawFigure(
            name=name,
            kind=figure.kind,
            cells=cells,
            source_nets=source_nets,
            code=self._drawing_code,
        )

    @property
    def results(self) -> list[specs.Result]:
        return [self.collect, *self.tables, *self.figures]

    def is_done(self, job: specs.Job) -> bool:
        return not isinstance(job, specs.Result) and self.workspace.folder(job.id).exists()

    def needs(self, job: specs.Job) -> list[JobId]:
        """Training waits for the check. Finished training does not, or each new check would
        make it look outdated."""
        waits = job.waits_for_check and not self.is_done(job)
        return [*job.needs, self.check.id] if waits else job.needs

    @property
    def context(self) -> specs.Context:
        study = self.study
        return specs.Context(workspace=self.workspace, device=study.device, threads=study.threads)

    def in_order(self, wanted: Iterable[specs.Job]) -> list[specs.Job]:
        """The unfinished jobs that `wanted` need, each after its own needs."""
        ordered: dict[JobId, specs.Job] = {}

        def visit(job: specs.Job) -> None:
            if job.id not in ordered and not self.is_done(job):
                for need in self.needs(job):
                    visit(self.jobs[need])
                ordered[job.id] = job

        for job in wanted:
            visit(job)
        return list(ordered.values())

    def problems(self) -> list[str]:
        """What this run's steps found wrong with their input, each message once."""
        paths = self.workspace.problems.glob("[!.]*")
        return sorted(path.read_text(encoding="utf-8") for path in paths)

    def start(self) -> None:
        """Writes a file for each job with all that it needs to know, for `headstart step`."""
        shutil.rmtree(self.workspace.problems, ignore_errors=True)
        context = self.context.model_dump(mode="json")
        for job in self.jobs.values():
            content = {"step": job.step, "context": context, "job": job.model_dump(mode="json")}
            text, path = json.dumps(content, indent=1), self.workspace.job_file(job.id)
            if not path.exists() or path.read_text(encoding="utf-8") != text:
                write_text(path, text)
