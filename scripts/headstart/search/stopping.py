"""Ctrl-C ends a comparison with the model that it has so far, and with that model's report.

Doing so is a job of its own, so the search stays unfinished, and the next run takes it up.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

from headstart import warm
from headstart.jobs.plan import Plan
from headstart.jobs.records import DRAFT_FILE, Draft
from headstart.jobs.starting import closing_lines
from headstart.step import run_in_turn
from headstart.storage import digest, write_text
from headstart.study.card import MODEL_FILE
from headstart.study.schema import Study
from headstart.study.stopped import Stopped


def stopped(plan: Plan) -> Study | None:
    """Returns the study that ends with the first model, if this plan's search has saved one."""
    study, path = plan.study, plan.workspace.first_model / DRAFT_FILE
    if not (study.compare and plan.model and path.exists()) or study.experiments:
        return None
    if Draft.read(path).search != plan.model.made_by:
        return None
    compare = Stopped(
        **study.compare.model_dump(exclude_unset=True),
        draft=digest(path.read_text(encoding="utf-8")),
        keeps_earlier=(plan.workspace.model / MODEL_FILE).exists(),
    )
    return study.model_copy(update={"compare": compare})


def end_with_first_model(study: Study) -> None:
    print("\nStopped. Testing the model so far; Ctrl-C again gives that up.", flush=True)
    run_in_turn(plan := Plan(study), [])
    print(closing_lines(plan))


def take_over_on_interrupt(plan: Plan) -> None:
    """For Snakemake's process, which then becomes this module. Its jobs are safe to kill."""
    import psutil

    path = plan.workspace.work / "interruptible.json"
    write_text(path, plan.study.model_dump_json(exclude_unset=True))

    def take_over(*_: object) -> None:
        if not stopped(plan):
            raise KeyboardInterrupt
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        shutil.rmtree(os.environ.get(warm.FOLDER, ""), ignore_errors=True)
        python = os.environ["HEADSTART_PYTHON"]
        environment = os.environ | {"PYTHONPATH": os.environ["HEADSTART_PACKAGE"]}
        os.execve(python, [python, "-P", "-m", __name__, str(path)], environment)

    signal.signal(signal.SIGINT, take_over)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if ending := stopped(Plan(Study.model_validate_json(Path(sys.argv[1]).read_bytes()))):
        end_with_first_model(ending)
