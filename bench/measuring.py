"""Timing a command, with the memory of all its processes."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil
import yaml

ROOT = Path(__file__).resolve().parents[1]
HEADSTART = [sys.executable, "-m", "headstart"]


@dataclass(frozen=True)
class Bench:
    birds: Path
    tiny: bool

    def species(self, count: int) -> list[str]:
        return sorted(path.name for path in (self.birds / "train").iterdir())[:count]


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # the peak, over all its processes, without files that they map
    output: str


def _megabytes(process: psutil.Process) -> float:
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            memory = each.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total / 1e6


def measure(*command: object) -> Measured:
    paths = os.pathsep.join(map(str, [ROOT, ROOT / "scripts"]))
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0.0
        process = psutil.Popen(
            [*map(str, command)],
            stdout=output,
            stderr=errors,
            env=os.environ | {"PYTHONPATH": paths},
        )
        while process.poll() is None:
            peak = max(peak, _megabytes(process))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{output.read()}{errors.read()}")
        return Measured(seconds, peak, output.read())


def run_study(study: dict[str, Any], *arguments: str) -> Measured:
    path = Path(f"{study['name']}.yaml")
    path.write_text(yaml.safe_dump(study, sort_keys=False))
    return measure(*HEADSTART, "run", path, *arguments)


def show(what: str, *figures: str) -> None:
    print(f"  {what:<44}{'   '.join(figures)}", flush=True)
