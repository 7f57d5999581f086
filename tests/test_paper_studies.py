"""The shipped studies: what each target needs, and the papers' kinds of table and figure."""

from pathlib import Path

import pandas as pd
import pytest

from builders import jobs_of, plan_of, run, study
from headstart.jobs.plan import Plan
from headstart.running import WORKFLOW
from headstart.study.load import load_study


def needed(name, target, step):
    plan = Plan(load_study([WORKFLOW / "studies" / f"{name}.yaml"])).for_targets([target])
    return [job for job in plan.outdated(plan.named([target])) if job.step == step]


@pytest.mark.parametrize(
    ("name", "target", "downloads", "finetunes"),
    [
        ("tred", "table1", 0, 0),
        ("tred", "fig1", 0, 0),
        ("tred", "fig3", 3, 0),
        ("tred", "table2", 10, 9 * 7 * 3),
        ("tred", "table3", 2, 3 * 6 * 3),
        ("tred", "table4", 6, 3 * 2 * 3),
        ("gutstein", "fig1", 1, 6 * 25),
        ("gutstein", "fig4", 1, 2 * 25),
        ("gutstein", "first_panel", 1, 25),
    ],
)
def test_a_target_needs_only_its_own_jobs(workdir, name, target, downloads, finetunes):
    assert len(needed(name, target, "download")) == downloads
    assert len(needed(name, target, "finetune")) == finetunes


def test_table_4_probes_imagenet_only_where_the_user_has_it(workdir):
    assert needed("tred", "table4", "table")[0].probed == "Tiny ImageNet"
    Path("data/imagenet").mkdir(parents=True)
    assert needed("tred", "table4", "table")[0].probed == "ImageNet"


def test_gutsteins_class_lists_have_the_papers_sizes():
    datasets = load_study([WORKFLOW / "studies/gutstein.yaml"]).datasets.values()
    assert [len(dataset.classes) for dataset in datasets] == [65, 35, 65, 35, 51, 49]


def markdown_rows(name):
    lines = Path(f"results/mini/tables/{name}.md").read_text().splitlines()
    return [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]


def test_tables_1_and_4(workdir):
    content = study(methods=["l2", "bss", "at", "tred", "tred-"], seeds=2)
    content["experiments"]["main"]["alpha"] = dict.fromkeys(["l2", "bss", "at", "tred", "tred-"], 1)
    published = [{"target": "high", "values": {"tred-": 12.3, "untouched source": 45.6}}]
    content["tables"] = {
        "table1": {"kind": "risks", "experiments": "main", "methods": ["l2", "at", "bss", "tred"]},
        "table4": {
            "kind": "ablation",
            "experiments": "main",
            "probe": "low",
            "published": published,
        },
    }
    fits = run(content, "table1", "table4")
    assert markdown_rows("table1")[2:] == [
        ["L2", "no", "no"],
        ["AT", "yes", "no"],
        ["BSS", "no", "yes"],
        ["TRED", "yes", "yes"],
    ]
    means = pd.read_csv("results/mini/tables/table4.csv", index_col="method")["mean"]
    assert means["tred"] == pytest.approx(fits[fits["method"] == "tred"]["accuracy"].mean(), 1e-4)
    assert means[["tred source", "tred- source", "untouched source"]].min() > 70
    [row] = markdown_rows("table4")[2:]
    assert [cell.partition(" [")[2] for cell in row] == ["", "", "12.30]", "", "", "45.60]"]


def test_the_peak_stands_beside_the_last_epoch_and_the_authors_number_beside_the_peak(workdir):
    content = study(checkpoints="all", curves=True, seeds=3)
    published = [{"experiment": "main", "values": {"no transfer": 12.3}}]
    content["tables"] = {
        "t": {"kind": "source_epochs", "experiments": "main", "published": published}
    }
    fits = run(content, "t", "source_epochs")
    assert (fits["peak_test_accuracy"] >= fits["accuracy"]).all()
    untrained = fits[fits["source_epoch"] == 0][["accuracy", "peak_test_accuracy"]].median()
    assert [row[1:3] for row in markdown_rows("t")[2:]] == [
        ["at the end", f"{untrained['accuracy']:.2f}"],
        ["peak on the test set", f"{untrained['peak_test_accuracy']:.2f} [12.30]"],
    ]


def test_a_source_without_validation_images_has_no_best_epoch(workdir):
    content = study(checkpoints="all")
    content["sources"]["own"]["pretrain"] |= {"validation": "none", "bn_scale": 0.05}
    fits, plan = run(content), plan_of(content)
    assert fits["checkpoint"].tolist() == ["0", "2", "3"]
    assert not fits["source_best"].any()
    assert not list(plan.workspace.folder(jobs_of(plan, "pretrain")[0].id).glob("best*"))
