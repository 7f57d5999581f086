"""For DELTA: how much a linear probe's loss rises when one of the source's filters is zeroed."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, fx, nn
from torch.nn.functional import cross_entropy

from headstart.data.shuffling import shuffled
from headstart.methods.base import Task
from headstart.models.graph import traced
from headstart.progress import progress
from headstart.training.linear_probe import linear_probe

IMAGES_AT_ONCE = 64  # every activation of a batch is kept
PROBE_STRENGTH = 0.01


def fit_probe(task: Task) -> nn.Linear:
    return linear_probe(task.features, task.images.labels, task.classes, PROBE_STRENGTH)


def without_each_filter(clean: fx.Interpreter, layer: str, output: Tensor) -> Iterator[Tensor]:
    """Pooled features for each zeroed filter. Only what comes after the layer is run again."""
    [node] = clean.graph.find_nodes(op="call_module", target=f"backbone.{layer}")
    later = {node}
    for other in clean.graph.nodes:
        if later.intersection(other.all_input_nodes):
            later.add(other)
    earlier = {other: value for other, value in clean.env.items() if other not in later}
    rest = fx.Interpreter(clean.module)
    for channel in range(output.shape[1]):
        silenced = output.to(clean.env[node].dtype, copy=True)
        silenced[:, channel] = 0
        yield rest.run(initial_env={**earlier, node: silenced})


def filter_importance(task: Task, layers: Sequence[str], most_images: int) -> list[Tensor]:
    source, probe, graph = task.source, fit_probe(task), traced(task.source)
    sample = task.images[shuffled(len(task.images), task.seed)[:most_images]]

    def loss(pooled: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(pooled.device.type, enabled=False):
            return cross_entropy(probe(pooled.float()), labels, reduction="sum") / len(sample)

    batches = list(sample.centred(IMAGES_AT_ONCE))
    rises = [torch.zeros_like(m[0, :, 0, 0]) for m in source(batches[0].images[:1], layers).layers]
    task.snapshot.track("rises", dict(zip(layers, rises, strict=True)))
    for number in progress(
        range(task.snapshot.steps_done, len(batches)), "DELTA's attention: batch"
    ):
        task.snapshot.before_step(number, sample.device)
        images, labels = batches[number]
        # Not taken from the graph's own run, in which a later layer may overwrite them.
        outputs = source(images, layers).layers
        clean = fx.Interpreter(graph, garbage_collect_values=False)
        with source.autocast():
            whole = loss(clean.run(source.standardised(images)), labels)
            for index, (layer, output) in enumerate(zip(layers, outputs, strict=True)):
                losses = [loss(p, labels) for p in without_each_filter(clean, layer, output)]
                rises[index] += torch.stack(losses) - whole
    return rises
