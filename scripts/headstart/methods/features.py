"""The control for TRED: the same penalty, towards the source's own last map."""

from torch import Tensor

from headstart.methods.base import Method
from headstart.training.loop import Step


def relative_distance(feature_map: Tensor, reference: Tensor, original: Tensor) -> Tensor:
    """The mean squared distance, over the mean square of the source's map.

    Backbones' maps differ in size by orders of magnitude; this way one alpha grid serves all.
    """
    return (feature_map - reference).square().mean() / original.square().mean().clamp(min=1e-12)


class Features(Method):
    name = "features"
    title = "Features"
    version = 1
    guards_against = ("forgetting",)
    alphas = (0.3, 3, 30)

    def penalty(self, step: Step, alpha: float) -> Tensor:
        [original] = self.remembered(step, lambda images: [self.task.source(images).last_map])
        return alpha * relative_distance(step.activations.last_map, original, original)
