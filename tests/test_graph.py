"""Snakemake sees every job and its files."""

import pytest

from builders import plan_of, study
from commands import edges_of, headstart
from headstart.jobs.job import KINDS


@pytest.mark.long
def test_each_rule_passes_all_that_its_kind_of_job_reads(workdir):
    content = study(methods=["tred", "tred-"], checkpoints="all", select=True, seeds=2)
    content["experiments"]["main"]["alpha_scales"] = [1, 10]
    content["datasets"]["high"] = {"url": "https://example.org/high.npz", "sha256": "0" * 64}
    content["sources"]["far"] = {"model": "resnet18", "url": "https://example.org/r.pt"}
    content["sources"]["far"]["sha256"] = "1" * 64
    content["experiments"]["sized"] = {"sources": "far", "targets": "low", "seeds": 1}
    content["tables"] = {
        "ablated": {"kind": "ablation", "experiments": "main", "probe": "low"},
        "regret": {"kind": "regret", "experiments": "main"},
    }
    content["figures"] = {"fig4": {"kind": "embedding", "experiments": "main"}}
    content["figures"]["models"] = content["figures"]["fig4"] | {"fine_tuned": "tred-"}
    compared = study() | {"compare": {"target": "high", "sources": "resnet18.tv_in1k"}}
    compared["compare"]["unlabelled"] = "digits.npz"
    steps = set()
    for each in (content | {"export": {"experiment": "main"}}, compared):
        plan = plan_of(each)
        rule = {job.id: getattr(job, "rule", job.step) for job in plan.outdated(plan.results)}
        needs = [(rule[need], rule[name]) for name in rule for need in plan.jobs[name].needs]
        edges = edges_of(headstart(each, "--dag"))
        assert [e for e in edges if e[0] != "check" and e[1] != "all"] == sorted(needs)
        assert ("check", "split") in edges
        steps |= {plan.jobs[name].step for name in rule}
    assert steps == KINDS.keys() - {"partial"}
