"""These settings come from Ctrl-C, and from no study file."""

from headstart.study.comparing import Compare


class Stopped(Compare):
    """This comparison was interrupted, and ends with the model that it had saved."""

    draft: str  # that model's fingerprint
    keeps_earlier: bool  # whether there is an earlier model, which it then does not replace
