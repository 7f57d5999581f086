import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import timm
from safetensors.torch import save_file

from builders import run, study, write_study
from commands import BIN, assert_same_results, headstart, killed_at_random


def long_study(seeds):
    recipe = {"epochs": 12, "batch_size": 8, "image_size": 16}
    content = study(methods=["none", "l2sp", "delta", "tred"], seeds=seeds, recipe=recipe)
    content["sources"]["own"]["pretrain"]["recipe"] |= {"epochs": 20 * seeds}
    content["sources"]["own"]["pretrain"]["checkpoint_every"] = 10
    return content | {"save_minutes": 0.002, "figures": {}}


def test_twenty_random_kills_change_no_result(workdir):
    content = long_study(seeds=16)
    killed_at_random(content, times=20, longest=9)
    headstart(content)
    headstart(content | {"name": "undisturbed"})
    assert_same_results("mini", "undisturbed")


def test_a_disk_that_fills_again_and_again_changes_no_result(workdir):
    content = long_study(seeds=1)
    run(content | {"name": "undisturbed"})
    disk = Path("results/mini")
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        # It fills while jobs are planned, while packing, and twice while pretraining.
        for size in ("16k", "160k", "900k", "1800k"):
            subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)
            assert "is full" in headstart(content, fails=True)
        subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
        headstart(content)
        assert_same_results("mini", "undisturbed")
    finally:
        subprocess.run(["umount", disk], check=True)


def test_ctrl_c_ends_a_comparison_under_snakemake_with_a_model(workdir):
    save_file(timm.create_model("resnet18").state_dict(), "random.safetensors")
    content = study() | {"experiments": {}, "compare": {"target": "high", "sources": "slow"}}
    content["sources"] = {"slow": {"model": "resnet18", "weights": "random.safetensors"}}
    arguments, results = [BIN / "headstart", "run", write_study(content)], Path("results/mini")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, start_new_session=True) as running:
        while running.poll() is None and not (results / "first-model").exists():
            time.sleep(0.05)
        os.killpg(running.pid, signal.SIGINT)
        printed = running.communicate()[0].decode()
    assert running.returncode == 0
    assert printed.endswith(f"Model: {results / 'model'}\n")
    assert "stopped early" in (results / "report.html").read_text()
