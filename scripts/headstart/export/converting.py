"""A frozen network is converted to ONNX, with 8-bit linear layers, to run faster on a CPU."""

import io
import logging
import warnings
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
# The squared error in any layer's features, as a share of how they vary between images.
MOST_ERROR = 0.1


class Converted(NamedTuple):
    graph: bytes  # with an output for each tap
    taps: list[str]


_converted = WeakKeyDictionary[Network, Converted]()


def conversion_seconds(parameters: int) -> float:
    return 1 + 3e-7 * parameters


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


def _in_8_bits(graph: bytes) -> bytes:
    """The weights use only 7 of them, or sums would overflow on CPUs without VNNI."""
    from onnxruntime.quantization import quantize_dynamic

    with TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        logging.disable(logging.WARNING)  # it gives advice through the root logger
        try:
            quantize_dynamic(
                onnx.load_from_string(graph), path, ["MatMul"], per_channel=True, reduce_range=True
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()


def _agrees(graph: bytes, member: Member, images: Tensor, expected: list[Tensor]) -> bool:
    found = Runtime(graph, torch.get_num_threads()).tensors(images, member.taps)
    return all(
        (theirs - ours).square().sum() <= MOST_ERROR * len(ours) * ours.var(0).sum()
        for theirs, ours in zip(found, expected, strict=True)
    )


def converted(member: Member, images: Tensor) -> Converted | None:
    """Returns None if it cannot be converted, or if it then differs on these images. A network
    is converted once, so it must not be trained any further."""
    known = _converted.get(member.network)
    if known and set(member.taps) <= set(known.taps):
        return known
    crop, expected = images[:1].permute(0, 2, 3, 1).contiguous(), member.tapped(images)
    with warnings.catch_warnings(action="ignore"):
        try:
            graph = _traced(member, crop)
            for each in (_in_8_bits(graph), graph):
                if _agrees(each, member, images, expected):
                    _converted[member.network] = Converted(each, member.taps)
                    return _converted[member.network]
        except Exception as error:  # each of the three libraries has errors of its own
            cause = str(error).partition("\n")[0]
            print(f"{member.network.card.model} stays in torch, as ONNX cannot hold it: {cause}")
    return None
