"""What a user waits for."""

from bench.measuring import HEADSTART, Bench, measure, show


def waiting(bench: Bench) -> None:
    show(
        "headstart --help", f"{min(measure(*HEADSTART, '--help').seconds for _ in range(3)):6.2f} s"
    )
    for what in [] if bench.tiny else ["the default study", "the same, finished"]:
        show(what, f"{measure(*HEADSTART, 'run', 'default').seconds:6.2f} s")
