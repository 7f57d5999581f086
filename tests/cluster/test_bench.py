"""That the GPU check runs, with its benchmark. No figure is tested."""

import re
from pathlib import Path

import pytest
import torch

from commands import command
from headstart.running import WORKFLOW


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_the_gpu_check_goes_on_after_a_failure_without_snakemake_or_a_network(workdir, monkeypatch):
    Path("snakemake.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", f"{WORKFLOW}:{workdir}")
    assert "sees no GPU" in command("python", "-m", "bench.check_gpu", fails=True)
    command("python", "-m", "bench.check_gpu", "--tiny", fails=True)
    results = Path("results/gpu-check.txt").read_text()
    endings = re.findall(r"(?m)^[\w ]+? (passed|failed|was stopped) after", results)
    assert endings == ["passed", "was stopped", "passed", "passed"]
    assert "Winner: " in results
    assert len(re.findall(r"\d images/s", results)) == 4
    assert re.search(r"lean, from 1 of .* MB +[\d.]+×", results)
