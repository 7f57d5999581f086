"""What a user is told of a mistake, and what a spreadsheet is given."""

from pathlib import Path

import pytest

from builders import plan_of, run, study
from headstart import step
from headstart.errors import InputError, JobsFailed, unknown
from headstart.storage import spreadsheet_text
from headstart.study.declarations import declarations
from headstart.study.recipe import Recipe

WEIGHTS = ["resnet18.a1_in1k", "resnet18.tv_in1k"]


@pytest.mark.parametrize(
    ("name", "choices", "meant"),
    [
        ("Co-Tuning", declarations(), "cotuning"),
        ("learning_rate", Recipe.model_fields, "lr"),
        ("wd", Recipe.model_fields, "weight_decay"),
        ("num_epochs", Recipe.model_fields, "epochs"),
        ("resnet18.tv", WEIGHTS, "resnet18.tv_in1k"),
        ("convnext", ["convit_base", "convnextv2_femto_pruned"], "convnextv2_femto_pruned"),
    ],
)
def test_a_near_miss_is_suggested(name, choices, meant):
    assert f"Did you mean '{meant}'?" in str(unknown("name", name, choices))


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        *((name, declarations()) for name in ("lora", "ewc", "adapter", "")),
        *((name, Recipe.model_fields) for name in ("gradient_clipping", "amp", "mixup", "dropout")),
    ],
)
def test_another_word_gets_the_choices_and_no_guess(name, choices):
    expected = f"unknown name '{name}'. Choices: {', '.join(choices)}."
    assert str(unknown("name", name, choices)) == expected


@pytest.mark.parametrize("cell", ["-1", "+1", "-0.5", "-.5", "+1.", "-1e-3", "7", "a-b"])
def test_a_plain_number_gets_no_quote(cell):
    assert spreadsheet_text(cell) == cell


@pytest.mark.parametrize("cell", ["=1", "-1+1", "+A1", "@1", "-", "-inf", "-1\n=1", "\t1", "-1_0"])
def test_what_may_be_a_formula_gets_a_quote(cell):
    assert spreadsheet_text(cell) == f"'{cell}"


@pytest.fixture
def failing_job(workdir):
    """This is the file of a job whose dataset lacks a class."""
    content = study()
    content["datasets"]["high"]["classes"] = ["5", "absent"]
    with pytest.raises(InputError, match="unknown class 'absent'"):
        run(content)
    plan = plan_of(content)
    return plan.workspace.job_file(plan.outdated(plan.results)[0].id)


@pytest.mark.parametrize("log", ["", "digits.npz/unwritable.log"])
def test_a_step_prints_its_problem_unless_the_workflow_can(failing_job, monkeypatch, log):
    monkeypatch.setenv(step.LOG_VARIABLE, log)
    with pytest.raises(SystemExit, match=r"^Error: .*unknown class 'absent'"):
        step.run_job_file(failing_job)


def test_without_snakemake_each_failure_is_said_once(workdir, monkeypatch, capsys):
    errors = iter([KeyError("raised"), KeyError("printed"), InputError("a mistake")])

    def fail(*_):
        raise next(errors)

    content = study(targets=["high", "third"])
    content["datasets"]["third"] = {"path": "digits.npz", "classes": ["8", "9"]}
    monkeypatch.setattr(step, "run_job", fail)
    with pytest.raises(JobsFailed) as failed:
        run(content)
    printed = capsys.readouterr().err + str(failed.value)
    assert [printed.count(word) for word in ("'raised'", "'printed'", "a mistake")] == [1, 1, 1]
    assert "Failed: pack third" in printed


def test_a_data_folder_that_cannot_be_made_is_named(server):
    Path("home").touch()
    content = study() | {"data_dir": "home/data"}
    content["datasets"]["high"] = {"url": f"{server}/digits.npz", "sha256": "0" * 64}
    with pytest.raises(InputError, match=r"home/data\S* cannot be used: Not a directory"):
        run(content)
