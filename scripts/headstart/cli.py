"""This is the `headstart` command."""

import io
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headstart import __version__
from headstart.errors import (
    InputError,
    JobsFailed,
    unreadable_images,
    unusable_paths_named,
)
from headstart.running import plan_of, run_study, study_file, write_comparison
from headstart.startup import imported, own_process

if TYPE_CHECKING:
    from headstart.inference.pictures import Named
    from headstart.inference.predicting import Model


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
DataArgument = Annotated[
    Path, typer.Argument(help="Class folders, a table of images and labels, a zip or an .npz.")
]
ModelArgument = Annotated[Path, typer.Argument(help="An exported model's folder.")]
ImagesArgument = Annotated[
    list[Path], typer.Argument(help="Files, folders with all below them, zips, tables or .npz.")
]
PathColumn = Annotated[str | None, typer.Option(help="Of a table: the images.")]
LabelColumn = Annotated[str | None, typer.Option(help="Of a table: the labels.")]
SplitColumn = Annotated[str | None, typer.Option(help="Of a table: train or test.")]
GroupColumn = Annotated[
    str | None, typer.Option(help="Of a table: what stays together, such as a patient.")
]
SkipUnreadable = Annotated[
    bool, typer.Option("--skip-unreadable", help="Go on without such files.")
]
_NOT_OF_THE_STUDY = ("context", "without_snakemake")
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


@app.command(context_settings=_PASSED_ON)
def run(
    context: typer.Context,
    study: StudyArgument,
    without_snakemake: WithoutSnakemake = False,
) -> None:
    """Run a study. Further arguments, such as table2 or --cores 4, go to Snakemake."""
    with _messages():
        run_study(study_file(study), context.args, without_snakemake)


@app.command(context_settings=_PASSED_ON)
def compare(
    context: typer.Context,
    data: DataArgument,
    minutes: Annotated[
        float, typer.Option(min=1, help="The most time to take, downloads aside.")
    ] = 10,
    name: Annotated[str | None, typer.Option(help="Of the study file, and of its results.")] = None,
    sources: Annotated[list[str] | None, typer.Option(help="timm names, with commas.")] = None,
    more: Annotated[
        list[str] | None, typer.Option(help="More labelled images, such as a table from suggest.")
    ] = None,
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
    train_on_test: Annotated[
        bool,
        typer.Option("--train-on-test", help="Once it is tested, learn from those images too."),
    ] = False,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    split_column: SplitColumn = None,
    group_column: GroupColumn = None,
    cores: Annotated[
        str, typer.Option("--cores", "-c", help="How many to use.", metavar="N|all")
    ] = "all",
    skip_unreadable: SkipUnreadable = False,
    onnx: Annotated[bool, typer.Option("--onnx", help="Export the model as ONNX too.")] = False,
    without_snakemake: WithoutSnakemake = False,
) -> None:
    """Find the best model for your labelled images, and export it with the evidence."""
    options = {key: value for key, value in locals().items() if key not in _NOT_OF_THE_STUDY}
    with _messages():
        path, arguments = write_comparison(**options)
        run_study(path, [*context.args, *arguments * (not without_snakemake)], without_snakemake)


def _model(folder: Path) -> "Model":
    return imported("headstart.inference.predicting").Model(folder)


def _images(paths: list[Path], column: str | None) -> "Iterator[Named]":
    for absent in (path for path in paths if not path.exists()):
        raise imported("headstart.jobs.fingerprints").missing(absent)
    return imported("headstart.inference.pictures").each_image(paths, column)


@app.command()
def predict(
    model: ModelArgument,
    images: ImagesArgument,
    unfamiliar: Annotated[
        bool, typer.Option("--unfamiliar", help="Mark images unlike any that it was trained on.")
    ] = False,
    top: Annotated[int, typer.Option(min=1, help="Give so many of the likeliest classes.")] = 1,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Give every class's probability.")
    ] = False,
    path_column: PathColumn = None,
) -> None:
    """Label images, as a CSV on standard output: path,label,confidence."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    options = {"unfamiliar": unfamiliar, "top": top, "probabilities": probabilities}
    with _messages():
        write_labels = imported("headstart.inference.labelling").write_labels
        named = _images(images, path_column)
        write_labels(_model(model), named, sys.stdout, **options)


@app.command()
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    against: Annotated[Path | None, typer.Option(help="Another model, to compare it with.")] = None,
    report: Annotated[Path, typer.Option(help="The page to write.")] = Path("evaluation.html"),
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    split_column: SplitColumn = None,
    group_column: GroupColumn = None,
    skip_unreadable: SkipUnreadable = False,
) -> None:
    """Score a model on labelled images, leaving out those that it was trained on."""
    from headstart.study.headings import Columns

    columns = Columns(path=path_column, label=label_column, split=split_column, group=group_column)
    with _messages():
        if report.suffix.lower() != ".html":
            raise InputError(f"--report must end in .html, and is {report}.")
        loaded, other = _model(model), against and _model(against)
        evaluating = imported("headstart.inference.evaluating")
        found = evaluating.evaluate(loaded, data, columns, other, skip_unreadable)
        print(*found.cautions, *found.findings, sep="\n", flush=True)
        imported("headstart.report.model_pages").write_evaluation(found, loaded, data, report)
        print(f"Report: {report}")


@app.command()
def suggest(
    model: ModelArgument,
    images: ImagesArgument,
    count: Annotated[int, typer.Option(min=1, max=2000, help="How many to list.")] = 50,
    out: Annotated[Path, typer.Option(help="The table to write.")] = Path("to-label.csv"),
    path_column: PathColumn = None,
) -> None:
    """List the images that are most worth labelling next, as a table and a page of pictures."""
    suggesting, unreadable = imported("headstart.inference.suggesting"), list[str]()
    with _messages():
        suggesting.require_new(out)
        named, page = _images(images, path_column), suggesting.companions(out)[0]
        chosen = suggesting.suggest(loaded := _model(model), named, count, unreadable)
        paths = suggesting.write_table(chosen, out)
        imported("headstart.report.model_pages").write_suggestions(chosen, paths, loaded, out, page)
        print(
            f"{len(chosen):,} images to label are in {out}, and {page} shows them. Fill in the "
            f"labels, and run compare again with --more {shlex.quote(str(out))}."
        )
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
        planned = plan_of(study).for_targets(targets or [])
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
        print(status(plan_of(study), cores))


@app.command()
def clean(
    study: StudyArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Remove it.")] = False,
) -> None:
    """Show what a study no longer needs, and with --yes remove it."""
    from headstart.upkeep.cleaning import clean

    with _messages():
        print(clean(plan_of(study), yes))


@app.command()
def step(job_file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Run one job from its file in results/NAME/jobs/, once the jobs that it needs have run."""
    from headstart.step import run_job_file

    run_job_file(job_file)


def main() -> None:
    if os.name == "nt":
        sys.exit("Error: headstart runs on Linux and macOS. On Windows, install it in WSL.")
    own_process()
    app(prog_name="headstart")
