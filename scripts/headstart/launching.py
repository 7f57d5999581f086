"""Starting Snakemake on our workflow."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def become_snakemake(workflow: Path, study_file: Path, arguments: list[str]) -> NoReturn:
    """Replaces this process, so that signals reach Snakemake itself."""
    # Without -P, a random.py in the working folder would be taken for Python's.
    command = [sys.executable, "-P", "-m", "snakemake", "--configfile", str(study_file)]
    command += ["--quiet", "rules", "host"]
    if not any(argument.startswith(("--profile", "--executor")) for argument in arguments):
        command += ["--cores", "all"]  # a later --cores replaces it
    os.execv(sys.executable, [*command, "--snakefile", str(workflow / "Snakefile"), *arguments])
