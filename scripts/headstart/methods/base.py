"""What a method is: what it prepares from the training images, and what it adds to the loss."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import ClassVar

import torch
from torch import Tensor, nn

from headstart.data.batches import ImageSet
from headstart.models.network import Network
from headstart.study.declarations import declaration
from headstart.training.loop import Step
from headstart.training.snapshot import Snapshot


@dataclass(frozen=True)
class Task:
    """All that a method may learn from. In cross-validation, `images` lacks the held-out fold."""

    source: Network  # frozen, and in eval mode
    images: ImageSet
    classes: int
    seed: int
    options: Mapping[str, float]
    disentangler: nn.Module | None = None
    snapshot: Snapshot = field(default_factory=Snapshot)  # for a preparation that takes long


class Method:
    """One instance serves every alpha on one task.

    The class attributes must be literals: the DAG is built from them without importing the file.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    version: ClassVar[int]  # raised when its numbers change, which reruns its fits
    guards_against: ClassVar[tuple[str, ...]] = ()  # forgetting, negative transfer: for Table 1
    alphas: ClassVar[tuple[float, ...]] = ()  # cross-validated unless the study gives its own
    options: ClassVar[Mapping[str, float]] = {}
    disentangler: ClassVar[Mapping[str, float] | None] = (
        None  # changes to the study's, if it uses one
    )

    def __init__(self, task: Task) -> None:
        self.task = task
        self.layers = self.layers_of(task.source)

    @classmethod
    def layers_of(cls, network: Network) -> Sequence[str]:
        """The layers whose outputs the penalty needs. An InputError refuses the network."""
        return ()

    def penalty(self, step: Step, alpha: float) -> Tensor:
        raise NotImplementedError


def method_class(name: str) -> type[Method]:
    declared = declaration(name)
    return getattr(import_module(declared.module), declared.class_name)


def sum_of_squares(tensors: Iterable[Tensor]) -> Tensor:
    return torch.stack([tensor.square().sum() for tensor in tensors]).sum()


def head_penalty(step: Step, alpha: float, beta: float) -> Tensor:
    """½ β Σ w² over the new head. Alpha 0 turns it off too, so that it equals `none`."""
    return (beta / 2 if alpha else 0.0) * sum_of_squares(step.student.head.parameters())
