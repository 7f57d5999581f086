"""Reusing a finished job that differs from a new one only in images that neither of them uses.

A job's name covers the whole of its datasets, since it is needed before they are read. Its
essence covers just the images of its splits. Jobs with one essence are twins, and only the first
of them trains.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from headstart.jobs.records import DECIDED_FILE, IMAGES_FILE, JOB_FILE, Decided, Finished
from headstart.jobs.specs import Job
from headstart.jobs.workspace import JobId, Workspace
from headstart.storage import digest, write_text

# Left out of an essence, so that the jobs of that format are still found.
_IN_FORMAT_1 = {"flip": True, "crop": True, "balance": False}


def _stands_for(need: JobId, workspace: Workspace) -> str:
    if need.startswith("pack/"):
        return ""  # a job reads it only through a split
    if need.startswith("split/"):
        return (workspace.folder(need) / IMAGES_FILE).read_text()
    return Finished.read(workspace.folder(need) / JOB_FILE).essence or need


def _settle(settings: Any, workspace: Workspace) -> None:
    """Puts what the images decided into each recipe, so that stating it changes nothing."""
    if isinstance(settings, dict) and {"recipe", "split"} <= settings.keys():
        decided = Decided.read(workspace.folder(settings["split"]) / DECIDED_FILE)
        for recipe in (settings["recipe"], *settings.get("tunings", {}).values()):
            recipe.pop("crop", None)
            flip, balance = recipe.pop("flip", decided.flip), recipe.pop("balance", True)
            settled = {"flip": flip, "crop": decided.crop, "balance": balance and decided.balance}
            recipe |= {key: value for key, value in settled.items() if value != _IN_FORMAT_1[key]}
    elif isinstance(settings, dict | list):
        for part in settings.values() if isinstance(settings, dict) else settings:
            _settle(part, workspace)


def essence_of(job: Job, workspace: Workspace) -> str | None:
    if not job.trains:
        return None
    _settle(settings := [job.step, *job.fingerprinted], workspace)
    text = json.dumps(settings, sort_keys=True)
    for need in job.needs:
        text = text.replace(need, _stands_for(need, workspace))
    return digest(text)


def _entry(essence: str, workspace: Workspace) -> Path:
    return workspace.essences / essence


def copy_twin(essence: str | None, workspace: Workspace, folder: Path) -> bool:
    """Whether a twin had finished, whose files are now in `folder` too."""
    if essence is None or not (entry := _entry(essence, workspace)).exists():
        return False
    if not (twin := workspace.folder(entry.read_text())).exists():
        return False
    print(f"{twin} used the same images and settings, so its results are taken.")
    shutil.rmtree(folder)
    try:
        shutil.copytree(twin, folder, copy_function=lambda old, new: Path(new).hardlink_to(old))
    except shutil.Error:  # a file system without links
        shutil.rmtree(folder)
        shutil.copytree(twin, folder)
    return True


def register(essence: str | None, job: Job, workspace: Workspace) -> None:
    if essence is not None:
        write_text(_entry(essence, workspace), job.id)
