"""For DELTA: how much a linear probe's loss rises when one of the source's filters is zeroed."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, fx, nn
from torch.nn.functional import cross_entropy

from headstart.errors import InputError
from headstart.methods.base import Task
from headstart.models.network import Network
from headstart.progress import progress
from headstart.training.optimisers import Adam

PROBE_STEPS = 200
PROBE_RATE = 0.01
PROBE_DECAY = 0.001


class _Pooled(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.backbone = network.backbone

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone.forward_head(self.backbone.forward_features(images), pre_logits=True)


class _KeepConvolutionsWhole(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, nn.Conv2d) or super().is_leaf_module(module, name)


def traced(network: Network) -> fx.GraphModule:
    """The backbone as a graph, in which the part after any layer can be run alone."""
    root = _Pooled(network)
    try:
        return fx.GraphModule(root, _KeepConvolutionsWhole().trace(root))
    except (fx.proxy.TraceError, TypeError, RuntimeError):
        raise InputError("torch.fx cannot trace it") from None


def fit_probe(task: Task) -> Callable[[Tensor], Tensor]:
    """A linear head on the frozen source. Its features are centred and scaled alike, so that one
    rate serves every backbone."""
    features = torch.cat([task.source(batch.images).pooled for batch in task.images.centred()])
    labels = task.images.labels.to(features.device)
    centre = features.mean(0)
    spread = (features - centre).std().clamp(min=1e-12)
    weight = features.new_zeros(features.shape[1], task.classes).requires_grad_()
    bias = features.new_zeros(task.classes).requires_grad_()
    optimiser, scaled = Adam([weight, bias]), (features - centre) / spread
    for _ in range(PROBE_STEPS):
        loss = cross_entropy(scaled @ weight + bias, labels)
        (loss + PROBE_DECAY / 2 * weight.square().sum()).backward()
        optimiser.step(PROBE_RATE)
    return lambda pooled: (pooled - centre) / spread @ weight.detach() + bias.detach()


def _without_each_filter(
    graph: fx.GraphModule, clean: dict[fx.Node, object], node: fx.Node, output: Tensor
) -> Tensor:
    """Pooled features for each zeroed filter. Only what comes after the layer is run again."""
    later = {node}
    for other in graph.graph.nodes:
        if later.intersection(other.all_input_nodes):
            later.add(other)
    earlier = {other: value for other, value in clean.items() if other not in later}
    pooled = []
    for channel in range(output.shape[1]):
        silenced = output.clone()
        silenced[:, channel] = 0
        pooled.append(fx.Interpreter(graph).run(initial_env={**earlier, node: silenced}))  # type: ignore[dict-item]
    return torch.stack(pooled)


def filter_importance(task: Task, layers: Sequence[str], most_images: int) -> list[Tensor]:
    source, probe, graph = task.source, fit_probe(task), traced(task.source)
    nodes = {node.target: node for node in graph.graph.nodes if node.op == "call_module"}
    order = torch.randperm(len(task.images), generator=torch.Generator().manual_seed(task.seed))
    sample = task.images[order[:most_images].tolist()]

    rises = []
    for batch in progress(list(sample.centred()), "DELTA's attention: batch"):
        # Taken apart from the graph's own run, in which later layers may overwrite them.
        outputs = source(batch.images, layers).layers
        clean = fx.Interpreter(graph, garbage_collect_values=False)
        with source.autocast():
            whole = clean.run(source.standardised(batch.images))
            ablated = [
                _without_each_filter(graph, dict(clean.env), node, output.to(clean.env[node].dtype))
                for node, output in zip(
                    (nodes[f"backbone.{name}"] for name in layers), outputs, strict=True
                )
            ]
        logits = probe(torch.cat([whole[None], *ablated]).float())
        labels = batch.labels.expand(len(logits), -1)
        losses = cross_entropy(logits.transpose(1, 2), labels, reduction="none").sum(1)
        rises.append(losses[1:] - losses[0])
    mean_rise = torch.stack(rises).sum(0) / len(sample)
    return list(mean_rise.split([len(pooled) for pooled in ablated]))
