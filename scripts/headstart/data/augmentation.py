"""Scaled crops, turns and changes of colour, each applied to a whole batch on its device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from headstart.study.recipe import SMALL_IMAGE, Recipe

MOST_ASPECT = 4 / 3


def drawn_changes(recipe: Recipe, count: int, random: np.random.Generator) -> Tensor:
    """Returns a row for each image: an affine map, and factors for brightness and contrast."""
    side = np.sqrt(random.uniform(recipe.crop_scale, 1, count))
    stretch = MOST_ASPECT ** random.uniform(-0.5, 0.5, count) if recipe.crop_scale < 1 else 1
    width, height = np.minimum(1, [side * stretch, side / stretch])
    across, down, tilt, *factors = random.uniform(-1, 1, (5, count))
    quarters = random.integers(4 if recipe.turns else 1, size=count)
    angle = np.radians(90 * quarters + recipe.tilt * tilt)
    affine = [
        *(width * np.cos(angle), -width * np.sin(angle), across * (1 - width)),
        *(height * np.sin(angle), height * np.cos(angle), down * (1 - height)),
    ]
    return torch.from_numpy(np.column_stack([*affine, *1 + recipe.colour * np.array(factors)]))


def changed(images: Tensor, changes: Tensor) -> Tensor:
    """Takes and gives uint8 squares. Bilinear sampling would blur small ones."""
    grid = affine_grid(changes[:, :6].view(-1, 2, 3), [*images.shape], align_corners=False)
    mode = "bicubic" if images.shape[-1] <= SMALL_IMAGE else "bilinear"
    moved = grid_sample(images.float(), grid, mode, padding_mode="border", align_corners=False)
    brightness, contrast = changes[:, 6:].T[..., None, None, None]
    mean = moved.mean((1, 2, 3), keepdim=True)
    moved = moved.sub_(mean).mul_(contrast).add_(mean).mul_(brightness)
    return moved.round_().clamp_(0, 255).to(torch.uint8, memory_format=torch.channels_last)
