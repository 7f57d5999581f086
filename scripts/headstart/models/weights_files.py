"""Every tensor in a weights file, by its path of keys. No code that the file names is run."""

import pickle
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import torch
from safetensors import safe_open
from torch import Tensor

from headstart.errors import InputError
from headstart.study.card import Card


class _StandIn(dict[Any, Any]):
    """Takes the place of any other object in a pickle, and only keeps what it is given."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    dump_patches = False  # torch asks this of a module's class in its older format

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        stand_in = super().__new__(cls)
        stand_in.extend(arguments)
        return stand_in

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> "_StandIn":
        return _StandIn(*arguments)

    def __setstate__(self, state: Any) -> None:
        if not isinstance(state, dict):
            return
        if "_modules" in state:  # a whole torch module, whose state dict these make up
            for part in ("_parameters", "_buffers", "_modules"):
                self.update(state[part])
        else:
            self.update(state)

    def extend(self, items: Iterable[Any]) -> None:
        self.update(enumerate(items, len(self)))


def _bare_tensor(tensor: Any, *_: Any) -> Any:
    return tensor


def _tensor_of_subclass(rebuild: Any, _: Any, arguments: Any, __: Any) -> Any:
    return rebuild(*arguments)


class _TensorsOnly(pickle.Unpickler):
    """A pickle can call nothing but what `find_class` gives it, and this imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        return {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
            "torch._utils._rebuild_parameter": _bare_tensor,
            "torch._utils._rebuild_parameter_with_state": _bare_tensor,
            "torch._tensor._rebuild_from_type_v2": _tensor_of_subclass,
            "torch.storage.UntypedStorage": torch.UntypedStorage,
        }.get(f"{module}.{name}", _StandIn)


def _unpickled(path: Path) -> Any:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            # This goes first because it refuses TorchScript, which the call below would run.
            return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            file.seek(0)
        restricted = ModuleType("restricted_pickle")
        vars(restricted).update(
            Unpickler=_TensorsOnly, load=lambda stream, **how: _TensorsOnly(stream, **how).load()
        )
        return torch.load(file, "cpu", restricted, weights_only=False)


def _tensors_in(content: Any, keys: tuple[str, ...], seen: set[int]) -> Iterator[tuple[str, Any]]:
    if isinstance(content, Tensor):
        if content.layout == torch.strided and not content.is_meta:
            yield ".".join(keys), content
    elif isinstance(content, dict | list | tuple) and id(content) not in seen:
        seen.add(id(content))
        for key, value in content.items() if isinstance(content, dict) else enumerate(content):
            yield from _tensors_in(value, (*keys, str(key)), seen)


def _read_safetensors(path: Path) -> tuple[dict[str, Tensor], Card | None]:
    with safe_open(path, "pt") as file:
        about = file.metadata() or {}
        card = about.get("card") if "headstart" in about else None
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return tensors, Card.model_validate_json(card) if card else None


def read_weights(path: Path) -> tuple[dict[str, Tensor], Card | None]:
    """The file's tensors, with nested keys joined by dots, and its card if it is one of ours."""
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Name the weights file in it, or, if timm saved it with a "
            f"config.json, use the source local-dir:{path}."
        )
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the weights. Run git lfs pull.")
    try:
        if start[8:9] == b"{":  # a downloaded file's name may not tell its format
            return _read_safetensors(path)
        content = _unpickled(path)
        tensors = dict(_tensors_in(content, (), set()))
    except MemoryError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        if "TorchScript" in str(error):
            raise InputError(
                f"{path} is a TorchScript program, which is not run. Save its state_dict() instead."
            ) from None
        raise InputError(
            f"{path} is not a whole file from torch.save or safetensors. "
            "It may be cut short, or in another format."
        ) from None
    if not tensors:
        keys = ", ".join(map(str, [*content][:12])) if isinstance(content, dict) else ""
        raise InputError(f"{path} holds no tensors." + f" Its keys are: {keys}." * bool(keys))
    return tensors, None
