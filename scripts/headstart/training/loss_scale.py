"""In float16 small gradients round to zero, unless the loss is scaled up for the backward pass.

torch's GradScaler needs the classes of `torch.optim`. This calls the same two kernels.
"""

import torch
from torch import Tensor

# Lower than torch's, whose first steps mostly overflow: a small fit cannot spare them.
FIRST_SCALE = 2.0**10
GROWTH, BACKOFF, STEPS_BEFORE_GROWTH = 2.0, 0.5, 200


class LossScale:
    def __init__(self, device: torch.device) -> None:
        self.scale = torch.full((), FIRST_SCALE, device=device)
        self.good_steps = torch.zeros((), dtype=torch.int32, device=device)

    def backward(self, loss: Tensor, parameters: list[Tensor]) -> Tensor:
        """Leaves the true gradients, and returns 1 if they overflowed and the step is void."""
        torch.autograd.backward(loss * self.scale)
        gradients = [p.grad for p in parameters if p.grad is not None]
        overflowed = torch.zeros_like(self.scale)
        torch._amp_foreach_non_finite_check_and_unscale_(gradients, overflowed, 1 / self.scale)
        torch._amp_update_scale_(
            self.scale, self.good_steps, overflowed, GROWTH, BACKOFF, STEPS_BEFORE_GROWTH
        )
        return overflowed
