"""From a folder of images to the study file that `headstart compare` runs."""

import os
import re
import sys
from pathlib import Path
from statistics import median
from unicodedata import normalize

import yaml
from PIL import Image

from headstart.data.decoding import UNREADABLE
from headstart.data.listing import Entry, list_images
from headstart.errors import InputError
from headstart.estimate.sizes import SAMPLE, decoding_cost
from headstart.jobs.fingerprints import missing
from headstart.search.clock import Clock
from headstart.storage import write_text
from headstart.study.comparing import SHORT_LIST
from headstart.study.recipe import SMALL_IMAGE, short_side

USUAL_SIZE, QUICKEST_SIZE = 224, 112
# No machine is so slow that this many images each minute need a timing to be allowed.
SURELY_QUICK = 500
HEADING = "# Written by `headstart compare`. Edit it, and run it with `headstart run`.\n"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def name_for(data: Path) -> str:
    stem = data.resolve().name if data.is_dir() else data.stem
    return re.sub(r"[^\w .+-]+", "_", normalize("NFC", stem))[:80].strip(" .+-") or "images"


def _short_side(entry: Entry) -> int:
    if not isinstance(entry.origin, Path):
        return min(entry.origin.shape[:2])
    try:
        with Image.open(entry.origin) as image:
            return min(image.size)
    except UNREADABLE:
        return USUAL_SIZE  # packing names it


def _fetched(name: str) -> bool:
    """Before the clock starts. One source that cannot be had does not stop the others."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    place = f"timm/{name}", "model.safetensors"
    try:
        return bool(isinstance(try_to_load_from_cache(*place), str) or hf_hub_download(*place))
    except OSError:
        print(f"{name} could not be downloaded, and is left out.", file=sys.stderr)
        return False


def _short_list(max_parameters: float | None) -> list[str]:
    small = [name for name, size in SHORT_LIST.items() if size <= (max_parameters or size)]
    if not small:
        raise InputError(f"the smallest source has {min(SHORT_LIST.values())} million parameters.")
    if not (sources := [name for name in small if _fetched(name)]):
        raise InputError("no source could be downloaded. Check the connection to huggingface.co.")
    return sources


def _require_time(images: int, packing: float, minutes: float, sources: list[str]) -> None:
    """Says so before packing, which may itself take longer than the limit."""
    clock = Clock(minutes, packing)
    if images < SURELY_QUICK * minutes and packing < 20 * minutes:
        return
    from headstart.estimate.timing import forward_seconds

    seconds = images * min(forward_seconds(name, QUICKEST_SIZE, cores()) for name in sources)
    if not clock.allows_a_pass(seconds):
        raise clock.too_short(seconds, images)


def study_for(
    data: Path,
    name: str,
    minutes: float,
    sources: list[str],
    max_parameters: float | None,
    spc: str | None,
    skip_unreadable: bool,
    onnx: bool,
) -> dict[str, object]:
    if not data.exists():
        raise missing(data)
    entries = list_images(data).entries
    sample = entries[:: max(1, len(entries) // SAMPLE)]
    side = int(median(map(_short_side, sample)))
    # Small images are packed whole, and enlarged only as a network reads them.
    size = max(8, side) if side <= SMALL_IMAGE else USUAL_SIZE
    _, seconds_each = decoding_cost([entry.origin for entry in sample], short_side(size, None))
    passed = len(entries) if spc is None else sum(entry.is_test for entry in entries)
    quickest = sources or [list(SHORT_LIST)[-1]]
    _require_time(passed, len(entries) * seconds_each / cores(), minutes, quickest)

    settings = {
        "minutes": minutes,
        "max_parameters": max_parameters,
        "spc": spc,
        "image_size": size,
    }
    return {
        "name": name,
        "datasets": {name: {"path": str(data), "skip_unreadable": skip_unreadable}},
        "compare": {
            "target": name,
            "sources": sources or _short_list(max_parameters),
            **{key: value for key, value in settings.items() if value is not None},
        },
        "export": {"onnx": onnx},
        "threads": cores(),
    }


def write_study(content: dict[str, object], path: Path, last_written: Path) -> None:
    """A file that the user wrote, or has edited since, is never replaced."""
    text = HEADING + yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    known = [text.encode(), *([last_written.read_bytes()] if last_written.exists() else [])]
    if path.exists() and path.read_bytes() not in known:
        raise InputError(
            f"{path} is there already, and is not as compare left it. Run it with "
            "`headstart run`, or give this comparison another --name."
        )
    for each in (path, last_written):
        write_text(each, text)
