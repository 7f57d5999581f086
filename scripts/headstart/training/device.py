"""The device and the precision that a job trains with."""

import ctypes
import platform
import re

import torch

from headstart import gpus
from headstart.errors import InputError
from headstart.jobs.job import Context
from headstart.study.recipe import Recipe

WHEELS = "https://download.pytorch.org/whl/"


def keep_freed_memory() -> None:
    """glibc otherwise hands each step's memory back to the system, and asks for it again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # the numbers of these settings in malloc.h
        mallopt = ctypes.CDLL("libc.so.6").mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(most_mappings, 0)


def _require_kernels() -> None:
    """torch finds a card that it has no kernels for, and fails only at the first step."""
    major, minor = torch.cuda.get_device_capability()
    for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list())):
        # A kernel runs on later cards of its generation, and PTX (compute_) on all later ones.
        built = divmod(int(number), 10)
        if built <= (major, minor) and (kind == "compute" or built[0] == major):
            return
    if torch.version.cuda:  # AMD's cards have other names
        raise InputError(
            f"this torch has no kernels for the {torch.cuda.get_device_name()} (sm_{major}{minor})"
            f". Install one that has: pip install --force-reinstall torch torchvision --index-url "
            f"{WHEELS}{'cu126' if major < 10 else 'cu130'}. To train on the CPU, set device: cpu."
        )


def start_device(context: Context) -> torch.device:
    keep_freed_memory()
    # Fixed, because sums on a CPU are rounded differently with another number of threads.
    torch.set_num_threads(context.threads)
    if context.device == "cpu":
        return torch.device("cpu")
    claimed = gpus.claim(context.device, context.jobs_per_gpu, context.memory_note)
    if torch.cuda.is_available():
        _require_kernels()
        # Timing the kernels would let two processes choose different ones, and then differ.
        torch.backends.cudnn.deterministic = True
        return torch.device("cuda")
    if claimed or context.device != "auto":
        given = f"this job was given GPU {claimed}" if claimed else "the study asks for cuda"
        cause = "check the driver" if torch.version.cuda else "this torch is built without CUDA"
        raise InputError(
            f"{given}, but torch sees no GPU: {cause}. To train on the CPU, set device: cpu."
        )
    return torch.device("cpu")


def precision(recipe: Recipe, device: torch.device) -> torch.dtype:
    if recipe.precision != "auto":
        return getattr(torch, recipe.precision)
    if device.type != "cuda":
        is_fast = torch.cpu._is_avx512_bf16_supported()  # which every CPU with AMX has too
        return torch.bfloat16 if is_fast else torch.float32
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    # The tensor cores of a V100 or a T4 take only float16.
    return torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else torch.float32


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
