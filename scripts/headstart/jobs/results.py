"""These jobs make the files that users rely on: fits.csv, tables, figures and the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.jobs.job import Cell, Cost, Inputs, Job
from headstart.jobs.model_folder import README_FILE
from headstart.jobs.workspace import JobId, Workspace
from headstart.study.card import MODEL_FILE, ONNX_FILE, WEIGHTS_FILE
from headstart.study.fields import Settings
from headstart.study.outputs import Published

if TYPE_CHECKING:
    from headstart.jobs.costs import Costs

DRAWING_SECONDS = 1.5
WINNER_FILE = "winner.yaml"
SUSPECTS_FILE = "suspected_mislabels.csv"


class Selected(Settings):
    """This is a select job under the study's names."""

    cell: Cell
    seed: int
    sources: list[str]
    nets: list[int]


class Result(Job):
    """A result is a job whose output has a fixed name that users rely on."""

    name: str
    cells: list[Cell]
    code: str  # the fingerprint of the code that draws it, so that an edit redraws

    @property
    def label(self) -> str:
        return self.name

    @property
    def rule(self) -> str:
        return self.name

    @property
    def log_name(self) -> str:
        return f"{self.step}/{self.name}"

    def cost(self, costs: "Costs") -> Cost:
        return Cost(DRAWING_SECONDS)

    @property
    def fingerprinted(self) -> list[object]:
        return [self.version, self.model_dump(mode="json")]

    def reads(self) -> Inputs:
        return {"fits": [cell.job for cell in self.cells]}

    def files(self, workspace: Workspace) -> list[Path]:
        raise NotImplementedError

    def stamp(self, workspace: Workspace) -> Path:
        """Returns an empty file whose name says which job made the files that are there now."""
        return workspace.stamps / self.name / self.id.rpartition("-")[2]

    def is_stamped(self, workspace: Workspace) -> bool:
        """With a second stamp, the files may have been copied in from another run."""
        return [*self.stamp(workspace).parent.glob("[!.]*")] == [self.stamp(workspace)]

    def is_current(self, workspace: Workspace) -> bool:
        return self.is_stamped(workspace) and all(path.exists() for path in self.files(workspace))


class Collect(Result):
    step = "collect"
    runner = "headstart.analysis.fits:collect"

    @property
    def rule(self) -> str:
        return self.step

    def files(self, workspace: Workspace) -> list[Path]:
        return [workspace.results / "fits.csv"]


class DrawTable(Result):
    step = "table"
    runner = "headstart.report.tables:draw_table"

    kind: str
    methods: list[str]
    published: list[Published]
    probes: dict[str, list[Cell]]  # by method
    probed: str | None = None
    baselines: dict[str, str]  # by experiment
    margins: dict[str, float]  # likewise
    marks: str
    versus: str | None = None
    caption: str | None = None
    latex_label: str
    decimals: int
    width: str
    selections: list[Selected]
    source_accuracies: dict[str, float]

    def reads(self) -> Inputs:
        return super().reads() | {
            "selections": [selected.cell.job for selected in self.selections],
            "probes": [cell.job for cells in self.probes.values() for cell in cells],
        }

    def files(self, workspace: Workspace) -> list[Path]:
        names = [f"{self.name}.{end}" for end in ("md", "csv", "tex")]
        return [
            *(workspace.results / "tables" / name for name in names),
            workspace.sheet(self.name),
        ]


class Partial(Result):
    """The partial tables wait for nothing, and are never current."""

    step = "partial"
    runner = "headstart.report.partial:draw_partial"

    tables: list[DrawTable]

    def reads(self) -> Inputs:
        return {}

    def is_current(self, workspace: Workspace) -> bool:
        return False

    def files(self, workspace: Workspace) -> list[Path]:
        return [workspace.partial / "fits.csv"]


class DrawFigure(Result):
    step = "figure"
    runner = "headstart.report.figures:draw_figure"

    kind: str
    source_nets: dict[str, list[JobId]]
    methods: list[str]  # all of the study's, so that each looks alike in every figure
    width: str | None = None
    font_size: float | None = None

    def reads(self) -> Inputs:
        return super().reads() | {"nets": [n for nets in self.source_nets.values() for n in nets]}

    def files(self, workspace: Workspace) -> list[Path]:
        names = [f"{self.name}.{end}" for end in ("pdf", "png", "csv")]
        return [workspace.results / "figures" / name for name in names]


class Publish(Result):
    step = "model"
    runner = "headstart.export.publishing:publish"

    made_by: JobId
    pack: JobId
    onnx: bool
    keeps_earlier: bool = False

    def folder(self, workspace: Workspace) -> Path:
        return workspace.first_model if self.keeps_earlier else workspace.model

    def reads(self) -> Inputs:
        return {"model": [self.made_by], "packs": [self.pack if self.onnx else None]}

    def files(self, workspace: Workspace) -> list[Path]:
        """The model's files are not among them, as Snakemake deletes a job's outputs first."""
        return [workspace.summary]

    def is_current(self, workspace: Workspace) -> bool:
        names = [WEIGHTS_FILE, MODEL_FILE, README_FILE, *[ONNX_FILE] * self.onnx]
        is_whole = all((self.folder(workspace) / name).exists() for name in names)
        return is_whole and super().is_current(workspace)


class Report(Result):
    step = "report"
    runner = "headstart.report.page:draw_report"

    tables: dict[str, JobId]
    figures: dict[str, JobId]
    work: list[JobId]  # whose time it adds up
    inputs: dict[str, str]  # the fingerprint of each dataset and source
    packs: dict[str, JobId]  # by dataset, for their audits
    model: Publish | None = None
    methods: list[str]
    study: dict[str, Any]

    def reads(self) -> Inputs:
        return super().reads() | {
            "tables": [*self.tables.values()],
            "figures": [*self.figures.values()],
            "packs": [*self.packs.values(), self.model.pack if self.model else None],
            "model": [self.model.made_by if self.model else None],
        }

    def files(self, workspace: Workspace) -> list[Path]:
        names = ["report.html", *[SUSPECTS_FILE] * bool(self.model)]
        names += [WINNER_FILE] * bool(self.study.get("compare"))
        return [workspace.results / name for name in names]
