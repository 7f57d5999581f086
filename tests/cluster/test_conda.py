import shutil
import subprocess
import sys
from pathlib import Path

from builders import read_fits
from commands import command

HOST_PACKAGES = ["snakemake>=9.27,<10", "filelock", "pydantic", "pyyaml", "tqdm"]


def test_the_default_study_runs_in_conda_from_a_host_without_torch(checkout, tmp_path):
    assert shutil.which("conda"), "this test needs conda on the PATH"
    host = tmp_path / "host" / "bin"
    subprocess.run([sys.executable, "-m", "venv", host.parent], check=True)
    command(host / "python", "-m", "pip", "install", "--quiet", *HOST_PACKAGES)
    assert not list(host.parent.glob("lib/*/site-packages/torch"))

    command(host / "snakemake", "--cores", "2", "--use-conda", "--conda-prefix", tmp_path / "envs")
    assert read_fits("digits").query("experiment == 'main'")["accuracy"].mean() > 60
    assert Path("results/digits/figures/fig6.pdf").exists()
    assert "Nothing to be done" in command(host / "snakemake", "--cores", "2")
