"""Every kind of job, by the name of its step."""

from headstart.jobs import drawn, specs

STEPS: dict[str, type[specs.Job]] = {
    kind.step: kind
    for module in (specs, drawn)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, specs.Job) and hasattr(kind, "step")
}
