"""A model's quick file joins its converted networks and its head, in one ONNX graph."""

from pathlib import Path

import onnx
from onnx import compose, helper, numpy_helper
from torch import Tensor

from headstart.export.converting import converted
from headstart.export.onnx_file import describe
from headstart.inference.runtime import FEATURES, INPUT, PROBABILITIES
from headstart.models.classifier import Classifier
from headstart.storage import atomic
from headstart.study.card import QUICK_FILE, ModelCard

LARGEST_GRAPH = 2**31 - 2**26  # bytes, as protobuf allows


def write_quick(classifier: Classifier, images: Tensor, card: ModelCard, folder: Path) -> bool:
    """Returns whether every network could be converted. Each is checked on these `images`."""
    graphs = [each.graph for member in classifier.parts if (each := converted(member, images))]
    if len(graphs) < len(classifier.parts) or sum(map(len, graphs)) > LARGEST_GRAPH:
        return False
    whole, read = onnx.GraphProto(name="headstart"), list[str]()
    for number, (member, content) in enumerate(zip(classifier.parts, graphs, strict=True)):
        part, prefix = onnx.load_from_string(content), f"{number}/"
        compose.add_prefix_graph(part.graph, prefix, inplace=True)
        whole.node.extend(
            [helper.make_node("Identity", [INPUT], [prefix + INPUT]), *part.graph.node]
        )
        whole.initializer.extend(part.graph.initializer)
        read += [prefix + tap for tap in member.taps]
    head = {"weight": classifier.weight, "bias": classifier.bias}
    whole.initializer.extend(numpy_helper.from_array(t.numpy(), name) for name, t in head.items())
    whole.node.extend(
        [
            helper.make_node("Concat", read, [FEATURES], axis=1),
            helper.make_node("Gemm", [FEATURES, *head], ["logits"], transB=1),
            helper.make_node("Softmax", ["logits"], [PROBABILITIES]),
        ]
    )
    shape = 1, card.image_size, card.image_size, 3
    whole.input.append(helper.make_tensor_value_info(INPUT, onnx.TensorProto.UINT8, shape))
    for name, width in zip((PROBABILITIES, FEATURES), classifier.weight.shape, strict=True):
        whole.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, width)))
    model = helper.make_model(whole, opset_imports=part.opset_import, ir_version=part.ir_version)
    describe(model, card)
    with atomic(folder / QUICK_FILE) as path:
        onnx.save(model, path)
    return True
