"""This turns a folder of images into the study file that `headstart compare` runs."""

import sys
from pathlib import Path
from statistics import median
from typing import Any

from headstart.data.bands import Bands
from headstart.data.decoding import UNREADABLE, opened
from headstart.data.listing import Entry, list_images, with_more
from headstart.data.sides import TEST_SHARE, require_held_out
from headstart.data.unlabelled import list_unlabelled
from headstart.errors import InputError
from headstart.estimate.decoding import SAMPLE, decoding_cost
from headstart.jobs.fingerprints import missing
from headstart.jobs.grid import require_apart
from headstart.jobs.workspace import workspace_named
from headstart.search.clock import Clock
from headstart.search.naming import require_same_data
from headstart.study.comparing import SHORT_LIST
from headstart.study.fields import images_in
from headstart.study.labels import Columns
from headstart.study.recipe import SMALL_IMAGE, short_side
from headstart.threads import cores as cores

USUAL_SIZE, QUICKEST_SIZE = 224, 112
# No machine is so slow that this many images each minute need a timing to be allowed.
SURELY_QUICK = 500


def _short_side(entry: Entry) -> int:
    try:
        with opened(entry.origin) as content:
            return min(content.values.shape[:2] if isinstance(content, Bands) else content.size)
    except UNREADABLE:
        return USUAL_SIZE  # packing names it


def _fetched(name: str) -> bool:
    """Fetches it before the clock starts. One that cannot be had does not stop the others."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    from headstart.models.hub import DOWNLOAD_ERRORS

    place = f"timm/{name}", "model.safetensors"
    try:
        return bool(isinstance(try_to_load_from_cache(*place), str) or hf_hub_download(*place))
    except DOWNLOAD_ERRORS as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        print(f"{name} could not be downloaded, and is left out: {cause}", file=sys.stderr)
        return False


def _short_list(max_parameters: float | None) -> list[str]:
    small = [name for name, size in SHORT_LIST.items() if size <= (max_parameters or size)]
    if not small:
        raise InputError(f"the smallest source has {min(SHORT_LIST.values())} million parameters.")
    if not (sources := [name for name in small if _fetched(name)]):
        raise InputError("no source could be downloaded from huggingface.co, for the causes above.")
    return sources


def _require_time(
    images: int, packing: float, minutes: float, sources: list[str], threads: int
) -> None:
    """Says so before packing, which may itself take longer than the limit."""
    clock = Clock(minutes, packing)
    if images < SURELY_QUICK * minutes and packing < 20 * minutes:
        return
    from headstart.estimate.timing import forward_seconds

    seconds = images * min(forward_seconds(name, QUICKEST_SIZE, threads) for name in sources)
    if not clock.allows_a_pass(seconds):
        raise clock.too_short(seconds, images)


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def study_of(name: str, dataset: dict[str, Any], compare: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "datasets": {name: dataset}, "compare": {"target": name, **compare}}


def study_for(
    name: str, dataset: dict[str, Any], compare: dict[str, Any], onnx: bool, threads: int
) -> dict[str, object]:
    """`dataset` and `compare` have the study file's keys, with None for those not given."""
    if not (data := Path(dataset["path"])).exists():
        raise missing(data)
    if unlabelled := compare["unlabelled"]:
        if not (folder := Path(unlabelled).expanduser()).exists():
            raise missing(folder)
        require_apart(unlabelled, str(data))
        list_unlabelled(folder)
    columns = _given(dataset["columns"])
    listing = list_images(data, Columns(**columns) if columns else None)
    require_same_data(data, listing.entries, workspace_named(name))
    for more in (Path(path).expanduser() for path in dataset["more"] or []):
        if not more.exists():
            raise missing(more)
        listing = with_more(listing, more)
    entries = listing.entries
    if compare["train_on_test"]:
        require_held_out(not any(entry.is_test for entry in entries))
    sample = entries[:: max(1, len(entries) // SAMPLE)]
    side = int(median(map(_short_side, sample)))
    # Small images are packed whole, and enlarged only as a network reads them.
    size = max(8, side) if side <= SMALL_IMAGE else USUAL_SIZE
    _, seconds_each = decoding_cost([entry.origin for entry in sample], short_side(size, None))
    tests = sum(entry.is_test for entry in entries) or images_in(TEST_SHARE, len(entries))
    passed = len(entries) if compare["spc"] is None else tests
    quickest = compare["sources"] or [list(SHORT_LIST)[-1]]
    packing = len(entries) * seconds_each / threads
    _require_time(passed, packing, compare["minutes"], quickest, threads)

    sources = compare["sources"] or _short_list(compare["max_parameters"])
    dataset = _given(dataset | {"columns": columns or None})
    compare = _given(compare) | {"sources": sources, "image_size": size}
    return study_of(name, dataset, compare) | {"export": {"onnx": onnx}, "threads": threads}
