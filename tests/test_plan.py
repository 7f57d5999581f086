"""A change reruns exactly what depends on it."""

import re
import shutil
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.stats import nct, t

from builders import jobs_of, plan_of, study
from headstart.errors import InputError
from headstart.estimate.power import detectable, power
from headstart.jobs.results import Result
from headstart.running import WORKFLOW
from headstart.study.declarations import declarations

BASE = {"methods": ["none", "tred"]}


def work(content):
    jobs = plan_of(content).jobs.values()
    return {job.id for job in jobs if not isinstance(job, Result) and job.step != "check"}


def steps(ids):
    return dict(Counter(name.split("/")[0] for name in ids))


@pytest.mark.parametrize(
    ("change", "new"),
    [
        ({"seeds": 2}, {"split": 1, "disentangle": 1, "finetune": 2}),
        ({"spc": [4, 6]}, {"split": 1, "disentangle": 1, "finetune": 2}),
        ({"methods": ["tred", "l2", "none"]}, {"finetune": 1}),
        ({"alpha": {"tred": [1, 2]}}, {"finetune": 1}),
        ({"alpha_scales": [1, 10]}, {"finetune": 1}),
        ({"recipe": {**study()["experiments"]["main"]["recipe"], "lr": 1}}, {"finetune": 2}),
        ({"disentangler": {"lr": 1}}, {"disentangle": 1, "finetune": 1, "represent": 1}),
    ],
)
def test_a_changed_study_adds_only_the_new_jobs(workdir, change, new):
    assert steps(work(study(**BASE | change)) - work(study(**BASE))) == new


def test_a_new_version_of_a_method_reruns_only_its_fits(workdir, monkeypatch):
    before, none = work(study(**BASE)), declarations()["none"]
    monkeypatch.setitem(declarations(), "none", none.model_copy(update={"version": 99}))
    [new] = work(study(**BASE)) - before
    assert new.startswith("finetune/none")


def test_a_changed_image_is_noticed_and_a_moved_file_is_not(workdir, digits):
    content = study(**BASE)
    before = work(content)
    shutil.copyfile("digits.npz", "moved.npz")
    content["datasets"]["high"]["path"] = "moved.npz"
    assert work({**content, "name": "renamed"}) == before
    digits["x_train"][0, 0, 0] += 1
    np.savez("moved.npz", **digits)
    assert set(steps(work(content) - before)) == {
        "pack",
        "split",
        "disentangle",
        "finetune",
        "represent",
    }


def test_a_named_target_needs_and_checks_only_its_own_experiment(workdir):
    content = study(**BASE)
    content["experiments"]["other"] = {**content["experiments"]["main"], "targets": "low"}
    plan = plan_of(content).for_targets(["fig3"])
    [figure] = plan.named(["fig3"])
    assert steps(job.id for job in plan.outdated([figure])) == {
        "pack": 2,
        **dict.fromkeys(["check", "pretrain", "disentangle", "represent", "figure"], 1),
        "split": 2,
    }
    assert len(jobs_of(plan, "split")) == 3


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_each_conda_environment_has_what_the_steps_import(name):
    needed = tomllib.loads(Path(WORKFLOW, "pyproject.toml").read_text())["project"]["dependencies"]
    listed = yaml.safe_load(Path(WORKFLOW, f"envs/{name}.yaml").read_text())["dependencies"]
    *listed, _, by_pip = listed
    assert any(line.startswith("torch>") for line in by_pip["pip"]) == (name == "gpu")
    listed += by_pip["pip"]
    in_pip_terms = {line.replace("pytorch", "torch").replace("-base", "") for line in listed[1:]}
    assert in_pip_terms == {
        line for line in needed if not line.startswith(("snakemake", "typer", "hugging"))
    }


def test_collect_is_a_target_without_snakemake_too(workdir):
    plan = plan_of(study())
    assert plan.named(["collect"]) == [plan.collect]


@pytest.mark.parametrize("name", ["all", "finetune", "link_checkpoint"])
def test_a_table_cannot_take_a_rules_name(workdir, name):
    with pytest.raises(InputError, match=f"tables.{name}: a rule has this name"):
        plan_of(study() | {"tables": {name: {"experiments": "main"}}})


def test_the_difference_that_plan_expects_to_tell_is_a_paired_t_tests():
    size = detectable(tasks=1, rivals=1, seeds=10, nets=1, images=1e12)
    assert nct.sf(t.ppf(0.975, 9), 9, size * 10**0.5) == pytest.approx(0.8, abs=0.08)
    assert detectable(4, 8, 3, 1, 200) > 2 * detectable(4, 8, 3, 1, 10_000) > 2 * size


def test_plan_says_what_it_can_tell_and_from_what_assumption(workdir):
    content = study(methods=["none", "l2"], seeds=9)
    content["experiments"]["lone"] = content["experiments"]["main"] | {"seeds": 1}
    plan = plan_of(content)
    text = power(plan, plan.assumed_costs(on_gpu=False), {"main", "lone"})
    assert re.search(r"main: \d+\.\d points between methods, with 9 seeds", text)
    assert "lone: nothing, since one seed" in text
    assert "varies by 1 point between seeds" in text
