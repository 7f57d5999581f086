import os
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# The package lies in scripts/ in a checkout, and around this folder when it is installed.
HERE = Path(str(workflow.current_basedir))
PACKAGE_ROOT = HERE / "scripts" if (HERE / "scripts").is_dir() else HERE.parents[1]
IS_MODULE = not workflow.modifier.is_main_snakefile()

# Users may work in this folder, which Snakemake has put on the path, and have a numpy.py there.
sys.path[:] = [str(PACKAGE_ROOT), *(entry for entry in sys.path if Path(entry) != HERE)]
if not IS_MODULE:
    # Nor may a Python that starts from here on, such as a cluster job's, look in that folder.
    os.environ["PYTHONSAFEPATH"] = "1"

    envvars:
        "PYTHONSAFEPATH",


include: "rules/common.smk"


rule all:
    default_target: True
    input:
        [str(path) for job in graph.results for path in job.files(graph.declared)],


include: "rules/data.smk"
include: "rules/sources.smk"
include: "rules/fits.smk"
include: "rules/models.smk"
include: "rules/results.smk"


onstart:
    graph.start()
    graph.end_well_if_interrupted()
    requests.say_where_it_trains()


onsuccess:
    graph.report_success()


onerror:
    graph.report_failures()
