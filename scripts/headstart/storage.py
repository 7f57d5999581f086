"""What all stored files have in common: whole or absent, versioned, and safe to open."""

import csv
import errno
import fcntl
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import filelock

from headstart.errors import InputError

FORMAT_VERSION = 2

# Without flock, a lock is a lease: a file that its holder touches, and loses once it stops.
HEARTBEAT_SECONDS, LEASE_SECONDS = 2.0, 60.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_PROBE_SECONDS = 0.1  # outlasts `is_held`, which takes the lock for an instant
_held_locks: set[filelock.BaseFileLock] = set()  # filelock releases one that is collected


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a name to write to, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield unfinished
        with unfinished.open("rb") as file:
            os.fsync(file.fileno())  # a network file system may report a full disk only now
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def remove_leftovers(folder: Path) -> None:
    """The half-written files of a killed process: ours, and those of safetensors."""
    for path in [*folder.glob(".*"), *folder.glob("cv/.*")]:
        if re.match(r"\.(\d+-|tmp)", path.name):
            path.unlink()


def _lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def _lease_file(lock_file: Path) -> Path:
    """Trying flock leaves the lock file empty, which filelock takes for a lease without end."""
    return lock_file.with_name(f"{lock_file.name}.lease")


def _last_heartbeat(lease_file: Path) -> float | None:
    try:
        with lease_file.open("rb") as file:  # opening gets past NFS's cache of file times
            return os.fstat(file.fileno()).st_mtime
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return None


def _take_lease(lease_file: Path) -> filelock.BaseFileLock:
    """Watches a lease that is taken until its holder shows life, which is a Timeout, or it ends."""

    def warn(_: object) -> None:
        print(f"Warning: {lease_file} was lost. Another process may hold it.", file=sys.stderr)

    lease = filelock.SoftFileLease(
        lease_file,
        lease_duration=LEASE_SECONDS,
        heartbeat_interval=HEARTBEAT_SECONDS,
        on_compromise=warn,
        thread_local=False,
    )
    first = _last_heartbeat(lease_file)

    def shows_life() -> bool:
        return _last_heartbeat(lease_file) not in (first, None)

    try:
        lease.acquire(timeout=2 * LEASE_SECONDS, cancel_check=shows_life)
    except filelock.Timeout:
        if first is None or _last_heartbeat(lease_file) != first:
            raise
        # Its holder died before it could write its name, and filelock never ends such a lease.
        lease.force_break()
        lease.acquire(timeout=0)
    return lease


def _take_lock(lock_file: Path) -> filelock.BaseFileLock:
    # filelock's fallback would wait for ever for a holder that died on another host.
    lock = filelock.FileLock(lock_file, fallback_to_soft=False, thread_local=False)
    try:
        lock.acquire(timeout=_PROBE_SECONDS)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        return _take_lease(_lease_file(lock_file))
    return lock


def try_lock(lock_file: Path) -> AbstractContextManager[object] | None:
    """Gives a lock that is held until its context or this process ends, or None if it is taken.

    Without flock, the answer takes a heartbeat if the holder lives, and a lease if it has died
    on another host.
    """
    try:
        lock = _take_lock(lock_file)
    except filelock.Timeout:
        return None
    _held_locks.add(lock)
    context = ExitStack()
    context.callback(_held_locks.discard, lock)
    context.callback(lock.release)
    return context


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Waits for any other process that holds `path`. A process lets go however it ends."""
    if (lock := try_lock(_lock_file(path))) is None:
        print(f"Waiting for another process, which is making {path}.", file=sys.stderr)
    while lock is None:
        lock = try_lock(_lock_file(path))
    with lock:
        yield


def is_held(path: Path) -> bool:
    """Says whether a process is inside `exclusively(path)`, and neither writes nor waits.

    Without flock, a killed holder counts until its lease has run out.
    """
    try:
        with _lock_file(path).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except BlockingIOError:
        return True
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        heartbeat = _last_heartbeat(_lease_file(_lock_file(path)))
        return heartbeat is not None and time.time() - heartbeat < LEASE_SECONDS
    return False


def write_text(path: Path, text: str) -> None:
    with atomic(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8")


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with atomic(path) as unfinished, unfinished.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def read_arrays(path: Path) -> dict[str, Any]:
    import numpy as np

    with np.load(path) as arrays:
        return dict(arrays)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    import numpy as np

    with atomic(path) as unfinished:
        np.savez(unfinished, **arrays)


def require_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, from a later headstart. Upgrade to read it."
        )


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def short_hash(content: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8])


def printable(name: str) -> str:
    """A file's name need not be valid UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def spreadsheet_text(text: str) -> str:
    """Keeps a spreadsheet from running a CSV cell as a formula. A plain number is none."""
    if re.fullmatch(r"[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", text, re.ASCII):
        return text
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
