"""`python -m bench.check_gpu` tries all that uses a GPU, within 8 minutes, and writes one file.

It needs no network, no dataset and no Snakemake: the pictures are drawn, and the weights random.
"""

import os
import platform
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated

import numpy as np
import timm
import torch
import typer
import yaml
from PIL import Image
from safetensors.torch import save_file

from bench.measuring import HEADSTART, ROOT, with_our_code

MOST_SECONDS, LINES_KEPT = 450, 150


def draw_pictures(folder: Path, classes: int, side: int) -> None:
    """Each class has a pattern of its own, under noise."""
    random = np.random.default_rng(0)
    for label in range(classes):
        pattern = random.integers(128, size=(6, 6, 3))
        for number in range(16):
            path = folder / ("train" if number < 10 else "test") / f"c{label}" / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = (pattern + random.integers(128, size=pattern.shape)).astype(np.uint8)
            Image.fromarray(pixels).resize((side, side)).save(path)


def write_comparison(folder: Path, tiny: bool) -> None:
    models = ["test_resnet"] if tiny else ["vit_small_patch16_224", "efficientnet_b0"]
    for model in models:
        save_file(timm.create_model(model).state_dict(), folder / f"{model}.safetensors")
    study = {
        "name": "compared",
        "datasets": {"drawn": {"path": "pictures"}},
        "sources": {f"my {m}": {"model": m, "weights": f"{m}.safetensors"} for m in models},
        "compare": {"target": "drawn", "sources": [f"my {m}" for m in models], "minutes": 1.5},
    }
    (folder / "compared.yaml").write_text(yaml.safe_dump(study))


def stages(tiny: bool) -> dict[str, tuple[float, list[object]]]:
    """Each has the most seconds that it may take. What one leaves goes to the last."""
    alone, pytest = "--without-snakemake", [sys.executable, "-m", "pytest", "-q", "--tb=short"]
    bench = [sys.executable, "-m", "bench", "gpu", "--birds", "pictures", *["--tiny"] * tiny]
    return {
        "The GPU tests": (100, [*pytest, "-p", "no:cacheprovider", ROOT / "tests/test_gpu.py"]),
        "The default study": (0.1 if tiny else 110, [*HEADSTART, "run", "default", alone]),
        "A comparison": (100, [*HEADSTART, "run", "compared.yaml", alone]),
        "The benchmark": (MOST_SECONDS, [*bench]),
    }


def attempted(command: list[object], folder: Path, seconds: float) -> tuple[str, str]:
    """Returns how it ended, and the end of what it printed."""
    started, environment = time.monotonic(), with_our_code() | {"HF_HUB_OFFLINE": "1"}
    with TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            [*map(str, command)],
            stdout=log,
            stderr=log,
            cwd=folder,
            env=environment | {"PYTHONUNBUFFERED": "1"},
            start_new_session=True,
        )
        try:
            ending = "failed" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            ending = "was stopped"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        return f"{ending} after {time.monotonic() - started:.0f} s", "".join(
            log.readlines()[-LINES_KEPT:]
        )


def main(
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("results/gpu-check.txt"),
    tiny: Annotated[bool, typer.Option("--tiny", help="A miniature, which needs no GPU.")] = False,
) -> None:
    patience = 10 if tiny else 1  # so that a slow CPU fails no miniature
    end, has_gpu = time.monotonic() + patience * MOST_SECONDS, torch.cuda.is_available()
    if not (has_gpu or tiny):
        sys.exit(f"Error: torch {version('torch')} sees no GPU.")
    cards = [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
    versions = [f"{name} {version(name)}" for name in ("torch", "timm")]
    summary = [", ".join([*(cards or ["no GPU"]), f"{os.cpu_count()} cores", *versions])]
    summary[0] += f", CUDA {torch.version.cuda}, Python {platform.python_version()}"
    logs = list[str]()
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as name:
        draw_pictures(Path(name, "pictures"), *((2, 32) if tiny else (30, 256)))
        write_comparison(Path(name), tiny)
        for stage, (seconds, command) in stages(tiny).items():
            ending, log = attempted(
                command, Path(name), min(patience * seconds, end - time.monotonic())
            )
            summary.append(f"{stage} {ending}.")
            logs.append(f"\n== {stage}\n{log.replace(str(Path.home()), '~')}")
            print(summary[-1], flush=True)
            out.write_text("\n".join([*summary, *logs]), encoding="utf-8")
    print(f"The results are in {out}.")
    sys.exit(not all(" passed " in line for line in summary[1:]))


if __name__ == "__main__":
    typer.run(main)
