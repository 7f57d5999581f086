"""Reusing a finished job that differs from a new one only in images that neither of them uses.

A job's name covers the whole of its datasets, since it is needed before they are read. Its
essence covers just the images of its splits. Jobs with one essence are twins, and only the first
of them trains.
"""

import json
import shutil
from pathlib import Path

from headstart.jobs.records import IMAGES_FILE, JOB_FILE, Finished
from headstart.jobs.specs import Job
from headstart.jobs.workspace import JobId, Workspace
from headstart.storage import digest, write_text


def _stands_for(need: JobId, workspace: Workspace) -> str:
    if need.startswith("pack/"):
        return ""  # a job reads it only through a split
    if need.startswith("split/"):
        return (workspace.folder(need) / IMAGES_FILE).read_text()
    return Finished.read(workspace.folder(need) / JOB_FILE).essence or need


def essence_of(job: Job, workspace: Workspace) -> str | None:
    if not job.trains:
        return None
    text = json.dumps([job.step, *job.fingerprinted], sort_keys=True)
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
