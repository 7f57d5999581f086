"""Messages for a job that ran out of memory or of disk."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from headstart.errors import InputError
from headstart.jobs import specs
from headstart.jobs.specs import Context, Job
from headstart.study.recipe import Recipe

# By their words, since torch, HDF5 and safetensors each raise errors of their own.
_NO_DISK = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
_NO_MEMORY = ("out of memory", "can't allocate memory", "_ALLOC_FAILED", "bad_alloc")


def _recipe_of(job: Job) -> Recipe | None:
    match job:
        case specs.Pretrain() | specs.Transfer():
            return job.recipe
        case specs.Represent() | specs.Probe():
            return job.of.recipe
        case specs.Select():
            return job.of[0].recipe
        case specs.Refit():
            return job.entries[0].of.recipe
    return None


def _less_memory(job: Job, context: Context) -> str:
    if isinstance(job, specs.Search):
        advice = "Lower max_parameters (in compare, --max-parameters), or name smaller sources."
    elif recipe := _recipe_of(job):
        advice = f"Lower the recipe's batch_size, which is {recipe.batch_size}, or its image_size."
    else:
        return "Run with fewer --cores."
    if context.jobs_per_gpu > 1:
        advice = f"Lower jobs_per_gpu, which is {context.jobs_per_gpu}, or else l{advice[1:]}"
    return advice


@contextmanager
def shortages_explained(job: Job, context: Context) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # Closing a file that could not be written may raise a vaguer error over the first.
        text = f"{error} {error.__context__}"
        if any(words in text for words in _NO_DISK):
            raise InputError(
                f"the disk that holds {context.workspace.folder(job.id).parent} is full. Make "
                "room, and run the same command again: no finished work is lost."
            ) from None
        if isinstance(error, MemoryError) or any(words in text for words in _NO_MEMORY):
            advice = _less_memory(job, context)
            raise InputError(f"a {job.step} job ran out of memory. {advice}") from None
        raise
