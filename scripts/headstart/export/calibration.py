"""Making confidences mean what they say."""

from math import exp

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

MOST_LOG_SCALE = 5.0


def calibrated(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """The factor for these held-out logits that gives the lowest cross-entropy, and that loss.

    The labels are smoothed as if one more image had been seen, and wrong. Without that, a few
    images that are all right would ask for complete confidence.
    """
    from scipy.optimize import minimize_scalar

    logits, smoothing = logits.double().nan_to_num(0.0, 0.0, 0.0), 1 / (len(labels) + 1)

    def loss(log_scale: float) -> float:
        return float(cross_entropy(exp(log_scale) * logits, labels, label_smoothing=smoothing))

    with torch.no_grad():
        best = minimize_scalar(
            loss, bounds=(-MOST_LOG_SCALE, MOST_LOG_SCALE), options={"xatol": 0.01}
        )
    return exp(best.x), float(best.fun)
