import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from builders import fits_of, plan_of, run, save_pictures, study
from headstart.analysis.summaries import accuracy_summary, at_chosen_alpha, checkpoint_scores, gains
from headstart.jobs.starting import closing_lines
from headstart.report import crossed, formats, source_epochs, tables
from headstart.report.layout import panels
from headstart.report.sheet import Sheet
from headstart.study.outputs import Published


def test_table_2_has_means_spreads_and_an_average():
    fits = fits_of(
        {"accuracy": 50},
        {"accuracy": 54, "seed": 1},
        {"accuracy": 70, "spc": "15%"},
        {"accuracy": 0, "method": "tred", "status": "diverged"},
        {"accuracy": 60, "method": "tred", "seed": 1},
        {"accuracy": 99, "method": "tred", "alpha_scale": 10.0},
    )
    published = [Published(spc=5, values={"none": 1}), Published(values={"none": 2})]
    summary = tables.with_published(accuracy_summary(fits), "method", published)
    assert tables.accuracy_grid(summary, published, {}) == [
        ["Task", "No reg.", "TRED"],
        ["t, 5 per class", "52.00 ± 2.83 [1.00]", "30.00 ± 42.43 †"],
        ["t, 15%", "70.00", "–"],
        ["Average", "61.00 [2.00]", "–"],
    ]


def test_experiments_with_the_same_task_are_never_pooled():
    fits = fits_of({"accuracy": 50}, {"accuracy": 70, "experiment": "slow"})
    assert accuracy_summary(fits)[["task", "mean"]].values.tolist() == [
        ["t, e", 50],
        ["t, slow", 70],
    ]


def test_a_heat_map_keeps_experiments_with_the_same_task_apart(monkeypatch):
    rows = [{"accuracy": 50}, {"accuracy": 70, "experiment": "slow"}]
    fits = fits_of(*(row | {"checkpoint": "0"} for row in rows))
    monkeypatch.setattr(crossed, "read_fits", lambda *_: fits)
    figure, _ = crossed.heat_map(SimpleNamespace(cells=[], width=None), None)
    cells = {axes.get_title(): [text.get_text() for text in axes.texts] for axes in figure.axes}
    assert (cells["t, e"], cells["t, slow"]) == (["50.0"], ["70.0"])


def test_names_stay_text_in_markdown_and_latex():
    sheet = Sheet([["Task", "A"], ["my_birds, 15%", "1.00 ± 2.00"]], "", None)
    assert r"| my\_birds, 15% | 1.00 ± 2.00 |" in formats.as_markdown(sheet)
    assert r"my\_birds, 15\% & 1.00 $\pm$ 2.00 \\" in formats.as_latex(sheet, "a", "page", {})


def test_gains_are_paired_by_seed_and_spar_is_the_mean_of_three():
    offsets = {"none": -1, "l2": 0, "l2sp": 1, "at": 2, "delta": 6, "tred": 4}
    rows = [
        {"method": method, "seed": seed, "accuracy": 20 * seed + (seed + 1) * offset}
        for method, offset in offsets.items()
        for seed in (0, 1)
    ]
    gained, baseline = gains(fits_of(*rows))
    assert baseline == "l2"
    by_method = gained.groupby("method")["gain"].apply(list).to_dict()
    assert by_method == {"none": [-1, -2], "spar": [3, 6], "tred": [4, 8]}


def test_the_source_epoch_figure_marks_the_papers_three_points():
    accuracies = {0: [(0, 20), (10, 50), (20, 40)], 1: [(0, 22), (10, 54), (14, 47), (20, 30)]}
    rows = [
        {
            **{"source_net": net, "source_epoch": epoch, "accuracy": accuracy},
            "checkpoint": "best" if epoch == 14 else str(epoch),
            "source_best": (net, epoch) in [(0, 20), (1, 14)],
        }
        for net, points in accuracies.items()
        for epoch, accuracy in points
    ]
    axes = panels(["a"], None)[1]["a"]
    source_epochs._transfer(axes, at_chosen_alpha(fits_of(*rows)))
    drawn = {bars.get_label(): bars.lines[0].get_xydata().tolist() for bars in axes.containers}
    assert drawn == {
        source_epochs.UNTRAINED[0]: [[0, 21]],
        source_epochs.HINDSIGHT[0]: [[10, 52]],
        source_epochs.OTHER[0]: [[20, 35]],
        source_epochs.MOST_ACCURATE[0]: [[17, 43.5]],
    }


def test_the_most_accurate_epoch_is_not_also_the_best_other_one():
    rows = [
        {
            "checkpoint": str(epoch),
            "source_epoch": epoch,
            "source_best": epoch == 2,
            "accuracy": score,
        }
        for epoch, score in enumerate([10, 20, 30])
    ]
    stages = checkpoint_scores(at_chosen_alpha(fits_of(*rows)))["stage"].dropna().to_dict()
    assert stages == {"0": "no transfer", "1": "best other epoch", "best": "most accurate"}


def test_odd_class_names_stay_text_in_predictions_and_figures(workdir):
    save_pictures(workdir / "odd {set}", ["=1+1", r"$\bad{$", "_é <b>"], 10)
    content = study(methods="tred", alpha={"tred": 1})
    content["datasets"]["high"] = {"path": "odd {set}"}
    fits = run(content, "fig4")
    predictions = pd.read_csv(Path("results/mini", fits["predictions"][0]))
    assert set(predictions["label"]) == {"'=1+1", r"$\bad{$", "_é <b>"}
    assert not predictions["image"].str.startswith("=").any()
    assert Path("results/mini/figures/fig4.png").exists()


@pytest.mark.long
def test_the_report_stands_alone_and_keeps_text_as_text(workdir):
    Path("<b>.py").write_text(
        "from headstart.methods.base import Method\nclass M(Method):\n    title = '<script>&'"
    )
    run(study(methods=["none", "<b>.py"], checkpoints="all", seeds=2, curves=True), "report")
    page = Path("results/mini/report.html").read_text()
    headings = re.findall(r"<h2[^>]*>(.*?)</h2>", page)
    assert headings == [
        "Verdicts",
        "Tables",
        "Figures",
        "Learning curves",
        "Audit",
        "Cost",
        "Provenance",
    ]
    assert "&lt;script&gt;&amp;" in page
    assert not re.search("<script|<b>", page)
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    assert {"heat_map", "weight_norm", "table2"} <= set(re.findall(r"<h3>(.*?)</h3>", page))


def test_the_answer_comes_first_and_the_warnings_after_it(workdir):
    content = study(methods=["none", "l2"], alpha={"l2": 1e30}, seeds=4, spc=10)
    content["experiments"]["main"]["recipe"] |= {"epochs": 8}
    content["experiments"]["again"] = content["experiments"]["main"]  # which adds no answer
    run(content, "report")
    page = Path("results/mini/report.html").read_text()
    answer = re.search(r'"answer">(.*?)</p>\s*<ul class="flags"><li>L2 in .*diverged', page)[1]
    assert re.fullmatch(
        r"In main, on high, L2 \(−.*\) does worse than No reg\. This rests on 8 fits, .*", answer
    )
    assert closing_lines(plan_of(content)).split("\n")[1:-1] == re.split("(?<=reg.) ", answer)
