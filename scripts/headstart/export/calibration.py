"""Calibration makes confidences mean what they say."""

from math import exp, log
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

MOST_LOG_SCALE, MOST_SHIFT = 5.0, 10.0


class Calibration(NamedTuple):
    scale: float
    shift: Tensor  # for each class
    loss: float

    def of(self, logits: Tensor) -> Tensor:
        return self.scale * logits + self.shift.to(logits)

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return _smoothed_losses(self.of(logits.double()), labels)


def _smoothed_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """The labels are smoothed as if one more image had been seen, and wrong. Without that, a few
    images that are all right would ask for complete confidence."""
    return cross_entropy(logits, labels, reduction="none", label_smoothing=1 / (len(labels) + 1))


def calibrated(logits: Tensor, labels: Tensor, class_weights: Tensor | None = None) -> Calibration:
    """Finds what gives these held-out logits the lowest cross-entropy.

    Even weighted training leaves a model leaning to the larger classes. So with weights, the
    logits are also shifted by a multiple of the weights' logarithms.
    """
    from scipy.optimize import minimize

    logits = logits.detach().double().nan_to_num(0.0, 0.0, 0.0)
    weights = logits.new_ones(logits.shape[1]) if class_weights is None else class_weights.double()
    shares, rarity = weights[labels] / weights[labels].sum(), weights.log()

    @torch.enable_grad()
    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        both = torch.tensor(values, requires_grad=True)
        adjusted = both[0].exp() * logits + both[1] * rarity
        loss = shares @ _smoothed_losses(adjusted, labels)
        return float(loss.detach()), torch.autograd.grad(loss, both)[0].numpy()

    start = np.clip(-log(float(logits.std(1).mean()) or 1), -MOST_LOG_SCALE, MOST_LOG_SCALE)
    bounds = [(-MOST_LOG_SCALE, MOST_LOG_SCALE), (-MOST_SHIFT, MOST_SHIFT)]
    best = minimize(loss_and_gradient, [start, 0], jac=True, bounds=bounds, tol=1e-5)
    return Calibration(exp(best.x[0]), (best.x[1] * rarity).float(), float(best.fun))
