"""Plain fine-tuning."""

from headstart.methods.base import Method


class NoPenalty(Method):
    name = "none"
    title = "No reg."
    version = 1
