"""Fits that see the same batches compute a network's frozen stages only once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from headstart.models.network import Activations, Network

# Given a way to compute some tensors, it returns them or those that another fit left.
Remember = Callable[[Callable[[], list[Tensor]]], list[Tensor]]


class FrozenStages:
    """A network cannot be started in its middle. So one image passes the frozen stages, and the
    whole batch's remembered output takes the place of its own."""

    def __init__(
        self, network: Network, stages: int, layers: Sequence[str], images: Tensor
    ) -> None:
        self._network, self._layers = network, layers
        self._stage = network.backbone.get_submodule(network.stages[stages - 1])
        self.can_be_shared = self._changes_nothing(images)

    def _pass(self, images: Tensor, instead: Callable[[Tensor], Tensor | None]) -> Activations:
        with self._stage.register_forward_hook(lambda _, __, output: instead(output)):
            return self._network(images, self._layers)

    def _output(self, images: Tensor) -> list[Tensor]:
        def stop(output: Tensor) -> None:
            raise StopIteration(output)

        try:
            self._pass(images, stop)
        except StopIteration as stopped:
            return [stopped.value]
        raise RuntimeError("the stage is never called")

    @torch.no_grad()
    def _changes_nothing(self, images: Tensor) -> bool:
        """It would if the stages drew random numbers, or if anything else read from within them."""
        network = self._network
        with torch.random.fork_rng([]):
            try:
                before = torch.get_rng_state()
                network.train()
                output = self._output(images)
                network.eval()
                whole, short = network(images, self._layers), self(images, lambda _: output)
                pairs = zip(
                    [whole.pooled, *whole.layers], [short.pooled, *short.layers], strict=True
                )
                return before.equal(torch.get_rng_state()) and all(a.equal(b) for a, b in pairs)
            except (RuntimeError, AttributeError):
                return False

    def __call__(self, images: Tensor, remember: Remember) -> Activations:
        [output] = remember(lambda: self._output(images))
        return self._pass(images[:1], lambda _: output.clone())
