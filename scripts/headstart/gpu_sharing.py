"""How many jobs share a GPU follows from the memory that jobs of their kind have needed."""

import gc
import sys
from collections.abc import Callable
from pathlib import Path

from headstart import gpus
from headstart.jobs.job import Context, Job
from headstart.storage import digest, write_text
from headstart.study.recipe import AUTO

CUDA_BYTES = 2**30  # that a process needs beside its tensors
MARGIN = 1.25


def _note_of(job: Job, context: Context) -> Path:
    networks = [(source, recipe.model_dump_json()) for source, recipe in job.networks()]
    method = getattr(getattr(job, "method", None), "name", None)
    kind = [job.step, networks or job.id, method, getattr(job, "pack", None)]
    return context.workspace.work / "gpu-memory" / digest(kind)


def measured_share() -> float:
    """Returns the most of its GPU's memory that this process has needed, or 0 if it has none."""
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_initialized()):
        return 0.0
    needed = MARGIN * torch.cuda.max_memory_reserved() + CUDA_BYTES
    return needed / torch.cuda.get_device_properties(0).total_memory


def _keep(note: Path, share: float) -> None:
    if share > gpus.noted_share(note, 0):
        write_text(note, str(share))


def sharing_a_gpu(job: Job, context: Context, work: Callable[[Context], None]) -> None:
    """The first job of a kind has its GPU alone. So has one that ran out of memory beside others,
    which then carries on from what it had saved."""
    if not job.trains or context.device == "cpu" or context.jobs_per_gpu != AUTO:
        return work(context)
    note = _note_of(job, context)
    context = context.model_copy(update={"memory_note": note})
    try:
        work(context)
    except RuntimeError as error:
        if "out of memory" not in str(error) and "_ALLOC_FAILED" not in str(error):
            raise
        if not gpus.is_shared():
            raise
    else:
        return _keep(note, measured_share())
    print("The GPU's memory ran out, so this job waits to have it alone.", flush=True)
    _keep(note, 1.0)
    gc.collect()
    sys.modules["torch"].cuda.empty_cache()
    gpus.release()
    return work(context)
