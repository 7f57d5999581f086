import os
import shlex

from snakemake.settings.types import DAGSettings

from headstart.errors import InputError
from headstart.jobs.plan import Plan
from headstart.study.load import load_study

request = workflow.dag_settings or DAGSettings()

# Not `configfile:`, because Snakemake would merge the default study into the user's.
try:
    study = load_study(
        [Path(path) for path in workflow.overwrite_configfiles] or [HERE / "config.yaml"],
        workflow.config_settings.config,
    )
    plan = Plan(study, request.targets)
except InputError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)

# Once a step has said what is wrong with the input, its failed command line adds nothing.
logger.addFilter(lambda line: not ("CalledProcessError" in line.getMessage() and plan.problems()))

ENVIRONMENT = str(HERE / "envs" / "headstart.yaml")
GPUS = int(study.device != "cpu")
STEP = "python -u -m headstart.step {params.job:q} 2>&1 | tee {log:q}"

shell.prefix(
    f"set -euo pipefail; export PYTHONPATH={shlex.quote(str(PACKAGE_ROOT))}; "
    + (
        ""
        if workflow.deployment_settings.deployment_method
        else f"export PATH={shlex.quote(os.path.dirname(sys.executable))}:$PATH; "
    )
)


wildcard_constraints:
    job=r"[A-Za-z0-9._-]*[0-9a-f]{16}",


def folder_of(step):
    return directory(str(plan.workspace.folder(f"{step}/{{job}}")))


def log_of(step):
    return str(plan.workspace.log(f"{step}/{{job}}"))


def job_file_of(step):
    return str(plan.workspace.job_file(f"{step}/{{job}}"))


def folders(jobs):
    return [str(plan.workspace.folder(job)) for job in jobs]


def needs_of(step):
    def needs(wildcards):
        job = plan.jobs[f"{step}/{wildcards.job}"]
        if not workflow.is_main_process:
            return folders(job.needs)  # on a cluster node, and so submitted after the check
        if plan.is_done(job) and not (request.forceall or request.forcerun or request.forcetargets):
            # Its name says that it is current, even if an input was copied, deleted or remade.
            return [ancient(path) for path in folders(job.needs) if os.path.exists(path)]
        return folders(plan.needs(job))

    return needs


def growing(amount):
    """A request that grows with each retry."""
    return lambda wildcards, attempt: amount * attempt
