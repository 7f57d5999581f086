"""This plans a study's fits, and the tables, figures, model and report made from them."""

from collections.abc import Iterable
from pathlib import Path

from headstart.errors import InputError
from headstart.jobs.data import Pack
from headstart.jobs.grid import Grid, Point
from headstart.jobs.job import KINDS, Cell
from headstart.jobs.results import (
    Collect,
    DrawFigure,
    DrawTable,
    Partial,
    Publish,
    Report,
    Result,
    Selected,
)
from headstart.jobs.sources import Weights
from headstart.jobs.workspace import JobId
from headstart.storage import digest, file_sha256
from headstart.study.declarations import declaration
from headstart.study.outputs import Figure, Output, Table
from headstart.study.stopped import Stopped

PACKAGE = Path(__file__).parents[1]
_OTHER_TARGETS = ("all", "fits", "link_checkpoint")


def _code_in(*folders: str) -> str:
    paths = [path for folder in folders for path in sorted((PACKAGE / folder).glob("[!._]*.*"))]
    return digest([file_sha256(path) for path in paths])


class Outputs:
    def __init__(self, grid: Grid) -> None:
        self._grid, self.study, study = grid, grid.study, grid.study
        points = [point for name in study.experiments for point in self._grid.points(name)]
        self.fits = {point: self._grid.fits(point) for point in points}
        self._methods = [*dict.fromkeys(m for e in study.experiments.values() for m in e.methods)]
        declared = [
            (d.title, d.maths_title, d.guards_against) for d in map(declaration, self._methods)
        ]
        self._drawing_code = digest([_code_in("analysis", "report"), declared])

        add, tables, figures = self._grid.add, study.named_tables(), study.named_figures()
        for group, names in (("tables", tables), ("figures", figures)):
            for name in names.keys() & {*KINDS.keys() - {"table", "figure"}, *_OTHER_TARGETS}:
                raise InputError(f"{group}.{name}: a rule has this name already.")
        cells = self._cells(points, None)
        self.model = self._model()
        if study.compare and self.model:
            point = Point("compare", "", 0, study.compare.target, study.compare.spc, "", 0)
            cells.append(point.cell(self.model.made_by))
        self.collect = add(Collect(name="fits", cells=cells, code=_code_in("analysis")))
        self.tables = [add(self._table(name, table)) for name, table in tables.items()]
        self.figures = [add(self._figure(name, figure)) for name, figure in figures.items()]
        self.report = add(self._report(cells))
        self.partial = add(Partial(name="partial", cells=cells, code="", tables=self.tables))
        self.by_name: dict[str, Output] = {**tables, **figures}

    def points_of(self, output: Output) -> list[Point]:
        if output.about.drawn_from == "nothing":
            return []
        points = [point for name in output.experiments for point in self._grid.points(name)]
        if order := output.targets:
            points = [point for target in order for point in points if point.target == target]
        if output.about.drawn_from == "representations":
            first = {name: each.spc[0] for name, each in self.study.experiments.items()}
            return [p for p in points if p.spc == first[p.experiment] and self._grid.is_first(p)]
        return points

    def _cells(self, points: Iterable[Point], methods: list[str] | None) -> list[Cell]:
        """Cross-validation picks among all of an experiment's methods, whichever are shown."""
        cells = []
        for fits in map(self.fits.__getitem__, points):
            cells += [cell for method in methods or fits for cell in fits.get(method, [])]
            others = [of[0] for method, of in fits.items() if methods and method not in methods]
            cells += [c.model_copy(update={"only_if_picked": True}) for c in others if c.picks]
        return cells

    def _probed(self, table: Table) -> str | None:
        """Returns the first of a table's probe datasets that is here, or that can be fetched."""
        for name in table.probe or []:
            path = self.study.dataset(name).path
            if path is None or Path(path).expanduser().exists() or name == (table.probe or [])[-1]:
                return name
        return None

    def _selections(self, table: Table) -> list[Selected]:
        names = table.experiments if "selections" in table.about.drawn_from else []
        selections = [selected for name in names for selected in self._grid.selections(name)]
        return [
            each for each in selections if each.cell.target in (table.targets or [each.cell.target])
        ]

    def _model(self) -> Publish | None:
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
        job = Publish(
            name="model",
            cells=[],
            code=file_sha256(PACKAGE / "export" / "publishing.py"),
            made_by=made[0],
            pack=made[1],
            onnx=onnx,
            keeps_earlier=isinstance(study.compare, Stopped) and study.compare.keeps_earlier,
        )
        return self._grid.add(job)

    def _report(self, cells: list[Cell]) -> Report:
        work = [job for job in self._grid.jobs.values() if not isinstance(job, Result)]
        inputs = {
            job.dataset if isinstance(job, Pack) else job.model: job.content
            or (job.download or job.id).rpartition("-")[2]
            for job in work
            if isinstance(job, Pack | Weights)
        }
        return Report(
            name="report",
            cells=cells,
            code=self._drawing_code,
            tables={job.name: job.id for job in self.tables},
            figures={job.name: job.id for job in self.figures},
            work=[job.id for job in work],
            inputs=inputs,
            packs={job.dataset: job.id for job in work if isinstance(job, Pack)},
            model=self.model,
            methods=self._methods,
            study=self.study.model_dump(mode="json", exclude_unset=True),
        )

    def _table(self, name: str, table: Table) -> DrawTable:
        points, probed = self.points_of(table), self._probed(table)
        experiments = [self.study.experiments[name] for name in table.experiments]
        methods = table.methods or [method for each in experiments for method in each.methods]
        methods = ["tred", "tred-"] if table.kind == "ablation" else list(dict.fromkeys(methods))
        return DrawTable(
            name=name,
            kind=table.kind,
            cells=[] if table.kind == "ranking" else self._cells(points, methods),
            methods=methods,
            published=table.published,
            probes={m: [self._grid.probe(p, m, probed) for p in points] for m in methods if probed},
            probed=probed,
            baselines={n: self.study.experiments[n].baseline_method for n in table.experiments},
            margins={n: self.study.experiments[n].margin for n in table.experiments},
            latex_label=table.label or f"tab:{name}",
            **table.model_dump(include={"marks", "versus", "caption", "decimals", "width"}),
            selections=self._selections(table),
            source_accuracies={
                name: source.source_accuracy
                for name, source in self.study.sources.items()
                if source.source_accuracy is not None
            },
            code=self._drawing_code,
        )

    def _figure(self, name: str, figure: Figure) -> DrawFigure:
        points, source_nets = self.points_of(figure), dict[str, list[JobId]]()
        if figure.fine_tuned:
            cells = [self._grid.fine_tuned(p, m) for p in points for m in figure.fine_tuned]
        elif figure.about.drawn_from == "representations":
            cells = [self._grid.representation(point) for point in points]
        else:
            cells = self._cells(points, figure.methods)
        if figure.about.drawn_from == "fits and sources":
            for source in dict.fromkeys(point.source for point in points):
                if pretrain := self.study.source(source).pretrain:
                    nets = range(pretrain.nets)
                    source_nets[source] = [self._grid.source(source, net).id for net in nets]
        return DrawFigure(
            name=name,
            kind=figure.kind,
            cells=cells,
            source_nets=source_nets,
            methods=self._methods,
            width=figure.width,
            font_size=figure.font_size,
            code=self._drawing_code,
        )
