import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# The package lies in scripts/ in a checkout, and around this folder when it is installed.
HERE = Path(workflow.basedir)
PACKAGE_ROOT = HERE / "scripts" if (HERE / "scripts").is_dir() else HERE.parents[1]
sys.path.insert(0, str(PACKAGE_ROOT))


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
    for problem in workspace.told():
        print(f"\nError: {problem}", file=sys.stderr)
    if study.experiments:
        print(
            "Finished work is kept. The target `partial` draws tables from it.", file=sys.stderr
        )
