"""A job that runs out of memory or of disk gets a message that says what to do."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from headstart.errors import InputError
from headstart.jobs.job import Context, Job

# By their words, since torch, HDF5 and safetensors each raise errors of their own.
_NO_DISK = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
_NO_MEMORY = ("out of memory", "can't allocate memory", "_ALLOC_FAILED", "bad_alloc")


def _less_memory(job: Job, context: Context) -> str:
    if networks := job.networks():
        size = max(recipe.batch_size for _, recipe in networks)
        advice = f"Lower the recipe's batch_size, which is {size}, or its image_size."
    elif job.trains:
        advice = "Lower max_parameters (in compare, --max-parameters), or name smaller sources."
    else:
        return "Run with fewer --cores."
    if context.jobs_per_gpu not in (1, "auto"):
        advice = f"Lower jobs_per_gpu, which is {context.jobs_per_gpu}, or else l{advice[1:]}"
    return advice


@contextmanager
def resource_errors_explained(job: Job, context: Context) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # Closing a file that could not be written may raise a vaguer error over the first.
        text, workspace = f"{error} {error.__context__}", context.workspace
        if any(words in text for words in _NO_DISK):
            folder = (
                workspace.shared(job.id) if job.made_in == "shared" else workspace.folder(job.id)
            )
            raise InputError(
                f"the disk that holds {folder.parent} is full. Make room, and run the same "
                "command again: no finished work is lost."
            ) from None
        if isinstance(error, MemoryError) or any(words in text for words in _NO_MEMORY):
            advice = _less_memory(job, context)
            raise InputError(f"a {job.step} job ran out of memory. {advice}") from None
        raise
