"""The commands and the Python functions find, write and start studies through these."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from headstart import SNAKEFILE
from headstart.errors import InputError, unknown
from headstart.launching import become_snakemake

if TYPE_CHECKING:
    from headstart.jobs.plan import Plan
    from headstart.study.schema import Study

WORKFLOW = Path(SNAKEFILE).parent
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def study_file(study: str) -> Path:
    shipped = {path.stem: path for path in sorted((WORKFLOW / "studies").glob("*.yaml"))}
    shipped["default"] = WORKFLOW / "config.yaml"
    if Path(study).is_file():
        return Path(study)
    if study in shipped:
        return shipped[study]
    nearby = [str(path) for path in Path(study).parent.glob("*.y*ml")]
    raise unknown("study", study, [*nearby, *shipped])


def plan_of(study: str) -> "Plan":
    from headstart.jobs.plan import Plan
    from headstart.study.load import load_study

    return Plan(load_study([study_file(study)]))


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
    if study.export and study.export.onnx and not find_spec("onnxscript"):
        raise InputError("onnx needs one more library: pip install onnxscript")


def run_study(path: Path, arguments: list[str], without_snakemake: bool) -> None:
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


def _texts(given: Paths | None) -> list[str]:
    several = [given] if isinstance(given, str | os.PathLike) else given or []
    return [*map(str, several)]


def write_comparison(
    data: Path,
    *,
    minutes: float = 10,
    name: str | None = None,
    sources: str | Sequence[str] | None = None,
    more: Paths | None = None,
    unlabelled: str | os.PathLike[str] | None = None,
    max_parameters: float | None = None,
    max_ms: float | None = None,
    spc: int | str | None = None,
    balance: bool = True,
    train_on_test: bool = False,
    path_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    cores: int | str = "all",
    skip_unreadable: bool = False,
    onnx: bool = False,
) -> tuple[Path, list[str]]:
    """Returns the study's file, and the arguments with which Snakemake is to run it."""
    from headstart.jobs.workspace import workspace_of
    from headstart.search import naming, starting
    from headstart.study.load import checked_study

    if cores != "all" and not (str(cores).isdecimal() and int(cores)):
        raise InputError(f"cores is a number from 1, or all, and not '{cores}'.")
    names = [part.strip() for given in _texts(sources) for part in given.split(",") if part.strip()]
    columns = dict(path=path_column, label=label_column, split=split_column, group=group_column)  # noqa: C408
    dataset = {"path": str(data), "columns": columns, "more": _texts(more) or None}
    settings = {"sources": names, "minutes": minutes, "max_parameters": max_parameters, "spc": spc}
    settings |= {"max_ms": max_ms, "balance": None if balance else False}
    settings |= {
        "unlabelled": unlabelled and str(unlabelled),
        "train_on_test": train_on_test or None,
    }
    name = name or naming.name_for(data)
    given = {key: value for key, value in settings.items() if value not in (None, [])}
    checked_study(starting.study_of(name, {"path": str(data)}, given), "the options")
    content = starting.study_for(
        name,
        dataset | {"skip_unreadable": skip_unreadable},
        settings,
        onnx,
        starting.cores() if cores == "all" else int(cores),
    )
    _require_possible(study := checked_study(content, "the options"))
    naming.write_study(content, path := Path(f"{study.name}.yaml"), workspace_of(study))
    print(f"The study is in {path}. It takes up to {minutes:g} minutes.", flush=True)
    return path, [*["--cores", str(cores)] * (cores != "all"), "--quiet", "all"]
