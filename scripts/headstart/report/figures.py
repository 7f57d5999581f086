"""The figure step: one figure, as PDF and PNG, and what it plots as CSV."""

from headstart.jobs.job import Context
from headstart.jobs.results import DrawFigure
from headstart.report import comparisons, crossed, diagram, representations, source_epochs
from headstart.report.formats import as_csv
from headstart.report.inline import key_file
from headstart.report.lettering import before_lettering, make_legible
from headstart.report.maths import set_maths
from headstart.report.style import use_print_style
from headstart.storage import atomic, write_text
from headstart.study.declarations import maths_titles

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
    use_print_style(job.font_size)
    with before_lettering():
        figure, numbers = DRAW[job.kind](job, context.workspace)
    *pictures, table = job.files(context.workspace)
    key_file(table).unlink(missing_ok=True)
    set_maths(figure, maths_titles(job.methods))
    if key := make_legible(figure):
        write_text(key_file(table), "".join(f"{line}\n" for line in key))
        print(f"{job.name} has numbers for names that no font here has: see {key_file(table)}.")
    for path in pictures:
        with atomic(path) as unfinished:
            figure.savefig(unfinished)
    write_text(table, as_csv(numbers, "%.6g"))
