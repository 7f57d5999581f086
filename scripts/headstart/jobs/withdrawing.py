"""This keeps outdated results from passing for current ones.

Tables, figures and the report are removed. A model is only marked: it may be the user's only one.
"""

import shutil

from headstart.jobs.model_folder import finish_swap, mark_outdated
from headstart.jobs.results import SUSPECTS_FILE, Publish, Result
from headstart.jobs.workspace import Workspace

_ENDINGS = {"tables": ("md", "csv", "tex"), "figures": ("pdf", "png", "csv", "key.txt")}


def withdraw(result: Result, workspace: Workspace) -> None:
    shutil.rmtree(result.stamp(workspace).parent, ignore_errors=True)
    for path in result.files(workspace):
        path.unlink(missing_ok=True)
    if isinstance(result, Publish):
        mark_outdated(workspace.model)


def withdraw_outdated(results: list[Result], workspace: Workspace) -> None:
    """`results` are all that the study names, whether or not this run will make them."""
    finish_swap(workspace.model)
    for result in results:
        if not result.is_stamped(workspace):
            withdraw(result, workspace)
    named = {result.name for result in results}
    for stamps in [path for path in workspace.stamps.glob("*") if path.name not in named]:
        for folder, endings in _ENDINGS.items():
            for ending in endings:
                (workspace.results / folder / f"{stamps.name}.{ending}").unlink(missing_ok=True)
        shutil.rmtree(stamps)
    if not any(isinstance(result, Publish) for result in results):
        workspace.summary.unlink(missing_ok=True)
        (workspace.results / SUSPECTS_FILE).unlink(missing_ok=True)
        mark_outdated(workspace.model)
