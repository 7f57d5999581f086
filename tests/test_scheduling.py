"""Groups, requests, and what a failure or a change leaves behind."""

import re
import shutil
import signal
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from builders import METHODS, jobs_of, plan_of, read_fits, run, study, write_study
from commands import BIN, command, headstart
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split
from headstart.errors import InputError
from headstart.jobs.plan import Plan
from headstart.jobs.scheduling import Schedule
from headstart.methods import base
from headstart.running import WORKFLOW
from headstart.study.load import load_study
from headstart.training import pretraining
from headstart.transfer import finetuning


def schedule_of(plan, on_gpu=True):
    return Schedule(plan, plan.outdated(plan.results), plan.assumed_costs(on_gpu))


def submissions(plan):
    """For each job that trains, its group or else itself."""
    groups, jobs = schedule_of(plan).groups, plan.jobs.values()
    return {job.id: groups.get(job.id, [job.id])[0] for job in jobs if job.trains}


@pytest.mark.parametrize("name", ["tred", "gutstein"])
def test_a_papers_study_submits_hundreds_of_jobs(workdir, name):
    plan = Plan(load_study([WORKFLOW / "studies" / f"{name}.yaml"]))
    assert 100 < len(set(submissions(plan).values())) < 500


def test_thousands_of_short_jobs_become_a_few_groups_that_can_all_start(workdir):
    content = study(
        methods=METHODS, seeds=60, alpha_scales=[1, 10], tune_for={"tred": {"epochs": [2, 10**5]}}
    )
    content["sources"]["own"]["pretrain"]["nets"] = 2
    plan = plan_of(content | {"slurm": {"max_minutes": 120}})
    submitted, schedule = submissions(plan), schedule_of(plan)
    assert len(schedule.groups) > 2000
    assert len({name for name, _ in schedule.groups.values()}) < len(schedule.groups) / 50
    order = TopologicalSorter()
    for name, submission in submitted.items():
        order.add(submission, *{submitted.get(n) for n in plan.jobs[name].needs} - {submission})
    order.prepare()  # which raises for a cycle
    for members in dict(schedule.groups.values()).values():
        first, last = (sum(schedule.minutes(job, attempt) for job in members) for attempt in (1, 4))
        assert 10 <= first <= last <= 120


def test_a_short_job_starts_early_if_a_long_one_waits_for_it(workdir):
    plan = plan_of(study(methods=["l2sp", "tred"]) | {"figures": {}})
    schedule = schedule_of(plan)
    [first], (other, waiting) = jobs_of(plan, "disentangle"), jobs_of(plan, "finetune")
    assert schedule.seconds(first) < schedule.seconds(other)
    assert schedule.chains[first.id] == schedule.seconds(first) + schedule.chains[waiting.id]
    assert schedule.chains[first.id] > schedule.chains[other.id]


def test_snakemake_fetches_only_what_a_target_needs(workdir):
    output = command("headstart", "run", "tred", "table3", "--dry-run", "--profile", "slurm")
    assert ["download", "2"] in [line.split() for line in output.splitlines()]


def test_requests_follow_the_size_and_grow_on_a_retry(workdir):
    def request(attempt=1, limit=10**6, **recipe):
        recipe = {"epochs": 100, "image_size": 224, **recipe}
        content = study(targets="cub200", spc="all", recipe=recipe)
        plan = plan_of(content | {"slurm": {"max_minutes": limit}})
        schedule, [job] = schedule_of(plan, on_gpu=False), jobs_of(plan, "finetune")
        return np.array([schedule.megabytes(job, attempt), schedule.minutes(job, attempt)])

    assert request(epochs=200) / request() == pytest.approx([1, 2], rel=0.05)
    assert request(batch_size=256)[0] > 2 * request()[0]
    assert request(attempt=2) / request() == pytest.approx([1.5, 2], rel=0.01)
    assert request(attempt=3, limit=60)[1] == 60


CRASH = f"""
import os, re, sys
def crash(event, arguments):
    if event == "os.mkdir" and re.search("disentangle/seed1-.*unfinished", str(arguments[0])):
        os.kill(os.getpid(), {int(signal.SIGKILL)})
if "headstart.warm" in sys.orig_argv:
    sys.addaudithook(crash)
"""


@pytest.mark.long
def test_a_crash_stops_only_what_needs_it_and_leaves_partial_tables(workdir):
    content = study(methods=["tred", "none"], alpha={"tred": 1}) | {"figures": {}}
    run(content, "table2")
    content["experiments"]["main"]["seeds"] = 5
    for name in ("Snakefile", "rules", "envs", "profiles", "scripts"):
        (shutil.copy if name == "Snakefile" else shutil.copytree)(WORKFLOW / name, name)
    Path("scripts/sitecustomize.py").write_text(CRASH)
    arguments = [BIN / "snakemake", "--cores", "1", "--configfile", write_study(content)]
    failed = subprocess.run(arguments, capture_output=True, text=True)
    assert failed.returncode
    assert "was ended by SIGKILL" in failed.stdout
    assert re.search(
        r"Failed: disentangle seed 1, SPC 4, high\n  Log: .*\nError: stopped", failed.stderr
    )
    assert not Path("results/mini/tables/table2.md").exists()  # which was for one seed

    headstart(content, "partial")
    table = pd.read_csv("results/mini/partial/table2.csv", index_col="method")
    assert table["fits"].to_dict() == {"tred": 4, "none": 5}
    assert table["partial"].all()
    assert "PARTIAL: 9 of its 10 jobs" in Path("results/mini/partial/table2.tex").read_text()
    run(content)
    assert len(read_fits()) == 10
    assert not Path("results/mini/partial").exists()


def test_without_snakemake_a_failure_does_not_stop_the_others_either(workdir, monkeypatch):
    whole = finetuning.finetune
    monkeypatch.setattr(
        finetuning, "finetune", lambda j, *rest: whole(j, *rest) if j.seed else 1 / 0
    )
    with pytest.raises(InputError, match="ZeroDivisionError"):
        run(study(seeds=3))
    assert len(list(Path("results/mini/work/finetune").glob("*/fit-*.json"))) == 2


def test_a_changed_image_retrains_only_the_fits_that_use_it(workdir, digits, monkeypatch):
    content = study(seeds=3)
    before, plan = run(content), plan_of(content)
    used = [
        set(Split.read(plan.workspace.folder(job.split) / SPLIT_FILE).train.rows)
        for job in jobs_of(plan, "finetune")
    ]
    names = read_pack(plan.workspace.folder(jobs_of(plan, "finetune")[0].pack)).names
    only_in_seed_1 = names[min(used[1] - used[0] - used[2])]
    digits["x_train"][int(only_in_seed_1.removeprefix("x_train[")[:-1])] //= 2
    np.savez("digits.npz", **digits)

    trained, train = [], base.train
    monkeypatch.setattr(pretraining, "train", None)
    monkeypatch.setattr(base, "train", lambda *a, **k: trained.append(a[3]) or train(*a, **k))
    after = run(content)
    assert trained == [1]
    assert after["accuracy"][[0, 2]].tolist() == before["accuracy"][[0, 2]].tolist()
