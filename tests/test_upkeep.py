"""`status`, `clean` and `--version`."""

import re
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import headstart
from builders import jobs_of, plan_of, run, stored, study, write_study
from headstart.cli import app
from headstart.errors import JobsFailed
from headstart.jobs.starting import lock
from headstart.transfer import finetuning
from headstart.upkeep import attempts
from scenes import photo, save_classes, study_of


def printed(name, content, *arguments, fails=False):
    result = CliRunner().invoke(app, [name, str(write_study(content)), *arguments])
    assert bool(result.exit_code) == fails, result.output
    return result.output


def counts(text, rule):
    [line] = [line.split() for line in text.splitlines() if line.startswith(rule)]
    return dict(zip(["done", "running", "waiting", "failed"], map(int, line[1:]), strict=True))


def files():
    return {path for path in Path("results").rglob("*") if path.is_file()}


def test_version():
    assert CliRunner().invoke(app, ["--version"]).output == f"headstart {headstart.__version__}\n"


def test_status_tells_each_state_and_names_the_failures(workdir, monkeypatch):
    assert "at a guess" in printed("status", study())
    whole = finetuning.finetune
    with monkeypatch.context() as patched:
        patched.setattr(finetuning, "finetune", lambda j, *a: 1 / 0 if j.seed else whole(j, *a))
        with pytest.raises(JobsFailed) as failed:
            run(study(seeds=2))
    plan = plan_of(content := study(seeds=5))
    *_, running, killed, _ = jobs_of(plan, "finetune")
    plan.workspace.error_file(killed.id).touch()
    with attempts.attempt(running, plan.workspace):
        text = printed("status", content)
    assert counts(text, "finetune") == {"done": 1, "running": 1, "waiting": 1, "failed": 2}
    assert "Running: finetune none, seed 2, SPC 4, high, from own" in text
    assert str(failed.value) in text
    named = r"Failed: finetune none, seed 1, SPC 4, .*\n  Log: (.*)\nError: ZeroDivisionError"
    assert "1 / 0" in Path(re.search(named, text)[1]).read_text()
    assert re.search(r"seed 3, .*\n.*\nError: stopped before", text)
    assert "at the pace of 2 finished jobs" in text
    size = sum({path.lstat().st_ino: path.lstat().st_size for path in files()}.values())
    assert f"Disk: {size / 1e6:.1f} MB" in text

    run(content, "report")
    text = printed("status", content)
    assert "Nothing is left to do" in text
    assert "Failed" not in text


@pytest.mark.long
def test_clean_removes_only_what_the_study_no_longer_needs(workdir):
    save_classes("set", {"a": 10, "b": 10}, lambda _, random: photo(random, (16, 16)))

    def of(alphas, seeds):
        content = study_of("set") | {"export": True, "figures": {}}
        content["experiments"]["main"] |= {"methods": "l2", "alpha": {"l2": alphas}, "seeds": seeds}
        return content

    run(of([0.1, 1], 2), "model", "report")
    (mine := Path("results/mini/work/finetune/notes.txt")).write_text("mine")
    assert printed("clean", of([0.1, 1], 2)) == "Nothing is to be removed.\n"

    entries = stored()
    assert "until the study has finished" in printed("clean", of([1, 2], 1), "--yes")
    assert stored() == entries  # of which the changed study is going to take some

    fits, before = run(content := of([1, 2], 1), "model", "report"), files()
    listing = printed("clean", content)
    assert "work/finetune/l2-seed1-" in listing
    assert files() == before
    with lock(plan_of(content)):
        assert "another run" in printed("clean", content, "--yes", fails=True)
    assert "Removed these" in printed("clean", content, "--yes")

    def work_of(name):
        kept = Path("results", name, "work").glob("**/[!.]*")
        return {p.relative_to(f"results/{name}") for p in kept if "fingerprints" not in p.parts}

    run(content | {"name": "fresh"}, "model", "report")
    extra = {path for path in work_of("mini") ^ work_of("fresh") if "stamps" not in path.parts}
    assert extra == {mine.relative_to("results/mini")}
    assert not (plan := plan_of(content)).outdated(plan.results)
    pd.testing.assert_frame_equal(run(content), fits)
    assert headstart.load("results/mini").classes == ["a", "b"]
