"""Which GPUs this machine offers, and giving each job its own. Imports no torch."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from headstart.errors import InputError
from headstart.storage import digest

VISIBLE = "CUDA_VISIBLE_DEVICES"
MOST_SHARING = 4  # jobs, unless the study says how many


class _Claim(NamedTuple):
    gpu: str
    locks: list[BaseFileLock]
    is_shared: bool


_claims, _given_back = list[_Claim](), list[_Claim]()


def _listed_by_driver() -> list[str]:
    """By UUID, since CUDA and nvidia-smi may number them differently."""
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    cards = [re.findall(r"UUID: ([^)]+)\)", card) for card in re.split(r"(?m)^GPU ", listing)]
    # A card that is split by MIG lists its parts after itself.
    return [name for names in cards for name in names[1:] or names]


def offered(device: str) -> list[str]:
    """The GPUs that a study's `device` allows: those that SLURM or the user names, or else all."""
    if device == "cpu":
        return []
    if VISIBLE in os.environ:
        names = [name.strip() for name in os.environ[VISIBLE].split(",")]
        # CUDA stops at the first entry that is no device, such as -1 or SLURM's NoDevFiles.
        gpus = list(itertools.takewhile(re.compile(r"\d+$|GPU-|MIG-").match, names))
    else:
        gpus = _listed_by_driver()
    index = device.partition(":")[2]
    return gpus[int(index) :][:1] if index else gpus


def places(jobs_per_gpu: int | str) -> int:
    return jobs_per_gpu if isinstance(jobs_per_gpu, int) else MOST_SHARING


def noted_share(note: Path, otherwise: float) -> float:
    """Returns the share of a GPU's memory that a job of some kind has needed."""
    return float(note.read_text()) if note.exists() else otherwise


def _take(folder: Path, gpu: str, among: int, wanted: int) -> list[BaseFileLock]:
    """Takes so many of a GPU's places, or none."""
    taken = list[BaseFileLock]()
    for lock in (FileLock(folder / f"{digest(gpu)}-{place}") for place in range(among)):
        with suppress(Timeout):
            lock.acquire(timeout=0)
            if len(taken := [*taken, lock]) == wanted:
                return taken
    for held in taken:
        held.release()
    return []


def _free_places(gpus: list[str], count: int, note: Path | None) -> _Claim:
    # All of a user's runs share these locks, but in a SLURM job GPU 0 is that job's own.
    owner = f"{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    folder = Path(tempfile.gettempdir(), f"headstart-gpus-{owner}")
    # One job looks at a time, or small ones would keep a large one waiting for ever.
    with FileLock(folder / f"queue-{digest(gpus)}"):
        for attempt in itertools.count():
            wanted = min(count, ceil(count * noted_share(note, 1))) if note else 1
            for among, gpu in itertools.product(range(wanted, count + 1), gpus):
                if locks := _take(folder, gpu, among, wanted):
                    return _Claim(gpu, locks, wanted < count)
            if not attempt:
                print("Waiting for a GPU that another job is using.", flush=True)
            time.sleep(0.1)
    raise AssertionError


def claim(device: str, jobs_per_gpu: int | str, note: Path | None = None) -> str | None:
    """Takes a part of a GPU until this process ends, and hides the others from it. The `note`
    says how large a part, and without one a job that may share takes one place."""
    if _claims:
        return _claims[0].gpu
    gpus = offered("auto" if _given_back else device)
    if not gpus and ":" in device:
        found = len(offered("auto"))
        raise InputError(f"device: {device} was asked for, but there are {found} GPUs here.")
    if not gpus:
        return None
    _claims.append(_free_places(gpus, places(jobs_per_gpu), note))
    os.environ[VISIBLE] = _claims[0].gpu
    return _claims[0].gpu


def is_shared() -> bool:
    return any(each.is_shared for each in _claims)


def release() -> None:
    """The next claim is of the same GPU, since CUDA has started on it."""
    _given_back.append(_claims.pop())
    for lock in _given_back[-1].locks:
        lock.release()
