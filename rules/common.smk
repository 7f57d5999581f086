import shlex
from functools import cache

from snakemake.settings.types import DAGSettings

from headstart.errors import InputError, unusable_paths_named
from headstart.jobs.plan import Plan
from headstart.jobs.schedule import Schedule
from headstart.jobs.steps import STEPS
from headstart.jobs.workspace import workspace_of
from headstart.study.load import load_study


def stop(error):
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)


try:
    # Not `configfile:`, because Snakemake would merge the default study into the user's.
    study = load_study(
        [Path(path) for path in workflow.overwrite_configfiles] or [HERE / "config.yaml"],
        workflow.config_settings.config,
    )
    # A cluster node needs no plan: its job's files say all.
    with unusable_paths_named():
        plan = Plan(study) if workflow.is_main_process else None
except InputError as error:
    stop(error)

workspace = workspace_of(study)
# A step adds its problem to the log itself, so tee must append.
LOGGED = "HEADSTART_LOG={log:q} python -u -m headstart.%s 2>&1 | tee -a {log:q}"
BUNDLE = LOGGED % "bundle {params.jobs:q}" + " && touch {output:q}"
STEP = LOGGED % "step {params.job:q}"

# Once a step has said what is wrong with the input, its failed command line adds nothing.
logger.addFilter(lambda line: not ("CalledProcessError" in line.getMessage() and workspace.told()))

shell.prefix(
    f"set -euo pipefail; export PYTHONPATH={shlex.quote(str(PACKAGE_ROOT))}; "
    + (
        ""
        if workflow.deployment_settings.deployment_method
        else f"export PATH={shlex.quote(os.path.dirname(sys.executable))}:$PATH; "
    )
)
# Snakemake puts this path into a cluster's commands without quoting it.
sys.executable = shlex.quote(sys.executable)


wildcard_constraints:
    job=r"[A-Za-z0-9._-]*[0-9a-f]{16}",


def receipt_of(step):
    return str(workspace.receipt(f"{step}/{{job}}"))


def log_of(step):
    return str(workspace.log(f"{step}/{{job}}"))


def bundle_of(step):
    return str(workspace.bundle_file(f"{step}/{{job}}"))


def is_forced():
    request = workflow.dag_settings or DAGSettings()
    return bool(request.forceall or request.forcerun or request.forcetargets)


@cache
def schedule():
    """Not before the DAG is built: only then does Snakemake tell its targets and its executor."""
    request = workflow.dag_settings or DAGSettings()
    executes = workflow.executor_plugin and not workflow.dryrun
    on_cluster = workflow.non_local_exec if executes else workflow.nodes
    made = Schedule(
        plan,
        request.targets,
        cores=None if on_cluster else workflow.global_resources["_cores"].value or 1,
        by_rule=is_forced() or bool(request.until or request.omit_from),
    )
    if made.gpus and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(made.gpus) * study.jobs_per_gpu)
    return made


def on_gpu():
    return schedule().on_gpu if plan else study.device != "cpu"


def environment(wildcards):
    return str(HERE / "envs" / ("gpu.yaml" if on_gpu() else "cpu.yaml"))


def needs_of(step):
    return lambda wildcards: schedule().receipts(f"{step}/{wildcards.job}") if plan else []


def needs_of_result(result):
    return lambda wildcards: schedule().receipts(result.id)


def longest_first(step):
    """With all that waits for it, so that no long job is left to run alone at the end."""
    return lambda wildcards: round(schedule().chains[f"{step}/{wildcards.job}"]) if plan else 0


def resources_of(step):
    """What a job asks SLURM for. Memory and time follow from its size, and grow on a retry."""

    def asked(name):
        return lambda wc, attempt: schedule().request(f"{step}/{wc.job}", attempt).get(name)

    trains = STEPS[step].trains
    settings = study.slurm.resources(on_gpu=trains) | study.slurm.resources(on_gpu=False)
    names = ("mem_mb", "runtime", *settings) if plan else ()
    return {"gpu": lambda wildcards: int(trains and on_gpu())} | {n: asked(n) for n in names}


def start_run():
    due = list(workflow.dag.needrun_jobs())
    outputs = {str(path) for job in due for path in job.output}
    forced = {str(p) for job in due if workflow.dag.reason(job).forced for p in job.output}
    try:
        if [job.rule.name for job in due] == [plan.partial.rule]:
            return plan.write_job_file(plan.partial)  # which may be done beside a running study
        workflow.study_lock = plan.start()
        schedule().prepare(outputs, forced if is_forced() else ())
    except InputError as error:
        stop(error)
    if notice := schedule().notice():
        print(notice, file=sys.stderr)
