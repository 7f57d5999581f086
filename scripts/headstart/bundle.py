"""Runs a bundle of jobs in one warm process: `python -P -m headstart.bundle BUNDLE_FILE`.

A job that fails, or crashes its process, stops only the jobs that need it.
"""

import json
import signal
import subprocess
import sys
from pathlib import Path


def run_bundle(path: Path) -> bool:
    """Whether all of its jobs have finished."""
    left, failed = json.loads(path.read_bytes())["jobs"], set[str]()
    while left:
        command = [sys.executable, "-Pu", "-m", "headstart.step", *(job["file"] for job in left)]
        code = subprocess.run(command).returncode
        unfinished = [job for job in left if not Path(job["folder"]).exists()]
        if not unfinished:
            break
        stopped, *others = unfinished
        failed.add(stopped["id"])
        if code < 0:
            print(f"Error: {stopped['id']} was ended by {signal.Signals(-code).name}.", flush=True)
        if code == -signal.SIGKILL:
            advice = "lower the recipe's batch_size or image_size, or run with fewer --cores"
            print(f"If the system ran out of memory, {advice}.", flush=True)
        left = []
        for job in others:
            if failed.intersection(job["needs"]):
                failed.add(job["id"])
            else:
                left.append(job)
    return not failed


if __name__ == "__main__":
    sys.exit(0 if run_bundle(Path(sys.argv[1])) else 1)
