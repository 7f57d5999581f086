"""The partial step: fits.csv and the tables from the fits that have finished so far."""

import shutil

from headstart.analysis.fits import read_fits, write_fits
from headstart.jobs.job import Context
from headstart.jobs.results import DrawTable, Partial
from headstart.jobs.workspace import Workspace
from headstart.report.sheet import Sheet
from headstart.report.tables import sheet_of, write_sheet

NEED_EVERY_FIT = ("verdicts", "regret")


def _so_far(table: DrawTable, workspace: Workspace) -> Sheet | None:
    if table.kind in NEED_EVERY_FIT or not table.cells or read_fits(table.cells, workspace).empty:
        return None
    table = table.model_copy(update={"baselines": {}})  # unpaired fits allow no verdict
    if not all(workspace.folder(c.job).exists() for cells in table.probes.values() for c in cells):
        table = table.model_copy(update={"probes": {}, "probed": None})
    jobs = {cell.job for cell in table.cells}
    done = sum(workspace.folder(job).exists() for job in jobs)
    sheet = sheet_of(table, workspace)
    warning = (
        f"PARTIAL: {done} of its {len(jobs)} jobs have finished, so cells may rest on different "
        "seeds."
    )
    numbers = sheet.numbers.assign(partial=True)
    return sheet._replace(subject=f"{warning} {sheet.subject}", numbers=numbers)


def draw_partial(job: Partial, context: Context) -> None:
    workspace = context.workspace
    shutil.rmtree(workspace.partial, ignore_errors=True)
    fits = read_fits(job.cells, workspace)
    write_fits(workspace.partial / "fits.csv", fits)
    for table in job.tables:
        if sheet := _so_far(table, workspace):
            paths = [workspace.partial / path.name for path in table.files(workspace)[:-1]]
            write_sheet(table, sheet, paths)
    print(f"{len(fits)} fits have finished. Their tables are in {workspace.partial}.")
