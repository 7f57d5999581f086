"""python -m bench [CASE…]"""

import os
import platform
import shutil
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from bench.measuring import Bench

CPU_CASES = {
    "plain": "studies:plain",
    "methods": "studies:methods",
    "sweep": "studies:sweep",
    "accuracy": "studies:accuracy",
    "attention": "attention:attention",
    "step": "kernels:step",
    "waiting": "waiting:waiting",
    "predict": "predicting:predict",
    "memory": "memory:memory",
    "scaling": "scaling:scaling",
    "images": "scaling:images",
}
CASES = CPU_CASES | {
    "alarms": "alarms:alarms",
    "gpu": "gpu:gpu",
    "adapters": "adapters:adapters",
    "kept": "predicting:accuracy_kept",
}


def main(
    cases: Annotated[list[str] | None, typer.Argument(help=f"Of: {', '.join(CASES)}.")] = None,
    birds: Annotated[Path, typer.Option(help="Photos in train and test folders.")] = Path(
        "data/birds"
    ),
    folder: Annotated[Path, typer.Option(help="To work in.")] = Path("results/bench"),
    tiny: Annotated[bool, typer.Option("--tiny", help="Only see that the cases run.")] = False,
) -> None:
    """Without a name, every case but alarms, gpu, adapters and kept."""
    if unknown := set(cases or []) - set(CASES):
        raise typer.BadParameter(f"no case is named {', '.join(unknown)}.")
    if not (birds / "train").is_dir():
        raise typer.BadParameter(f"{birds} has no train folder: see docs/performance.md.")
    bench, root = Bench(birds.resolve(), tiny), folder.resolve()
    print(f"{platform.machine()}, {os.cpu_count()} cores, torch {version('torch')}")
    for name in cases or CPU_CASES:
        shutil.rmtree(root / name, ignore_errors=True)
        (root / name).mkdir(parents=True)
        os.chdir(root / name)
        print(f"\n{name}", flush=True)
        module, function = CASES[name].split(":")
        getattr(import_module(f"bench.{module}"), function)(bench)


typer.run(main)
