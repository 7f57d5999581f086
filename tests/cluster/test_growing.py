"""A study that changes between runs, with and without Snakemake."""

from pathlib import Path

import pandas as pd

from builders import read_fits, run, stored, study, write_study
from commands import command, headstart, rules_run
from headstart.running import WORKFLOW


def test_a_study_grows_and_survives_a_failed_check(workdir):
    plain = ["--snakefile", WORKFLOW / "Snakefile", "--configfile", write_study(study()), "-c2"]
    first = command("snakemake", "table2", *plain)
    assert rules_run(first) == [
        "check",
        "finetune",
        "pack",
        "pack",
        "pretrain",
        "split",
        "split",
        "table2",
    ]

    output = headstart(study(spc=[4, 1], methods=["none", "l2"]), fails=True)
    cause = "2 folds need 2 training images of each class"
    assert output.count(cause) == 1
    assert cause in output.splitlines()[-1]
    [log] = [log for log in Path("results/mini/logs").rglob("*.log") if cause in log.read_text()]
    assert log.parent.name == "check"
    assert "CalledProcessError" not in output
    assert "finetune" not in rules_run(output)

    assert rules_run(headstart(study(seeds=2), "table2")) == ["finetune", "split", "table2"]
    run(study(seeds=2), "report")
    assert rules_run(headstart(study())) == ["all", "collect", "report", "table2", "verdicts"]
    assert pd.read_csv("results/mini/tables/table2.csv")["fits"].tolist() == [1]

    before = stored()
    headstart(study(seeds=2), "table2", "--forceall")
    assert all(made > before[name] for name, made in stored().items())


def test_a_study_and_a_single_step_run_without_snakemake(workdir):
    command("headstart", "run", write_study(study()), "--without-snakemake")
    Path("results/mini/fits.csv").unlink()
    command("headstart", "step", *Path("results/mini/jobs/collect").iterdir())
    assert len(read_fits()) == 1
    assert not Path(".snakemake").exists()

    # Snakemake has no record of that run, and must still see that its table is outdated.
    assert rules_run(headstart(study(seeds=2), "table2")) == ["finetune", "split", "table2"]
