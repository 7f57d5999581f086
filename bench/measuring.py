"""Timing a command, with the memory of all its processes."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil
import yaml
from scipy.stats import ttest_rel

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
    megabytes: float  # the peak, over all its processes, without files that they map; on Linux
    output: str


def _megabytes(process: psutil.Process) -> float:
    """Pages that forked workers share count once. psutil cannot tell them from mapped files."""
    kibibytes = 0
    with suppress(psutil.Error, OSError):
        for each in (process, *process.children(recursive=True)):
            rollup = Path(f"/proc/{each.pid}/smaps_rollup").read_text()
            kibibytes += sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", rollup)))
    return kibibytes * 1024 / 1e6


def with_our_code() -> dict[str, str]:
    """Returns an environment in which it need not be installed."""
    paths = [ROOT, ROOT / "scripts", *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}


def measure(*command: object) -> Measured:
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0.0
        process = psutil.Popen(
            [*map(str, command)],
            stdout=output,
            stderr=errors,
            env=with_our_code(),
        )
        while process.poll() is None:
            peak = max(peak, _megabytes(process))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                # Ever less often, since looking takes time from the command.
                process.wait(min(1.0, 0.05 + (time.perf_counter() - started) / 10))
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
    print(f"  {what:<43} {'   '.join(figures)}", flush=True)


def show_paired(what: str, first: Sequence[float], second: Sequence[float]) -> None:
    """Two accuracies for each seed."""
    low, high = ttest_rel(first, second).confidence_interval()
    show(
        f"{what}, {len(first)} seeds",
        *(f"{fmean(values):.1f} ± {stdev(values):.1f}" for values in (first, second)),
        f"difference {fmean(first) - fmean(second):+.1f} (95%: {low:+.1f} to {high:+.1f})",
    )
