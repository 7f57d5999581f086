"""Tables and figures as someone sets them for a paper about their own method."""

import re
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from builders import METHODS, MY_METHOD, fits_of, plan_of, run, save_pictures, study
from headstart.errors import InputError
from headstart.jobs.records import Estimate
from headstart.report import formats, tables
from headstart.report.evidence import would_labels_pay
from headstart.report.maths import set_maths
from headstart.report.style import look


@pytest.fixture
def sheet_with(workdir, monkeypatch):
    """Of made-up fits, in which TRED leads, and only DELTA is near it."""
    means = {"none": 50, "l2": 50.1, "bss": 30, "delta": 69, "tred": 70}
    fits = fits_of(
        *(
            {"method": method, "seed": seed, "accuracy": mean + 3 * (-1) ** seed * (mean == 69)}
            for method, mean in means.items()
            for seed in range(6)
        )
    ).assign(experiment="main", scored_on="test")
    monkeypatch.setattr(tables, "read_fits", lambda *_: fits)

    def sheet(**settings):
        content = study(methods=[*means]) | {"tables": {"t": {"experiments": "main", **settings}}}
        [job] = plan_of(content).named(["t"])
        return job, tables.sheet_of(job, None)

    return sheet


def marks(sheet):
    return [(type(cell).__name__ + cell.strip("0123456789.± ")) for cell in sheet.grid[1][1:]]


def test_a_table_marks_the_best_and_those_that_cannot_be_told_from_it(sheet_with):
    _, sheet = sheet_with(marks="best")
    assert marks(sheet) == ["str", "str", "str", "Underlined", "Bold"]
    assert re.findall(r"(\S+): (?:the high|not dist)", sheet.caption) == ["Bold", "Underlined"]


def test_one_method_is_compared_with_each_other_and_the_caption_has_only_its_marks(sheet_with):
    _, sheet = sheet_with(versus="l2")
    assert marks(sheet) == ["str≈", "str", "str•", "str◦", "str◦"]
    assert "•: L2 is distinguishably better." in sheet.caption
    assert sheet.numbers.set_index("method")["difference"]["bss"] == pytest.approx(20.1)
    assert not re.search("Bold|↓|◦|≈", sheet_with(versus="tred")[1].caption)
    assert sheet_with(marks="none")[1].notes == ()


def test_caption_label_decimals_and_width_reach_the_latex(sheet_with):
    job, sheet = sheet_with(caption="100% mine.", label="tab:mine", decimals=1, width="column")
    latex = formats.as_latex(sheet, job.latex_label, job.width, {"TRED": r"T-$\lambda$"})
    for part in (r"\begin{table}", r"\caption{100\% mine. ", r"\label{tab:mine}", r"T-$\lambda$"):
        assert part in latex
    assert r"\textbf{70.0 $\pm$ 0.0}" in latex
    assert sheet_with()[0].latex_label == "tab:t"


def test_no_two_methods_have_one_colour(workdir):
    for name in "abcde":
        Path(f"{name}.py").write_text(MY_METHOD)
    methods = [*METHODS, "spar", "picked", *(f"{name}.py" for name in "abcde")]
    assert len({to_hex(look(method, methods)["color"]) for method in methods}) == len(methods)


def test_figures_show_fine_tuned_models_at_a_width_with_their_numbers(workdir, monkeypatch):
    names = ["a class whose name is far too long to fit in any legend", "$b$", "c"]
    save_pictures(workdir / "pictures", names, 10)
    Path("mine.py").write_text(MY_METHOD)
    content = study(methods=["none", "mine.py"])
    content["datasets"]["high"] = {"path": "pictures"}
    settings = {"experiments": "main", "fine_tuned": ["none", "mine.py"], "font_size": 7}
    kinds = ("attention", "embedding", "spectrum")
    content["figures"] = {kind: {"kind": kind, "width": "8.5cm", **settings} for kind in kinds}
    figures, save = {}, Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, path: figures.update({f: save(f, path)}))
    run(content, *kinds)
    for kind, figure in zip(kinds, figures, strict=True):
        assert Image.open(f"results/mini/figures/{kind}.png").width == int(300 * 8.5 / 2.54)
        numbers = pd.read_csv(f"results/mini/figures/{kind}.csv")
        assert numbers["shown"].unique().tolist() == ["Source", "No reg.", "Cos-λ"]
        assert numbers.groupby("shown")[numbers.columns[-1]].max().nunique() == 3
        texts = [text for text in figure.findobj(Text) if text.get_text()]
        assert {text.get_fontsize() for text in texts} == {7}
        assert [t.get_text() for t in texts if t.get_parse_math()] == [r"Cos-$\lambda$"]
        box = figure.get_tightbbox()
        assert 0 <= box.x0 < box.x1 <= figure.get_figwidth()
    legend = [*figures][1].subfigs[0].legends[0]
    assert {text.get_text().replace("\n", " ") for text in legend.get_texts()} == {*names}


def test_maths_that_cannot_be_drawn_is_named():
    with pytest.raises(InputError, match="cannot draw Mine's maths_title"):
        set_maths(Figure(), {"Mine": r"$\nothing$"})


def test_more_labels_are_advised_only_where_the_rise_is_told():
    assert "should pay" in would_labels_pay(Estimate(value=6, low=1, high=11))
    assert "should pay" not in would_labels_pay(Estimate(value=5.8, low=-2, high=13))
