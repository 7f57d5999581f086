"""A linear probe: logistic regression on the frozen source's features, with L2 strength α."""

from typing import ClassVar

from headstart.methods.base import Method
from headstart.models.network import Network
from headstart.training.linear_probe import linear_probe


class Probe(Method):
    name = "probe"
    title = "Probe"
    version = 1
    guards_against = ("forgetting",)
    alphas: ClassVar[tuple[float, ...]] = (1e-3, 0.01, 0.1, 1, 10)
    trains = False

    def student(self, alpha: float) -> Network:
        task, student = self.task, super().student(alpha)
        labels, weights = task.images.labels, task.images.class_weights
        student.head = linear_probe(task.features, labels, task.classes, alpha, weights)
        return student.requires_grad_(True)
