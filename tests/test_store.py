"""Each fit is trained once, whoever asks for it, and no large file is stored twice."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import headstart
from builders import jobs_of, plan_of, run, study
from headstart.errors import InputError
from headstart.jobs import settings_fingerprint
from headstart.jobs.job import KINDS, Cost, Job
from headstart.jobs.records import OUTCOME_FILE, Outcome
from headstart.jobs.scheduling import Schedule
from headstart.jobs.starting import start
from headstart.methods import base
from headstart.step import run_job_file
from headstart.study.experiment import Selecting
from headstart.study.load import checked_study
from headstart.study.recipe import Disentangling, Recipe
from headstart.transfer import disentangling


@pytest.fixture
def trained(workdir, monkeypatch):
    """What is trained from now on, by the words of its progress line."""
    calls, train, disentangle = [], base.train, disentangling.train_disentangler
    monkeypatch.setattr(base, "train", lambda *a, **k: calls.append(k["what"]) or train(*a, **k))
    monkeypatch.setattr(
        disentangling, "train_disentangler", lambda *a: calls.append("first") or disentangle(*a)
    )
    return calls


BASE = {"methods": "tred", "alpha": {"tred": [1, 2]}, "tune": {"lr": [0.01, 0.02]}}


@pytest.mark.parametrize(
    ("more", "in_folds", "disentanglers"),
    [
        ({"alpha": {"tred": [1, 2, 3]}}, 4, 0),
        ({"tune": {"lr": [0.01, 0.02, 0.03]}}, 4, 0),
        ({"checkpoints": [2, "last"]}, 8, 3),
    ],
)
def test_a_wider_grid_trains_only_the_new_fits(trained, more, in_folds, disentanglers):
    keys = ["checkpoint", "alpha", "tuned"]
    before = run(study(**BASE))
    trained.clear()
    after = run(study(**BASE | more))
    new_choices = len(after) - len(after.merge(before, on=keys))
    assert sum("fold" in what for what in trained) == in_folds
    assert trained.count("first") == disentanglers
    assert sum("all images" in what for what in trained) == new_choices
    fresh = run(study(**BASE | more) | {"name": "fresh"})
    pd.testing.assert_frame_equal(after.drop(columns="seconds"), fresh.drop(columns="seconds"))


def test_export_reuses_the_folds(trained):
    content = study(methods="l2", alpha={"l2": [0.1, 1]})
    run(content)
    trained.clear()
    run(content | {"export": True}, "model")
    assert [what.rpartition(", ")[2] for what in trained] == ["all images"]
    exported = Path("results/mini/model/model.safetensors")
    assert exported.lstat().st_mode == exported.with_name("README.md").stat().st_mode
    assert all(map(exported.samefile, Path("results").rglob("model.safetensors")))


METHOD = """
from headstart.methods.l2 import L2

class Mine(L2):
    title = "{title}"
    alphas = {alphas}
"""


def test_a_methods_title_and_grid_retrain_nothing(trained):
    Path("mine.py").write_text(METHOD.format(title="Old", alphas=(0.1, 1)))
    run(study(methods="mine.py"), "table2")
    trained.clear()
    Path("mine.py").write_text(METHOD.format(title="New", alphas=(0.1, 1)))
    run(study(methods="mine.py"), "table2")
    assert "New" in Path("results/mini/tables/table2.md").read_text()
    assert not trained
    Path("mine.py").write_text(METHOD.format(title="New", alphas=(0.1, 1, 1e9)))
    run(study(methods="mine.py"))
    assert ["alpha 1e+09" in what for what in trained if "fold" in what] == [True, True]


ADAPTER = """
from torch import nn
from headstart.methods.base import Method

class Adapter(Method):
    title = "Adapter"

    def student(self, alpha):
        student = super().student(alpha)
        student.added["mixer"] = mixer = nn.Linear(*[student.head.in_features] * 2)
        plain = student.backbone.forward_head
        student.backbone.forward_head = lambda *given, **named: mixer(plain(*given, **named))
        return student
"""


def test_the_accuracy_of_a_model_is_that_of_its_files(workdir, digits):
    Path("adapter.py").write_text(ADAPTER)
    recipe = study()["experiments"]["main"]["recipe"] | {"epochs": 12, "lr": 0.05}
    [fit] = run(study(methods="adapter.py", spc=10, recipe=recipe) | {"export": True}, "model")[
        "accuracy"
    ]
    outcome = Outcome.read(next(Path("results/mini/work/refit").glob(f"*/{OUTCOME_FILE}")))
    tested = [(x, str(y)) for x, y in zip(digits["x_test"], digits["y_test"], strict=True)]
    tested = [(Image.fromarray(x), y) for x, y in tested if y in outcome.classes]
    found = headstart.load("results/mini").predict([picture for picture, _ in tested])
    right = [row.label == label for row, (_, label) in zip(found, tested, strict=True)]
    assert outcome.accuracy.value == pytest.approx(100 * sum(right) / len(right))
    assert outcome.unsaved_accuracy == pytest.approx(fit, abs=1e-3)
    assert outcome.accuracy.value < fit
    assert "lacks what its method added" in Path("results/mini/model/README.md").read_text()


def test_weights_are_stored_once_for_all_studies(workdir):
    run(content := study())
    shutil.copy(next(Path("results/mini/work/pretrain").glob("*/best.*")), "source.safetensors")
    content["sources"]["own"] = {"model": "wrn-10-1", "weights": "source.safetensors"}
    del content["experiments"]["main"]["checkpoints"]
    for name in "ab":
        run(content | {"name": name})
    first, second = Path("results").glob("[ab]/work/weights/*/weights.safetensors")
    assert first.samefile(second)

    shutil.rmtree("results/.shared")
    content["experiments"]["main"]["seeds"] = 2
    assert len(run(content | {"name": "a"})) == 2


def test_a_changed_default_is_noticed(workdir, monkeypatch):
    [before] = jobs_of(plan_of(study()), "finetune")
    # As if 0.01, the rate that this study leaves unsaid, had not always been the default.
    monkeypatch.setitem(settings_fingerprint.FIRST_DEFAULTS["Recipe"], "lr", 0.5)
    settings_fingerprint._defaults_by_field.cache_clear()
    [after] = jobs_of(plan_of(study()), "finetune")
    monkeypatch.undo()
    settings_fingerprint._defaults_by_field.cache_clear()
    assert before.id != after.id
    for kind in (Recipe, Disentangling, Selecting):
        assert settings_fingerprint.FIRST_DEFAULTS[kind.__name__].keys() == kind.model_fields.keys()


def count_words(job, context, folder):
    (folder / "words.txt").write_text(job.pack)


def test_a_new_kind_of_job_needs_only_its_class_and_its_step(workdir, monkeypatch):
    monkeypatch.setitem(KINDS, "count", None)  # so that it is taken out again

    class Count(Job):
        step, runner = "count", "test_store:count_words"
        pack: str

        def reads(self):
            return {"pack": [self.pack]}

        def cost(self, costs):
            return Cost(seconds=10 * costs.pack(self.pack).images)

    plan = plan_of(study())
    job = Count(pack=jobs_of(plan, "pack")[0].id)
    plan.jobs[job.id] = job
    due = plan.outdated([job])
    assert Schedule(plan, due, plan.assumed_costs(False)).minutes(job, 1) > 100
    with start(plan, due):
        for each in due:
            run_job_file(plan.workspace.job_file(each.id))
    assert (plan.workspace.folder(job.id) / "words.txt").read_text() == job.pack


@pytest.mark.parametrize("seeds", [0, 1001, "two", [], [1, 1], [-1]])
def test_bad_seeds_are_named(workdir, seeds):
    with pytest.raises(InputError, match=r"^s: experiments\.main\.seeds: [^\n]*$"):
        checked_study(study(seeds=seeds), "s")
