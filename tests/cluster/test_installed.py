"""The installed package. Its libraries are borrowed from this environment, to save gigabytes."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from builders import read_fits, study, write_study
from commands import command


def install(requirement, folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    command(folder / "bin/python", "-m", "pip", "install", "--no-deps", requirement)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/headstart"


@pytest.mark.parametrize(("origin", "options"), [("wheel", ["--profile", "slurm"]), ("git", [])])
def test_it_runs_studies_from_another_folder(
    slurm, checkout, tmp_path, monkeypatch, origin, options
):
    if origin == "wheel":
        command("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ".")
        [requirement] = Path("dist").glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
            subprocess.run(["git", *arguments], check=True, capture_output=True)
        requirement = f"git+{checkout.as_uri()}"
    headstart = install(requirement, tmp_path / "new env")

    elsewhere = tmp_path / "other folder"
    elsewhere.mkdir()
    shutil.copy("digits.npz", elsewhere)
    monkeypatch.chdir(elsewhere)
    shutil.rmtree(checkout)
    mine = write_study(study(targets="low") | {"name": "my study"}, "my study.yaml")
    command(headstart, "run", mine, *options)
    assert len(read_fits("my study")) == 1
    assert ("JobId" in slurm()[0]) == bool(options)

    command(headstart, "run", "default", "fig1")
    command(headstart, "run", "tred", "table1")
    assert Path("results/digits/figures/fig1.pdf").exists()
    assert "TRED" in Path("results/tred/tables/table1.md").read_text()
