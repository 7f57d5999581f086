"""A network's backbone as a graph of operations."""

from torch import Tensor, fx, nn

from headstart.errors import InputError
from headstart.models.network import Network


class _Pooled(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.backbone = network.backbone

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone.forward_head(self.backbone.forward_features(images), pre_logits=True)


class _KeepLayersWhole(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        is_layer = isinstance(module, nn.Conv2d | nn.BatchNorm2d)
        return is_layer or super().is_leaf_module(module, name)


def traced(network: Network) -> fx.GraphModule:
    """From standardised images to pooled features. It shares the network's layers."""
    root = _Pooled(network)
    try:
        return fx.GraphModule(root, _KeepLayersWhole().trace(root))
    except (fx.proxy.TraceError, TypeError, RuntimeError):
        raise InputError("torch.fx cannot trace it") from None
