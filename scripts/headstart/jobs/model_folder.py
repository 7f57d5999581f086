"""Only a finished model ever replaces the exported model's folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headstart.jobs.records import DRAFT_FILE
from headstart.storage import write_text
from headstart.study.card import (
    FAMILIARITY_FILE,
    KNOWN_FILE,
    MODEL_FILE,
    ONNX_FILE,
    QUICK_FILE,
    WEIGHTS_FILE,
)

README_FILE, OUTDATED_FILE = "README.md", "OUTDATED.txt"
OUTDATED = (
    "This model is from an earlier run. Its study or its images have changed since, and no later "
    "run has finished a model to replace it."
)
PARTS = (WEIGHTS_FILE, QUICK_FILE, FAMILIARITY_FILE, KNOWN_FILE)
_OURS = (MODEL_FILE, *PARTS, ONNX_FILE, README_FILE, OUTDATED_FILE, DRAFT_FILE)


def _beside(folder: Path, state: str) -> Path:
    return folder.with_name(f"{folder.name}.{state}")


def finish_swap(folder: Path) -> None:
    """Works after a kill too, and moves the user's files from the old folder to the new one."""
    replaced = _beside(folder, "replaced")
    if replaced.exists() and not folder.exists():
        replaced.rename(folder)
    elif replaced.exists():
        for path in [path for path in replaced.iterdir() if path.name not in _OURS]:
            path.rename(folder / path.name)
        shutil.rmtree(replaced)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which takes the place of `folder` only if the block finishes."""
    finish_swap(folder)
    shutil.rmtree(new := _beside(folder, "unfinished"), ignore_errors=True)
    new.mkdir()
    try:
        yield new
        if folder.exists():
            folder.rename(_beside(folder, "replaced"))
        new.rename(folder)
    finally:
        finish_swap(folder)
        shutil.rmtree(new, ignore_errors=True)


def mark_outdated(folder: Path) -> None:
    if folder.exists():
        write_text(folder / OUTDATED_FILE, f"{OUTDATED}\n")
