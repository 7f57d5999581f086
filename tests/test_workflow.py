"""Miniature studies through real Snakemake."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from builders import METHODS, read_fits, run, study, write_study
from commands import command, headstart
from headstart.running import WORKFLOW

FIGURES = [*(f"fig{number}" for number in range(1, 7)), "disentangler", "source_epochs"]


def write_namesakes(*modules):
    for name in modules:
        Path(f"{name}.py").write_text(f"raise SystemExit('the wrong {name} was imported')")


@pytest.mark.long
def test_a_whole_study_gives_every_output_and_the_same_fits_each_time(workdir, monkeypatch):
    """It runs beside files that are named as libraries are, and without a home to write in."""
    write_namesakes("random", "numpy", "headstart", "snakemake", "json")
    monkeypatch.setenv("HOME", str(workdir / "digits.npz" / "home"))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "PYTHONSAFEPATH"):
        monkeypatch.delenv(name, raising=False)
    content = study(methods=METHODS)
    main = content["experiments"]["main"]
    content["experiments"] |= {
        "sizes": {**main, "methods": ["none", "tred"], "spc": [4, "20%"], "alpha_scales": [1, 10]},
        "epochs": {**main, "methods": ["none"], "checkpoints": "all"},
    }
    shown = dict.fromkeys(["diagram", "gains", "attention", "embedding", "spectrum"], "sizes")
    shown |= {"alpha_sweep": "sizes", "losses": "sizes", "source_epochs": "epochs"}
    content["figures"] = {
        name: {"kind": kind, "experiments": experiment}
        for name, (kind, experiment) in zip(FIGURES, shown.items(), strict=True)
    }
    assert "MPLCONFIGDIR" not in headstart(content)

    results, fits = Path("results/mini"), read_fits()
    assert fits[fits["experiment"] == "main"]["method"].tolist() == METHODS
    table = pd.read_csv(results / "tables/table2.csv")
    assert table["mean"].tolist() == pytest.approx(fits["accuracy"][: len(METHODS)].tolist())
    assert f"{table['mean'][0]:.2f}" in (results / "tables/table2.tex").read_text()
    for name in FIGURES:
        pdf = (results / f"figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
        assert len(Image.open(results / f"figures/{name}.png").getcolors(2**24)) > 100

    assert "<h2" in (results / "report.html").read_text()
    assert "Nothing to be done" in headstart(content)
    again = run({**content, "name": "again"})  # in another process, and in another order
    pd.testing.assert_frame_equal(fits.drop(columns="seconds"), again.drop(columns="seconds"))
    for path in fits["predictions"]:
        assert (results / path).read_text() == Path("results/again", path).read_text()


def test_a_misspelt_key_is_one_line_from_either_command(workdir):
    expected = "study.yaml: experiments.main: unknown key 'seed'. Did you mean 'seeds'?\n"
    assert headstart(study(seed=2), fails=True) == f"Error: {expected}"
    plain = ["--snakefile", WORKFLOW / "Snakefile", "--configfile", "study.yaml", "--cores", "1"]
    assert expected in command("snakemake", *plain, fails=True)


def test_a_checkout_that_is_the_working_folder_hides_no_library(workdir):
    shutil.copy(WORKFLOW / "Snakefile", ".")
    for name in ("rules", "profiles", "scripts", "envs"):
        Path(name).symlink_to(WORKFLOW / name)
    write_namesakes("filelock", "pydantic")
    assert "finetune" in command("snakemake", "-n", "--configfile", write_study(study()))


def test_the_module_imports_nothing_from_the_working_folder(workdir):
    write_namesakes("typer")
    assert "Usage: headstart" in command("python", "-m", "headstart", "--help")
