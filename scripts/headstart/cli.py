"""The `headstart` command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from headstart.errors import InputError, unknown

PACKAGE = Path(__file__).parent
# A checkout keeps the workflow at its top; a wheel ships it inside the package.
WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]

app = typer.Typer(
    help="Which source model, checkpoint and regularizer transfers best to your images?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


StudyArgument = Annotated[str, typer.Argument(help="A study file, or the name of a shipped study.")]


@contextmanager
def _messages() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")


def _study_file(study: str) -> Path:
    shipped = {path.stem: path for path in sorted((WORKFLOW / "studies").glob("*.yaml"))}
    shipped["default"] = WORKFLOW / "config.yaml"
    if Path(study).is_file():
        return Path(study)
    if study in shipped:
        return shipped[study]
    nearby = [str(path) for path in Path(study).parent.glob("*.y*ml")]
    raise unknown("study", study, [*nearby, *shipped])


def _with_shipped_profile(arguments: list[str]) -> list[str]:
    """`--profile slurm` means ours, unless this folder has one of that name."""
    parts = [p for a in arguments for p in (a.split("=", 1) if a == "--profile=slurm" else [a])]
    if not any(Path("slurm").glob("*.yaml")):
        for place in range(1, len(parts)):
            if parts[place - 1 : place + 1] == ["--profile", "slurm"]:
                parts[place] = str(WORKFLOW / "slurm")
    return parts


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    study: StudyArgument,
    without_snakemake: Annotated[
        bool, typer.Option("--without-snakemake", help="Run the jobs in turn, in this process.")
    ] = False,
) -> None:
    """Run a study. Further arguments, such as table2 or --cores 4, go to Snakemake."""
    from headstart.jobs.plan import Plan
    from headstart.step import run_in_turn
    from headstart.storage import write_text
    from headstart.study.load import load_study

    with _messages():
        loaded = load_study([_study_file(study)])
        if without_snakemake:
            run_in_turn(Plan(loaded, context.args), context.args)
            return

    # Snakemake gets the checked study, which also cannot change under a cluster's jobs.
    resolved = Path("results", loaded.name, "study.json")
    text = loaded.model_dump_json(indent=1, exclude_unset=True)
    try:
        write_text(resolved, text)
    except OSError as error:
        sys.exit(f"Error: {resolved} cannot be written: {error.strerror}.")
    command = [sys.executable, "-m", "snakemake", "--configfile", str(resolved)]
    command += ["--quiet", "rules", "host"]
    if not any(argument.startswith(("--profile", "--executor")) for argument in context.args):
        command += ["--cores", "all"]  # a later --cores replaces it
    command += ["--snakefile", str(WORKFLOW / "Snakefile"), *_with_shipped_profile(context.args)]
    os.execv(sys.executable, command)


@app.command()
def plan(
    study: StudyArgument,
    targets: Annotated[
        list[str] | None, typer.Argument(help="Only these tables and figures.")
    ] = None,
    cores: Annotated[int, typer.Option(min=1, help="Cores to plan for.")] = os.cpu_count() or 1,
) -> None:
    """Print a study's jobs, fits, disk and hours, from a short timing on this device."""
    from headstart.jobs.plan import Plan
    from headstart.study.load import load_study

    with _messages():
        planned = Plan(load_study([_study_file(study)]), targets or [])
        wanted = planned.named(targets or [])
        from headstart.estimate.summary import summary  # torch, once the study is known to be good

        print(summary(planned, wanted, cores))


@app.command()
def step(job_file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Run one job from its file in results/NAME/jobs/, once the jobs that it needs have run."""
    from headstart.step import run_job_file

    run_job_file(job_file)
