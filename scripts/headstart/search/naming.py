"""A comparison gets a name, and must not take the place of what another left under it."""

import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import yaml

from headstart.data.ledger import contents_of
from headstart.data.listing import Entry
from headstart.data.packed import PACK_FILE, read_pack
from headstart.errors import InputError
from headstart.jobs.workspace import Workspace
from headstart.storage import write_text

HEADING = "# Written by `headstart compare`. Edit it, and run it with `headstart run`.\n"
LEAST_SHARED = 0.25  # of the smaller of two sets of images, if one is a later state of the other


def name_for(data: Path) -> str:
    stem = data.resolve().name if data.is_dir() else data.stem
    return re.sub(r"[^\w .+-]+", "_", normalize("NFC", stem))[:80].strip(" .+-") or "images"


def _last_written(workspace: Workspace) -> Path:
    return workspace.results / "work" / "compare.yaml"


def _shares_images(entries: list[Entry], workspace: Workspace) -> bool | None:
    """Compares them with the images that were last packed, or returns None if none were."""
    packs = sorted(
        workspace.results.glob(f"work/pack/*/{PACK_FILE}"), key=lambda p: p.stat().st_mtime
    )
    if not packs or not len(earlier := np.unique(read_pack(packs[-1].parent).contents)):
        return None
    present = np.unique(np.array(contents_of(entries), np.uint64))
    return np.isin(present, earlier).sum() >= LEAST_SHARED * min(len(present), len(earlier))


def require_same_data(data: Path, entries: list[Entry], workspace: Workspace) -> None:
    """Images may have been added, removed or moved since the name was last used."""
    results, advice = workspace.results, "Give this comparison another --name."
    if not workspace.model.exists() and not (results / "fits.csv").exists():
        return
    if not _last_written(workspace).exists():
        raise InputError(f"{results} holds the results of another study. {advice}")
    [dataset] = yaml.safe_load(_last_written(workspace).read_bytes())["datasets"].values()
    earlier = Path(dataset["path"])
    is_elsewhere, shares = (
        earlier.resolve() != data.resolve(),
        _shares_images(entries, workspace),
    )
    if is_elsewhere and (earlier.exists() or not shares):
        raise InputError(f"{results} holds the model for {earlier}, not for {data}. {advice}")
    if shares is not None and not shares:
        raise InputError(
            f"{results} holds a model for other images than those that are now in {data}. {advice}"
        )


def _more_in(study: Any) -> set[str]:
    return {path for dataset in study["datasets"].values() for path in dataset.get("more", [])}


def write_study(content: dict[str, object], path: Path, workspace: Workspace) -> None:
    """A file that the user wrote, or has edited since, is never replaced."""
    text = HEADING + yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    last_written = _last_written(workspace)
    known = [text.encode(), *([last_written.read_bytes()] if last_written.exists() else [])]
    if path.exists() and path.read_bytes() not in known:
        raise InputError(
            f"{path} is there already, and is not as compare left it. Run it with "
            "`headstart run`, or give this comparison another --name."
        )
    for earlier in known[1:]:
        for table in sorted(_more_in(yaml.safe_load(earlier)) - _more_in(content)):
            print(f"The last run also had --more {table}, and this one is without those images.")
    for each in (path, last_written):
        write_text(each, text)
