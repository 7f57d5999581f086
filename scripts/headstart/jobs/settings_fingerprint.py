"""This decides which of a job's settings enter its fingerprint.

A setting is left out while it has the default that it was introduced with, so a new setting
renames no finished job. For what users write, those defaults are fixed here: a setting whose
default changes later then enters the fingerprint, and its jobs run again.
"""

from functools import cache
from typing import Any

from headstart.study.declarations import training_code
from headstart.study.fields import Settings

# Add a new setting, with the value that keeps things as they were. Never change an entry.
FIRST_DEFAULTS: dict[str, dict[str, object]] = {
    "Recipe": {
        **{"epochs": 40, "batch_size": 64, "optimizer": "sgd", "lr": 0.01, "backbone_lr": None},
        **{"schedule": "steps", "warmup": 0, "lr_drops": None, "lr_factor": 0.1, "momentum": 0.9},
        **{"nesterov": False, "weight_decay": 0, "bn_momentum": None, "frozen_stages": 0},
        **{"rescale": None, "repeat": 1, "image_size": None, "resize": None, "shift": None},
        **{"flip": "auto", "crop": "auto", "balance": True, "precision": "auto"},
        **{"adapter_rank": 0, "label_smoothing": 0, "crop_scale": 1, "colour": 0},
        **{"turns": False, "tilt": 0, "epoch_images": None},
    },
    "Disentangling": {
        **{"design": "spatial-gate", "lambda_di": 0.1, "lambda_re": 1, "lambda_ce": 1},
        **{"epochs": 5, "min_steps": 200, "lr": 0.01},
    },
    "Selecting": {"leaders": None, "epochs": None, "folds": 2},
}


@cache
def _defaults_by_field(kind: type[Settings]) -> dict[str, object]:
    """Leaves out what is not fingerprinted. A field without a default gets one that never fits."""
    current = {name: field.default for name, field in kind.model_fields.items()}
    first, skipped = (
        FIRST_DEFAULTS.get(kind.__name__, current),
        getattr(kind, "not_fingerprinted", ()),
    )
    return {name: first.get(name, ...) for name in current if name not in skipped}


def fingerprinted(value: Any) -> Any:
    """Returns what JSON can hold of some settings."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return [*map(fingerprinted, value)]
    if isinstance(value, dict):
        return {key: fingerprinted(part) for key, part in value.items()}
    given, kind = vars(value), value.__class__
    return {
        name: training_code(given[name]) if name == "code" else fingerprinted(given[name])
        for name, default in _defaults_by_field(kind).items()
        if given[name] != default
    }
