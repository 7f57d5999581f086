"""Finding a backbone among a weights file's tensors, under whatever prefix it was saved."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from headstart.errors import InputError
from headstart.study.naming import first_few

_some = partial(first_few, shown=6)
# Words for a copy that followed the trained weights as a running average.
AVERAGES = {"ema", "swa", "avg", "average", "averaged", "shadow", "momentum", "teacher"}
AVERAGES |= {"k", "key", "target"}  # MoCo's and BYOL's
USUAL_KEYS = {"state_dict", "model_state_dict", "model"}


class Found(NamedTuple):
    prefix: str
    tensors: dict[str, Tensor]  # all that are under the prefix, without it
    passed_over: list[str]  # the other prefixes that fit


def needed_shapes(model: nn.Module) -> dict[str, torch.Size]:
    """Older files lack BatchNorm's count of batches, which changes no output."""
    state = model.state_dict()
    return {name: state[name].shape for name in state if not name.endswith("num_batches_tracked")}


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _faults(
    tensors: Mapping[str, Tensor], backbone: nn.Module, head_names: tuple[str, ...]
) -> list[str]:
    needed = needed_shapes(backbone)
    known = {*backbone.state_dict(), *dict(backbone.named_buffers(remove_duplicate=False))}
    faults = {
        "it lacks": [name for name in needed if name not in tensors],
        "it has other shapes for": [
            f"{name} ({list(tensors[name].shape)}, not {list(shape)})"
            for name, shape in needed.items()
            if name in tensors and tensors[name].shape != shape
        ],
        # A ResNet-34 has every tensor of a ResNet-18, so more inside the backbone is a fault too.
        "the model has no place for": [
            name
            for name in tensors
            if name not in known and not name.startswith(head_names)
            if hasattr(backbone, name.partition(".")[0])
        ],
    }
    return [f"{fault} {_some(names)}" for fault, names in faults.items() if names]


def _rank(prefix: str) -> tuple[bool, bool]:
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", prefix)}
    return bool(words & AVERAGES), prefix.partition(".")[0] not in USUAL_KEYS


def _its_keys(tensors: Collection[str]) -> str:
    groups = dict.fromkeys(name.partition(".")[0] for name in tensors)
    return f"Its tensors are {_some(tensors)}, under the keys {_some(groups)}."


def locate(
    tensors: Mapping[str, Tensor], backbone: nn.Module, head_names: tuple[str, ...]
) -> Found:
    """Tensors beside the backbone, or whose names start with one of `head_names`, may be any."""
    needed = needed_shapes(backbone)
    votes = Counter(
        name[:start]
        for name in tensors
        for start in [0, *(match.end() for match in re.finditer(r"[._/]", name))]
        if name[start:] in needed
    )
    if not votes:
        raise InputError(f"It has none of {_some(needed)}. {_its_keys(tensors)}")
    whole = {prefix: _under(prefix, tensors) for prefix in votes if votes[prefix] == len(needed)}
    fitting = [prefix for prefix in whole if not _faults(whole[prefix], backbone, head_names)]
    if not fitting:
        [(nearest, _)] = votes.most_common(1)
        faults = "; ".join(_faults(_under(nearest, tensors), backbone, head_names))
        where = f"Under '{nearest}'" if nearest else "Without a prefix"
        raise InputError(f"{where}, {faults}. {_its_keys(tensors)}")
    first, *others = sorted(fitting, key=_rank)
    tied = [
        prefix
        for prefix in others
        if _rank(prefix) == _rank(first)
        if not all(whole[prefix][name].equal(whole[first][name]) for name in needed)
    ]
    if tied:
        prefixes = _some([f"'{prefix}'" for prefix in (first, *tied)])
        raise InputError(
            f"It holds several that differ, under {prefixes}. Save the one that you want alone."
        )
    return Found(first, whole[first], others)
