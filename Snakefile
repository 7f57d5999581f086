import atexit
import os
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# The package lies in scripts/ in a checkout, and around this folder when it is installed.
HERE = Path(workflow.basedir)
PACKAGE_ROOT = HERE / "scripts" if (HERE / "scripts").is_dir() else HERE.parents[1]

# Users may work in this folder, which Snakemake has put on the path, and have a numpy.py there.
sys.path[:] = [str(PACKAGE_ROOT), *(entry for entry in sys.path if Path(entry) != HERE)]
# Nor may a Python that starts from here on, such as a cluster job's, look in the working folder.
os.environ["PYTHONSAFEPATH"] = "1"


envvars:
    "PYTHONSAFEPATH",


include: "rules/common.smk"


rule all:
    default_target: True
    input:
        [str(path) for job in plan.results for path in job.outputs(workspace)] if plan else [],


include: "rules/data.smk"
include: "rules/sources.smk"
include: "rules/fits.smk"
include: "rules/models.smk"
include: "rules/results.smk"


onstart:
    start_run()


onsuccess:
    print(plan.closing_lines())


onerror:
    if study.experiments:
        print(
            "Finished work is kept. The target `partial` draws tables from it.", file=sys.stderr
        )
    if problems := "".join(f"\nError: {problem}" for problem in workspace.told()):
        atexit.register(print, problems, file=sys.stderr)  # below Snakemake's last lines
