"""This is the `headstart` command."""

import csv
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headstart import SNAKEFILE, __version__
from headstart.errors import (
    InputError,
    JobsFailed,
    unknown,
    unreadable_images,
    unusable_paths_named,
)
from headstart.launching import become_snakemake
from headstart.startup import imported, own_process

if TYPE_CHECKING:
    from headstart.jobs.plan import Plan
    from headstart.study.schema import Study

WORKFLOW = Path(SNAKEFILE).parent

app = typer.Typer(
    help="Which source model, checkpoint and regularizer transfers best to your images?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


StudyArgument = Annotated[str, typer.Argument(help="A study file, or the name of a shipped study.")]
WithoutSnakemake = Annotated[
    bool, typer.Option("--without-snakemake", help="Run the jobs in turn, in this process.")
]
_PASSED_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


@contextmanager
def _messages() -> Iterator[None]:
    try:
        with unusable_paths_named():
            yield
    except JobsFailed as failures:
        sys.exit(str(failures))
    except InputError as error:
        sys.exit(f"Error: {error}")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"headstart {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _study_file(study: str) -> Path:
    shipped = {path.stem: path for path in sorted((WORKFLOW / "studies").glob("*.yaml"))}
    shipped["default"] = WORKFLOW / "config.yaml"
    if Path(study).is_file():
        return Path(study)
    if study in shipped:
        return shipped[study]
    nearby = [str(path) for path in Path(study).parent.glob("*.y*ml")]
    raise unknown("study", study, [*nearby, *shipped])


def _plan_of(study: str) -> "Plan":
    from headstart.jobs.plan import Plan
    from headstart.study.load import load_study

    return Plan(load_study([_study_file(study)]))


def _with_shipped_profile(arguments: list[str]) -> list[str]:
    """`--profile slurm` means ours, unless this folder has one of that name."""
    parts = [p for a in arguments for p in (a.split("=", 1) if a == "--profile=slurm" else [a])]
    if not any(Path("slurm").glob("*.yaml")):
        for place in range(1, len(parts)):
            if parts[place - 1 : place + 1] == ["--profile", "slurm"]:
                parts[place] = str(WORKFLOW / "slurm")
    return parts


def _require_possible(study: "Study") -> None:
    """Refuses a study before hours are spent, and before anything is written."""
    from headstart.jobs.grid import require_outside
    from headstart.jobs.workspace import workspace_of

    for name, dataset in study.datasets.items():
        if dataset.path and not dataset.catalogue:
            require_outside(f"datasets.{name}.path", dataset.path, workspace_of(study))
    if (
        study.export
        and study.export.onnx
        and not all(map(find_spec, ("onnxruntime", "onnxscript")))
    ):
        raise InputError("onnx needs more libraries: pip install onnx onnxruntime onnxscript")


def _run(path: Path, arguments: list[str], without_snakemake: bool) -> None:
    from headstart.jobs.plan import Plan
    from headstart.jobs.starting import closing_lines, findings
    from headstart.search.stopping import end_with_first_model, stopped
    from headstart.step import run_in_turn
    from headstart.storage import write_text
    from headstart.study.load import load_study

    study = load_study([path])
    _require_possible(study)
    if without_snakemake:
        planned = Plan(study).for_targets(arguments)
        try:
            run_in_turn(planned, arguments)
            print(closing_lines(planned))
        except KeyboardInterrupt:
            if not (ending := stopped(planned)):
                raise
            end_with_first_model(ending)
        return
    if arguments in ([], ["--quiet", "all"]) and not (planned := Plan(study)).outdated(
        planned.results
    ):
        print(f"{findings(planned)}Nothing to be done.\n{closing_lines(planned)}")
        return

    # Snakemake gets the checked study, which also cannot change under a cluster's jobs.
    resolved = Path("results", study.name, "study.json")
    try:
        write_text(resolved, study.model_dump_json(indent=1, exclude_unset=True))
    except OSError as error:
        raise InputError(f"{resolved} cannot be written: {error.strerror}.") from None
    become_snakemake(WORKFLOW, resolved, _with_shipped_profile(arguments))


@app.command(context_settings=_PASSED_ON)
def run(
    context: typer.Context,
    study: StudyArgument,
    without_snakemake: WithoutSnakemake = False,
) -> None:
    """Run a study. Further arguments, such as table2 or --cores 4, go to Snakemake."""
    with _messages():
        _run(_study_file(study), context.args, without_snakemake)


@app.command(context_settings=_PASSED_ON)
def compare(
    context: typer.Context,
    data: Annotated[
        Path, typer.Argument(help="Class folders, a table of images and labels, a zip or an .npz.")
    ],
    minutes: Annotated[
        float, typer.Option(min=1, help="The most time to take, downloads aside.")
    ] = 10,
    name: Annotated[str | None, typer.Option(help="Of the study file, and of its results.")] = None,
    sources: Annotated[list[str] | None, typer.Option(help="timm names, with commas.")] = None,
    max_parameters: Annotated[
        float | None, typer.Option(help="The most in the whole model, in millions.")
    ] = None,
    max_ms: Annotated[
        float | None, typer.Option(help="The most time to label one image on this machine.")
    ] = None,
    unlabelled: Annotated[
        str | None, typer.Option(help="A folder or zip of more images, to learn from too.")
    ] = None,
    spc: Annotated[str | None, typer.Option(help="Train on only so many images a class.")] = None,
    balance: Annotated[
        bool, typer.Option(help="Count unequal classes equally, or else by their frequencies.")
    ] = True,
    path_column: Annotated[str | None, typer.Option(help="Of a table: the images.")] = None,
    label_column: Annotated[str | None, typer.Option(help="Of a table: the labels.")] = None,
    split_column: Annotated[str | None, typer.Option(help="Of a table: train or test.")] = None,
    group_column: Annotated[
        str | None, typer.Option(help="Of a table: what stays on one side, such as a patient.")
    ] = None,
    cores: Annotated[
        str, typer.Option("--cores", "-c", help="How many to use.", metavar="N|all")
    ] = "all",
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Go on without such files.")
    ] = False,
    onnx: Annotated[bool, typer.Option("--onnx", help="Export the model as ONNX too.")] = False,
    without_snakemake: WithoutSnakemake = False,
) -> None:
    """Find the best model for your labelled images, and export it with the evidence."""
    from headstart.jobs.workspace import workspace_of
    from headstart.search import naming, starting
    from headstart.study.load import checked_study

    if cores != "all" and not (cores.isdecimal() and int(cores)):
        raise typer.BadParameter("give a number from 1, or all.", param_hint="--cores")
    threads = starting.cores() if cores == "all" else int(cores)
    names = [part.strip() for given in sources or [] for part in given.split(",") if part.strip()]
    columns = dict(path=path_column, label=label_column, split=split_column, group=group_column)  # noqa: C408
    dataset = {"path": str(data), "columns": columns, "skip_unreadable": skip_unreadable}
    settings = {"sources": names, "minutes": minutes, "max_parameters": max_parameters, "spc": spc}
    settings |= {"max_ms": max_ms, "unlabelled": unlabelled, "balance": None if balance else False}
    with _messages():
        content = starting.study_for(
            name or naming.name_for(data), dataset, settings, onnx, threads
        )
        study = checked_study(content, "the options")
        _require_possible(study)
        path = Path(f"{study.name}.yaml")
        naming.write_study(content, path, workspace_of(study))
        print(f"The study is in {path}. It takes up to {minutes:g} minutes.", flush=True)
        passed_on = [*["--cores", cores] * (cores != "all"), "--quiet", "all"]
        _run(path, [*context.args, *passed_on * (not without_snakemake)], without_snakemake)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="An exported model's folder.")],
    images: Annotated[
        list[Path], typer.Argument(help="Files, zips, or folders with all below them.")
    ],
) -> None:
    """Label images, as a CSV on standard output: path,label,confidence."""
    from headstart.jobs.fingerprints import missing
    from headstart.storage import spreadsheet_text

    with _messages():
        for absent in (path for path in images if not path.exists()):
            raise missing(absent)
        loaded, unreadable = imported("headstart.export.predicting").Model(model), list[str]()
        rows = csv.writer(sys.stdout, lineterminator="\n")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        rows.writerow(["path", "label", "confidence"])
        for path, label, confidence in loaded.stream(images, unreadable):
            rows.writerow([spreadsheet_text(path), spreadsheet_text(label), f"{confidence:.4f}"])
        if unreadable:
            raise unreadable_images(unreadable)


@app.command()
def plan(
    study: StudyArgument,
    targets: Annotated[
        list[str] | None, typer.Argument(help="Only these tables and figures.")
    ] = None,
    cores: Annotated[int, typer.Option(min=1, help="Cores to plan for.")] = os.cpu_count() or 1,
) -> None:
    """Print a study's jobs, fits, disk and hours, from a short timing on this device."""
    with _messages():
        planned = _plan_of(study).for_targets(targets or [])
        wanted = planned.named(targets or [])
        # torch, once the study is known to be good
        print(imported("headstart.estimate.summary").summary(planned, wanted, cores))


@app.command()
def status(
    study: StudyArgument,
    cores: Annotated[int, typer.Option(min=1, help="Cores that it runs on.")] = os.cpu_count() or 1,
) -> None:
    """Say what is done, running, waiting and failed, how long is left, and what disk is used."""
    from headstart.upkeep.status import status

    with _messages():
        print(status(_plan_of(study), cores))


@app.command()
def clean(
    study: StudyArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Remove it.")] = False,
) -> None:
    """Show what a study no longer needs, and with --yes remove it."""
    from headstart.upkeep.cleaning import clean

    with _messages():
        print(clean(_plan_of(study), yes))


@app.command()
def step(job_file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Run one job from its file in results/NAME/jobs/, once the jobs that it needs have run."""
    from headstart.step import run_job_file

    run_job_file(job_file)


def main() -> None:
    own_process()
    app(prog_name="headstart")
