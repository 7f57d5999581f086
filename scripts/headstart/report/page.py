"""The report step: one HTML file that holds the verdicts and all that they rest on."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import pandas as pd
import yaml

from headstart.analysis.fits import read_fits
from headstart.analysis.verdicts import COLUMNS
from headstart.jobs.job import Context
from headstart.jobs.records import JOB_FILE, Finished
from headstart.jobs.results import SUSPECTS_FILE, Report
from headstart.jobs.workspace import Workspace
from headstart.report import findings, overview
from headstart.report.evidence import audit_section, model_section, suspects_csv, winner_study
from headstart.report.inline import embedded, saved
from headstart.report.judgements import VERDICTS_CAPTION, verdict_grid
from headstart.report.rendering import rendered
from headstart.report.sheet import cells_of
from headstart.report.style import use_print_style
from headstart.storage import write_text


def _experiments(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for name, its_rows in rows.groupby("experiment", sort=False):
        questions = [
            {"sentences": findings.sentences(asked), "figure": embedded(overview.intervals(asked))}
            for asked in findings.questions(its_rows)
        ]
        grid = cells_of([row[1:] for row in verdict_grid(its_rows)])
        yield {"name": name, "questions": questions, "grid": grid}


def _cost(job: Report, workspace: Workspace) -> list[list[str]]:
    paths = [workspace.folder(name) / JOB_FILE for name in job.work]
    rows = [
        {
            "work": " ".join([done.step, done.settings.get("method", {}).get("name", "")]),
            "s": done.seconds,
        }
        for done in (Finished.read(path) for path in paths if path.exists())
    ]
    summed = pd.DataFrame(rows).groupby("work", sort=False)["s"].agg(["size", "sum"])
    summed.loc["Total"] = summed.sum()
    lines = [[str(work), f"{jobs:,.0f}", f"{s / 60:,.1f}"] for work, jobs, s in summed.itertuples()]
    return [["Work", "Jobs", "Minutes"], *lines]


def _provenance(job: Report, fits: pd.DataFrame) -> list[list[str]]:
    used = {"Device": fits["device"], "Precision": fits["precision"]}
    used |= pd.DataFrame(fits["versions"].tolist()).to_dict("series")  # type: ignore[arg-type]
    return [
        ["What", "Used"],
        ["Drawn", f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"],
        *([str(name), ", ".join(values.unique())] for name, values in used.items()),
        *([f"Fingerprint of {name}", fingerprint] for name, fingerprint in job.inputs.items()),
    ]


def draw_report(job: Report, context: Context) -> None:
    use_print_style()
    workspace, fits = context.workspace, read_fits(job.cells, context.workspace)
    sheets = {name: json.loads(workspace.sheet(name).read_bytes()) for name in job.tables}
    judged = sheets.pop("verdicts", {"numbers": [], "columns": COLUMNS, "answer": []})
    rows = pd.DataFrame(judged["numbers"], columns=judged["columns"])
    rows = rows.astype({"difference": float, "low": float, "high": float, "headline": bool})
    model, (page_file, *others) = {}, job.files(workspace)
    if job.model:
        made, pack = workspace.folder(job.model.made_by), workspace.folder(job.model.pack)
        model = model_section(made, pack, fits)
        write_text(others[0], suspects_csv(made, pack))
        if job.study.get("compare"):
            write_text(others[1], winner_study(made, job.study))
    figures = {name: saved(workspace.results / "figures" / f"{name}.png") for name in job.figures}
    page = rendered(
        "study",
        name=job.study["name"],
        fits=len(fits),
        experiments=list(_experiments(rows)),
        verdicts_caption=VERDICTS_CAPTION,
        answer=model.get("findings") or judged["answer"],
        warnings=[*model.get("cautions", []), *findings.warnings(rows)],
        model=model,
        suspects_file=SUSPECTS_FILE,
        audits=[audit_section(name, workspace.folder(pack)) for name, pack in job.packs.items()],
        tables=sheets,
        figures=figures,
        curves=embedded(overview.learning_curves(fits, job.methods)),
        cost=cells_of(_cost(job, workspace)),
        provenance=cells_of(_provenance(job, fits)),
        study=yaml.safe_dump(
            job.study, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
    )
    write_text(page_file, page)
