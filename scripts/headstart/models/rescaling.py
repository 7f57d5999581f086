"""Giving kernels back the size that weight decay took from them, without changing the function.

BatchNorm hides the size of the kernels before it from the network's output, but not from SGD: its
steps turn a kernel of half the size four times as far.
"""

import operator
from typing import Any, NamedTuple

import torch
from torch import fx, nn

from headstart.errors import InputError
from headstart.models.graph import traced
from headstart.models.network import Network

_KERNELS = (nn.Conv2d, nn.Linear)
_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)
# Scaling all the inputs of these scales their output alike.
_PASS_SCALE_ON = (nn.ReLU, nn.MaxPool2d, nn.Dropout, nn.Identity)
_SUMS = (operator.add, operator.iadd)


class Group(NamedTuple):
    """Kernels whose outputs are summed, and then read by these BatchNorms and by nothing else."""

    kernels: list[Any]
    norms: list[Any]


def hidden_groups(network: Network) -> list[Group]:
    graph = traced(network)

    def layer(node: fx.Node) -> nn.Module | None:
        return graph.get_submodule(str(node.target)) if node.op == "call_module" else None

    def passes(node: fx.Node) -> bool:
        is_sum = node.target in _SUMS and len(node.all_input_nodes) == 2
        return is_sum or isinstance(layer(node), _PASS_SCALE_ON)

    linked = {node: {node} for node in graph.graph.nodes}
    for node in filter(passes, graph.graph.nodes):
        merged = linked[node].union(*(linked[given] for given in node.all_input_nodes))
        linked |= dict.fromkeys(merged, merged)

    groups = []
    for nodes in {id(nodes): nodes for nodes in linked.values()}.values():
        makers = [layer(node) for node in sorted(nodes) if not passes(node)]
        readers = [
            layer(user) for user in {u for node in nodes for u in node.users} if not passes(user)
        ]
        is_hidden = readers and all(isinstance(reader, _NORMS) for reader in readers)
        if is_hidden and all(isinstance(maker, _KERNELS) for maker in makers):
            groups.append(Group(makers, readers))
    return groups


@torch.no_grad()
def rescale(network: Network, size: float) -> None:
    """To `size` times the length that He's initialisation gives: √2 for each filter."""
    groups = hidden_groups(network) if network.batch_norms() else []
    if not groups:
        raise InputError(
            f"rescale needs kernels before BatchNorm, and {network.card.model} has none."
        )
    for kernels, norms in groups:
        length = sum(kernel.weight.square().sum() for kernel in kernels) ** 0.5
        if not length > 0:
            continue
        factor = size * (2 * sum(len(kernel.weight) for kernel in kernels)) ** 0.5 / length
        for parameter in (parameter for kernel in kernels for parameter in kernel.parameters()):
            parameter.mul_(factor)
        for norm in norms:
            # Epsilon does not scale with the variance, which the layer's own scale makes up for.
            variance = norm.running_var
            norm.weight.mul_(((variance + norm.eps / factor**2) / (variance + norm.eps)).sqrt())
            norm.running_mean.mul_(factor)
            variance.mul_(factor**2)
