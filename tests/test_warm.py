"""The process that jobs fork from."""

import subprocess
import sys

import pytest

IMPORT_ALL = """
import os, threading, torch
def refuse(*_): raise SystemExit("CUDA was asked")
torch._C._cuda_getDeviceCount = torch._C._cuda_init = refuse
from headstart import step, warm
from headstart.jobs.job import KINDS
warm._import_for("no job", ".")
for name in [*(kind.runner.partition(":")[0] for kind in KINDS.values()), *warm.LATE_IMPORTS]:
    __import__(name)
print(threading.active_count(), torch.cuda.is_initialized())
"""


@pytest.mark.long
def test_its_imports_start_neither_cuda_nor_a_thread(workdir):
    assert subprocess.check_output([sys.executable, "-c", IMPORT_ALL], text=True) == "1 False\n"
