"""Giving each job its own GPU, against a mock of nvidia-smi."""

import os
import re
import subprocess
import sys

import pytest
import torch

from builders import jobs_of, plan_of, study
from commands import headstart
from headstart import gpu_sharing, gpus
from headstart.errors import InputError
from headstart.storage import write_text
from headstart.study.recipe import Recipe
from headstart.training import device

LISTING = """\
GPU 0: NVIDIA H100 (UUID: GPU-aaa)
GPU 1: NVIDIA H100 (UUID: GPU-bbb)
  MIG 3g.40gb     Device  0: (UUID: MIG-ccc)
"""
HOLD = (
    "import os, sys; from headstart import gpus; gpus.claim('auto', int(sys.argv[1]));"
    "print(os.environ['CUDA_VISIBLE_DEVICES'], flush=True); sys.stdin.read()"
)
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    mock = tmp_path / "nvidia-smi"
    mock.write_text(f"#!/bin/sh\ncat <<END\n{LISTING}END\n")
    mock.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv(gpus.VISIBLE, raising=False)


@pytest.mark.parametrize(
    ("visible", "device", "expected"),
    [
        (None, "auto", ["GPU-aaa", "MIG-ccc"]),
        (None, "cuda:1", ["MIG-ccc"]),
        (None, "cpu", []),
        ("2, 5", "auto", ["2", "5"]),
        ("2,5", "cuda:1", ["5"]),
        ("1,-1,0", "cuda", ["1"]),
        ("", "auto", []),
        ("NoDevFiles", "auto", []),
    ],
)
def test_which_gpus_are_offered(two_gpus, monkeypatch, visible, device, expected):
    if visible is not None:
        monkeypatch.setenv(gpus.VISIBLE, visible)
    assert gpus.offered(device) == expected


@pytest.mark.parametrize("sharing", [1, 2])
def test_jobs_spread_over_the_gpus_and_then_wait(two_gpus, sharing):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs, said = [], []
    for _ in range(2 * sharing + 1):
        jobs.append(subprocess.Popen([sys.executable, "-c", HOLD, str(sharing)], **pipes))
        said.append(jobs[-1].stdout.readline().split()[0])
    assert said == [*["GPU-aaa", "MIG-ccc"] * sharing, "Waiting"]
    jobs[1].kill()
    assert jobs[-1].stdout.readline() == "MIG-ccc\n"
    for job in jobs:
        job.communicate()


@without_a_gpu
@pytest.mark.long
def test_a_job_that_cannot_see_its_gpu_fails_at_once(workdir, two_gpus):
    output = headstart(study() | {"device": "auto", "jobs_per_gpu": 3}, "collect", fails=True)
    assert "Training runs on 2 GPU(s), with up to 3 job(s) on each." in output
    assert re.search(r"Provided resources: gpu=\D*6", output)
    assert "this job was given GPU GPU-aaa, but torch sees no GPU" in output
    assert not list(workdir.rglob("epoch-*"))


@without_a_gpu
@pytest.mark.long
def test_without_a_gpu_the_cpu_is_used_and_the_run_says_so(workdir, monkeypatch):
    monkeypatch.setenv(gpus.VISIBLE, "")
    assert "so training runs on the CPU" in headstart(study() | {"device": "auto"}, "collect")


def test_how_many_share_a_gpu_follows_from_their_memory(two_gpus, tmp_path):
    claim = "gpus.claim('cuda:0', 'auto', pathlib.Path(sys.argv[1]))"
    hold = HOLD.replace("gpus.claim('auto', int(sys.argv[1]))", f"import pathlib; {claim}")
    pipes, jobs = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}, []

    def started(kind):
        jobs.append(subprocess.Popen([sys.executable, "-c", hold, tmp_path / kind], **pipes))
        return jobs[-1].stdout.readline().split()[0]

    assert [started("new"), started("new")] == ["GPU-aaa", "Waiting"]
    write_text(tmp_path / "new", "0.4")
    write_text(tmp_path / "small", "0.1")
    jobs[0].kill()
    assert jobs[1].stdout.readline() == "GPU-aaa\n"
    assert [started("small") for _ in range(3)] == ["GPU-aaa", "GPU-aaa", "Waiting"]
    for job in jobs:
        job.kill()
        job.communicate()


def test_a_job_that_runs_out_of_memory_beside_others_goes_on_alone(workdir, two_gpus, monkeypatch):
    def work(context):
        gpus.claim(context.device, context.jobs_per_gpu, context.memory_note)
        was_shared.append(gpus.is_shared())
        if len(was_shared) == 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setenv(gpus.VISIBLE, "3")
    monkeypatch.setattr(gpu_sharing, "measured_share", lambda: 0.2)
    monkeypatch.setattr(gpus, "_given_back", [])
    plan, was_shared = plan_of(study(seeds=3) | {"device": "auto"}), []
    for job in jobs_of(plan, "finetune"):
        gpu_sharing.sharing_a_gpu(job, plan.context, work)
        gpus.release()
    assert was_shared == [False, True, False, False]


@pytest.mark.parametrize(
    ("card", "kind"),
    [
        ((6, 1), None),
        ((7, 0), None),
        ((7, 5), "float16"),
        ((8, 9), "bfloat16"),
        ((13, 0), "bfloat16"),
    ],
)
def test_a_card_gets_its_tensor_cores_or_else_the_wheel_to_install(monkeypatch, card, kind):
    built = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: card)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: card >= (8, 0))
    if kind is None:
        with pytest.raises(InputError, match=f"sm_{card[0]}{card[1]}.*cu126"):
            device._require_kernels()
    else:
        device._require_kernels()
        assert device.precision(Recipe(), torch.device("cuda")) == getattr(torch, kind)
