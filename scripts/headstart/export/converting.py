"""A frozen network is converted to ONNX, with 8-bit linear layers, to run faster on a CPU."""

import io
import logging
import warnings
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import onnx
import torch
from torch import Tensor, nn

from headstart.inference.runtime import INPUT, Runtime
from headstart.models.classifier import Member
from headstart.models.network import Network

OPSET = 20
CHECKED_ON = 8  # images
# The squared error in the layers' features, as a share of how they vary between images.
MOST_ERROR = 0.1
MOST_RANGE = 100  # of a layer's inputs, in their usual deviations
START = 32  # bytes, by which a weight is found again: the exporter renames it


class Converted(NamedTuple):
    graph: bytes  # with an output for each tap
    taps: list[str]


_converted = WeakKeyDictionary[Network, Converted]()


def conversion_seconds(parameters: int) -> float:
    return 1 + 2.5e-7 * parameters


class _Taps(nn.Module):
    def __init__(self, member: Member) -> None:
        super().__init__()
        self.member = member

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.member.tapped(images.permute(0, 3, 1, 2).float())


def _traced(member: Member, crop: Tensor) -> bytes:
    """The exporter that traces takes a tenth of the time of the one that compiles."""
    network = member.network
    buffer: Any = io.BytesIO()
    precision, network.precision = network.precision, torch.float32
    try:
        names: Any = {"input_names": [INPUT], "output_names": member.taps}
        torch.onnx.export(
            _Taps(member).eval(), (crop,), buffer, dynamo=False, opset_version=OPSET, **names
        )
    finally:
        network.precision = precision
    return buffer.getvalue()


def _observed(member: Member, images: Tensor) -> tuple[list[Tensor], set[bytes]]:
    """Returns the taps, and how the weights start of each linear layer that meets outliers.
    A few tokens of a transformer can be so large that 8 bits leave nothing of the others."""
    starts = set[bytes]()

    def note(layer: nn.Module, given: tuple[Tensor]) -> None:
        assert isinstance(layer, nn.Linear)
        if given[0].max() - given[0].min() > MOST_RANGE * given[0].float().std(-1).median():
            starts.add(layer.weight[:, 0].detach().numpy().tobytes()[:START])

    with ExitStack() as hooks:
        for layer in (each for each in member.modules() if isinstance(each, nn.Linear)):
            hooks.enter_context(layer.register_forward_pre_hook(note))
        return member.tapped(images), starts


def _in_8_bits(graph: bytes, spared: set[bytes]) -> bytes:
    """The weights use only 7 of them, or sums would overflow on CPUs without VNNI."""
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load_from_string(graph)
    weights = {each.name for each in model.graph.initializer if each.raw_data[:START] in spared}
    exact = [node.name for node in model.graph.node if weights.intersection(node.input)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        logging.disable(logging.WARNING)  # it gives advice through the root logger
        try:
            quantize_dynamic(
                model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=exact
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()


def _agrees(graph: bytes, member: Member, images: Tensor, expected: list[Tensor]) -> bool:
    found = Runtime(graph, torch.get_num_threads()).tensors(images, member.taps)
    errors = [
        (theirs - ours).square().mean() / ours.var(0).mean().clamp(min=1e-12)
        for theirs, ours in zip(found, expected, strict=True)
    ]
    return bool(torch.stack(errors).mean() <= MOST_ERROR)


def converted(member: Member, images: Tensor) -> Converted | None:
    """Returns None if it cannot be converted, or if it then differs on these images. A network
    is converted once, so it must not be trained any further."""
    known = _converted.get(member.network)
    if known and set(member.taps) <= set(known.taps):
        return known
    expected, spared = _observed(member, images)
    with warnings.catch_warnings(action="ignore"):
        try:
            graph = _traced(member, images[:1].permute(0, 2, 3, 1).contiguous())
            for each in (_in_8_bits(graph, spared), graph):
                if _agrees(each, member, images, expected):
                    _converted[member.network] = Converted(each, member.taps)
                    return _converted[member.network]
        except Exception as error:  # each of the three libraries has errors of its own
            cause = str(error).partition("\n")[0]
            print(f"{member.network.card.model} stays in torch, as ONNX cannot hold it: {cause}")
    return None
