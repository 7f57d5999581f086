"""What a method is: what it prepares from the training images, and what it adds to the loss."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from headstart.data.batches import ImageSet
from headstart.errors import InputError
from headstart.models.network import Network
from headstart.startup import let_import_neighbours
from headstart.storage import digest
from headstart.study.declarations import Declaration, declaration, declared_by
from headstart.study.recipe import Recipe
from headstart.training.evaluation import pooled_features
from headstart.training.loop import Epoch, Step, train
from headstart.training.snapshot import Snapshot

MOST_REMEMBERED_BYTES = 2**29


@dataclass(frozen=True)
class Task:
    """All that a method may learn from. In cross-validation, `images` lacks the held-out fold."""

    source: Network  # frozen, and in eval mode
    images: ImageSet
    classes: int
    seed: int
    options: Mapping[str, Any]
    disentangler: nn.Module | None = None
    snapshot: Snapshot = field(default_factory=Snapshot)  # for a preparation that takes long
    fits: int = 1  # how many will see these batches
    known_features: Callable[[], Tensor] | None = None  # where other tasks have the same images

    @cached_property
    def features(self) -> Tensor:
        """The source's pooled features, of the images' centres."""
        if self.known_features:
            return self.known_features()
        return pooled_features(self.source, self.images)


class Method:
    """One instance serves every alpha on one task.

    The class attributes must be literals: the DAG is built from them without importing the file.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    maths_title: ClassVar[str | None] = None  # for LaTeX and figures, with maths between $ signs
    version: ClassVar[int]  # added to its bases', and raised when its numbers change
    guards_against: ClassVar[tuple[str, ...]] = ()  # forgetting, negative transfer: for Table 1
    alphas: ClassVar[tuple[float, ...]] = ()  # cross-validated unless the study gives its own
    options: ClassVar[Mapping[str, Any]] = {}  # numbers, text or lists
    # Its changes to the study's disentangler, if it uses one.
    disentangler: ClassVar[Mapping[str, float] | None] = None
    trains: ClassVar[bool] = True  # or else its student is finished as it is made

    def __init__(self, task: Task) -> None:
        self.task = task
        self.layers = self.layers_of(task.source)
        self._remembered: dict[Hashable, list[Tensor]] = {}
        self._room = MOST_REMEMBERED_BYTES if task.fits > 1 else 0

    @classmethod
    def layers_of(cls, network: Network) -> Sequence[str]:
        """The layers whose outputs the penalty needs. An InputError refuses the network."""
        return ()

    def student(self, alpha: float) -> Network:
        """The network to train. Any new modules, and their state, belong in its `added`."""
        return self.task.source.with_new_head(self.task.classes, self.task.seed)

    def recipe(self, given: Recipe) -> Recipe:
        """Some methods were published with a slower backbone. The recipe's own rate for it wins."""
        if (share := self.task.options.get("backbone_share")) and given.backbone_lr is None:
            return given.model_copy(update={"backbone_lr": share * given.lr})
        return given

    def penalty(self, step: Step, alpha: float) -> Tensor:
        return step.activations.logits.new_zeros(())

    def remembered(self, step: Step, compute: Callable[[Tensor], list[Tensor]]) -> list[Tensor]:
        """`compute` of the step's images. It must not depend on the student or on alpha, since
        the other fits on these images see the same batches, and reuse it."""
        return self._shared(step.key, partial(compute, step.batch.images))

    def _shared(self, key: Hashable, compute: Callable[[], list[Tensor]]) -> list[Tensor]:
        if key in self._remembered:
            return self._remembered[key]
        tensors = compute()
        self._room -= sum(tensor.nbytes for tensor in tensors)
        if self._room > 0 and key is not None:
            self._remembered[key] = tensors
        return tensors

    def fit(
        self, recipe: Recipe, alpha: float, what: str = "", snapshot: Snapshot | None = None
    ) -> tuple[Network, Iterator[Epoch]]:
        """The student, and the epochs that train it as they are iterated."""
        torch.manual_seed(self.task.seed)
        task, student = self.task, self.student(alpha)
        if not self.trains:
            return student, iter(())
        # A student of another kind may differ from one fit to the next, also where it is frozen.
        shares_stages = task.fits > 1 and type(self).student is Method.student
        return student, train(
            student,
            task.images,
            self.recipe(recipe),
            task.seed,
            what=what,
            penalty=partial(self.penalty, alpha=alpha),
            layers=self.layers,
            snapshot=snapshot,
            shared=self._shared if shares_stages else None,
        )


def _require_as_declared(method: type[Method], declared: Declaration) -> None:
    """Planning cannot see what a class inherits from a module that is not built in."""
    missed = []
    for name in ("alphas", "options", "disentangler", "trains"):
        value = getattr(method, name)
        if isinstance(value, Iterable):
            value = dict(value) if isinstance(value, Mapping) else tuple(value)
        if name == "options":
            value = {key: [*v] if isinstance(v, tuple) else v for key, v in value.items()}
        if name not in vars(method) and value != getattr(declared, name):
            missed.append(f"`{name} = {value!r}`")
    if missed:
        raise InputError(
            f"write {' and '.join(missed)} out in {declared.class_name}, since its base is in "
            "a module that is not read when the study is planned."
        )


def method_class(name: str, code: str | None = None) -> type[Method]:
    """A user's method runs from the `code` that was planned, even if its file has changed since."""
    declared = declaration(name) if code is None else declared_by(code, name)
    if declared.code is None:
        return getattr(import_module(declared.module), declared.class_name)
    module = ModuleType(f"method_{digest(declared.code)}")
    sys.modules[module.__name__] = module  # where dataclasses look for it
    let_import_neighbours(Path(name))
    exec(compile(declared.code, name, "exec"), vars(module))
    found = getattr(module, declared.class_name)
    if not issubclass(found, Method):
        raise InputError(f"{declared.class_name} must be a subclass of Method.")
    _require_as_declared(found, declared)
    return found


class _SumOfSquares(torch.autograd.Function):
    """One pass over the weights each way, where autograd's own takes five for each tensor."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        context.save_for_backward(*tensors)
        return torch.stack(torch._foreach_norm(tensors)).square().sum()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        return tuple(torch._foreach_mul(context.saved_tensors, 2 * gradients[0]))


def sum_of_squares(tensors: Iterable[Tensor]) -> Tensor:
    return _SumOfSquares.apply(*tensors)


def head_penalty(step: Step, alpha: float, beta: float) -> Tensor:
    """½ β Σ w² over the new head. Alpha 0 turns it off too, so that it equals `none`."""
    return (beta / 2 if alpha else 0.0) * sum_of_squares(step.student.head.parameters())
