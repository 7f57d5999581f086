"""`headstart plan` counts what a run then does. Its hours are measured in docs/, not tested."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from builders import METHODS, jobs_of, plan_of, run, study, write_study
from headstart.cli import app
from headstart.estimate import timing
from headstart.estimate.measured_costs import MeasuredCosts
from headstart.jobs.scheduling import jobs_at_once


@pytest.fixture(autouse=True)
def brief_timings(monkeypatch):
    monkeypatch.setattr(timing, "LEAST_TIMED", 0)


def printed(content, *arguments):
    result = CliRunner().invoke(app, ["plan", str(write_study(content)), *arguments])
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.long
def test_the_plan_counts_the_jobs_and_fits_that_then_run(workdir):
    content = study(methods=METHODS, seeds=2, spc="all", alpha_scales=[1, 10])
    content["datasets"]["high"]["limit"] = 4
    before = printed(content, "fits")
    assert not Path("results/mini/work/pack").exists()
    fits, work = run(content), Path("results/mini/work")
    folds = len(list(work.glob("finetune/*/cv/*")))
    assert f"Fits: {len(fits)} final, and {folds} in cross-validation." in before
    [total] = [line.split() for line in before.splitlines() if line.startswith("total")]
    assert int(total[1]) == len(list(work.glob("*/*/job.json"))) + 1
    assert printed(content, "fits") == "Nothing is left to do in mini.\n"


def test_disk_and_sizes_match_what_is_written(workdir):
    content = study(spc="30%", recipe={"epochs": 1, "image_size": 32})
    plan = plan_of(content)
    costs, fits = MeasuredCosts(plan), run(content)
    [job] = jobs_of(plan, "finetune")
    assert costs.split(job.split) == (fits["n_train"][0], fits["n_test"][0])
    for name in (job.pack, job.source):
        written = sum(path.stat().st_size for path in plan.workspace.folder(name).iterdir())
        assert plan.jobs[name].cost(costs).disk == pytest.approx(written, rel=0.1)


def test_a_catalogue_dataset_is_planned_without_fetching_it(workdir):
    output = printed(study(targets="food101"))
    [download] = [line.split() for line in output.splitlines() if line.startswith("download")]
    assert download[-1] == "5.00"
    assert not Path("data").exists()


def test_the_plan_counts_no_fold_that_is_stored(workdir):
    run(study(methods="l2", alpha={"l2": [1, 2]}))
    assert "and 2 in cross-validation" in printed(study(methods="l2", alpha={"l2": [1, 2, 3]}))


def test_jobs_on_several_gpus_are_planned_side_by_side(workdir, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    settings = plan_of(study() | {"device": "auto", "jobs_per_gpu": 3}).study
    assert [jobs_at_once(settings, cores) for cores in (4, 16)] == [4, 6]
