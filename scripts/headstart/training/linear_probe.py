"""A linear classifier on fixed features."""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import cross_entropy

from headstart.training.optimisers import Adam

STEPS = 200
RATE = 0.01
DECAY = 0.001


def linear_probe(features: Tensor, labels: Tensor, classes: int) -> Callable[[Tensor], Tensor]:
    """From features to logits. They are centred and scaled, so one rate serves every backbone."""
    labels = labels.to(features.device)
    centre = features.mean(0)
    spread = (features - centre).std().clamp(min=1e-12)
    weight = features.new_zeros(features.shape[1], classes).requires_grad_()
    bias = features.new_zeros(classes).requires_grad_()
    optimiser, scaled = Adam([weight, bias]), (features - centre) / spread
    for _ in range(STEPS):
        loss = cross_entropy(scaled @ weight + bias, labels)
        (loss + DECAY / 2 * weight.square().sum()).backward()
        optimiser.step(RATE)
    return lambda pooled: (pooled - centre) / spread @ weight.detach() + bias.detach()
