"""A network's backbone as a graph of operations."""

from collections.abc import Collection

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
    def __init__(self, whole: Collection[str]) -> None:
        super().__init__()
        self.whole = whole

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        is_layer = isinstance(module, nn.Conv2d | nn.BatchNorm2d)
        return is_layer or name in self.whole or super().is_leaf_module(module, name)


def traced(network: Network, whole: Collection[str] = ()) -> fx.GraphModule:
    """From standardised images to pooled features. It shares the network's layers, and does not
    look into the modules named in `whole`."""
    root = _Pooled(network)
    try:
        return fx.GraphModule(root, _KeepLayersWhole(whole).trace(root))
    except (fx.proxy.TraceError, TypeError, RuntimeError):
        raise InputError("torch.fx cannot trace it") from None
