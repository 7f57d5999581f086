"""The figure step: one figure, as PDF and PNG."""

from headstart.jobs.drawn import DrawFigure
from headstart.jobs.specs import Context
from headstart.report import comparisons, crossed, diagram, representations, source_epochs
from headstart.report.style import use_print_style
from headstart.storage import atomic

DRAW = {
    "diagram": diagram.diagram,
    "gains": comparisons.gains,
    "attention": representations.attention,
    "embedding": representations.embedding,
    "spectrum": representations.spectrum,
    "alpha_sweep": comparisons.alpha_sweep,
    "losses": representations.losses,
    "source_epochs": source_epochs.source_epochs,
    "weight_norm": crossed.weight_norm,
    "heat_map": crossed.heat_map,
}


def draw_figure(job: DrawFigure, context: Context) -> None:
    use_print_style()
    figure = DRAW[job.kind](job, context.workspace)
    for path in job.files(context.workspace):
        with atomic(path) as unfinished:
            figure.savefig(unfinished)
