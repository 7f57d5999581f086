"""Logistic regression on fixed features."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from headstart.data.batches import margins_of

USUAL_STRENGTH = 0.01
MOST_STEPS = 300


@torch.no_grad()
def linear_probe(
    features: Tensor,
    labels: Tensor,
    classes: int,
    strength: float = USUAL_STRENGTH,
    class_weights: Tensor | None = None,
) -> nn.Linear:
    """Minimises the summed cross-entropy + ½ strength Σ w², on features that are centred and have
    a mean squared length of 1, so that one strength serves every backbone.

    Not scikit-learn's, which cannot use a GPU and takes a second to import.
    """
    from scipy.optimize import minimize  # slow to import, and most jobs fit no probe

    features = features.float().nan_to_num(0.0, 0.0, 0.0)
    centre = features.mean(0)
    spread = (features - centre).square().sum(1).mean().sqrt().clamp(min=1e-12)
    scaled, basis = (features - centre) / spread, None
    if len(scaled) < scaled.shape[1]:  # the solution lies in the span of the images
        basis = torch.linalg.qr(scaled.T).Q
        scaled = scaled @ basis
    wanted = one_hot(labels.to(features.device), classes).float()
    margins = wanted.new_zeros(classes)
    if class_weights is not None:
        wanted *= class_weights.to(wanted)
        # A strong penalty keeps the logits small, and a whole margin would outweigh them.
        margins = margins_of(labels, classes).to(wanted) / (1 + strength**0.5)
    weights = wanted.sum(1, keepdim=True)

    def unpacked(flat: np.ndarray) -> tuple[Tensor, Tensor]:
        both = torch.from_numpy(flat).to(scaled).view(-1, classes)
        # The biases' gradients are far larger than the weights', which would slow the search.
        return both[:-1], both[-1] / 10

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = unpacked(flat)
        log_odds = (scaled @ weight + bias - margins).log_softmax(1)
        error = weights * log_odds.exp() - wanted
        loss = strength / 2 * weight.double().square().sum() - (wanted * log_odds).double().sum()
        gradient = torch.cat(
            [scaled.T @ error + strength * weight, error.sum(0, keepdim=True) / 10]
        )
        return float(loss), gradient.double().cpu().numpy().ravel()

    start = np.zeros((scaled.shape[1] + 1) * classes)
    limits = {"maxiter": MOST_STEPS, "ftol": 1e-6}
    weight, bias = unpacked(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits).x
    )
    weight = (weight if basis is None else basis @ weight) / spread
    head = nn.utils.skip_init(nn.Linear, len(weight), classes, device=features.device)
    head.load_state_dict({"weight": weight.T, "bias": bias - centre @ weight})
    return head.requires_grad_(False)
