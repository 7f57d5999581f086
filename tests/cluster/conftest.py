import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from headstart.running import WORKFLOW


@pytest.fixture
def slurm(monkeypatch):
    """A cluster of this test's own. Calling it gives Slurm's record of each job."""
    script = Path(__file__).with_name("slurm.sh")
    with tempfile.TemporaryDirectory() as folder:  # short, as the path of a socket must be
        subprocess.run([script, "start", folder], check=True)
        monkeypatch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")

        def records():
            lines = subprocess.check_output(["scontrol", "-o", "show", "jobs"], text=True)
            return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines.splitlines()]

        yield records
        subprocess.run([script, "stop", folder], check=True)


@pytest.fixture
def checkout(workdir):
    """The working folder, holding a copy of the project."""
    for name in ("rules", "envs", "profiles", "slurm", "studies", "scripts"):
        shutil.copytree(WORKFLOW / name, name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Snakefile", "config.yaml", "pyproject.toml", "README.md"):
        shutil.copy(WORKFLOW / name, name)
    return workdir
