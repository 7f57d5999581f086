"""Importing large libraries without Python's garbage collector, which takes 40% of that time."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType

_owns_process = False


def own_process() -> None:
    """For our commands. In a user's program the collector is left as it is."""
    global _owns_process
    _owns_process = True
    atexit.register(gc.freeze)  # or Python would search all of torch for garbage as it exits


def imported(name: str) -> ModuleType:
    if name in sys.modules or not _owns_process:
        return import_module(name)
    gc.collect()  # what is frozen is never collected
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
