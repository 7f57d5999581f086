"""Networks in ONNX Runtime, with 8-bit layers where those do no harm."""

import onnx
import torch

from builders import network
from headstart.export import converting
from headstart.export.converting import converted
from headstart.inference.runtime import Runtime
from headstart.models.classifier import Member

IMAGES = torch.randint(256, (8, 3, 2, 2), generator=torch.Generator().manual_seed(0))
IMAGES = IMAGES.repeat_interleave(16, 2).repeat_interleave(16, 3).byte()


def layers_in_8_bits(member):
    graph = converted(member, IMAGES).graph
    [found], expected = Runtime(graph, 1).tensors(IMAGES, member.taps), member(IMAGES)
    assert (found - expected).norm() < 0.2 * (expected - expected.mean(0)).norm()
    return sum(node.op_type == "MatMulInteger" for node in onnx.load_from_string(graph).graph.node)


def transformer(views=()):
    return Member(network("test_vit", 32).frozen(), views=views)


def test_a_layer_that_meets_outliers_keeps_its_precision_in_every_view():
    spiky = transformer(["mirrored"])
    mlp = spiky.network.backbone.blocks[1].mlp
    mlp.act.register_forward_hook(
        lambda *given: given[2] * torch.tensor([1e4, 1, 1, 1, 1])[:, None]
    )
    assert (layers_in_8_bits(transformer()), layers_in_8_bits(spiky)) == (24, 23)


def test_where_8_bits_change_the_features_they_are_not_used(monkeypatch):
    monkeypatch.setattr(converting, "MOST_ERROR", 1e-7)
    assert layers_in_8_bits(transformer()) == 0


def test_a_network_that_onnx_cannot_hold_stays_in_torch(capsys):
    member = transformer()
    member.network.backbone.norm.register_forward_hook(lambda *given: given[2].digamma())
    assert converted(member, IMAGES) is None
    assert "stays in torch" in capsys.readouterr().out
