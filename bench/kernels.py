"""The training step, on one core."""

import time
from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from bench.measuring import Bench, show
from headstart.data.batches import ImageSet
from headstart.models.network import Network
from headstart.study.card import Card
from headstart.study.recipe import Recipe
from headstart.training.device import keep_freed_memory, precision
from headstart.training.loop import train

CPU = torch.device("cpu")


def seconds_of(work: Callable[[], object], least: float = 1.0) -> float:
    """After one call to warm up."""
    work()
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < least:
        work()
        calls += 1
    return (time.perf_counter() - started) / calls


def images_each_second(
    model: str,
    size: int,
    count: int,
    batch: int,
    device: torch.device,
    kind: torch.dtype,
    least: float,
) -> float:
    """Through the training loop, with its augmentation and its optimiser."""
    card = Card(model=model, image_size=size, mean=(0.5,) * 3, std=(0.25,) * 3)
    images, recipe = (
        ImageSet.random(count, size, 10, device),
        Recipe(epochs=10**6, batch_size=batch),
    )
    epochs = train(Network(card, 10).place(device, kind), images, recipe, 0)
    return count / seconds_of(lambda: float(next(epochs).loss), least)


def _step_flops(model: str, size: int) -> int:
    network = Network(Card(model=model, image_size=size, mean=(0, 0, 0), std=(1, 1, 1)), 10)
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(2, 3, size, size)).logits.sum().backward()
    return counter.get_total_flops() // 2


def step(bench: Bench) -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    size, side = (32, 128) if bench.tiny else (128, 2048)
    for kind in dict.fromkeys([torch.float32, precision(Recipe(), CPU)]):
        matrix = torch.randn(side, side).to(kind)
        rate = 2 * side**3 / seconds_of(lambda matrix=matrix: matrix @ matrix, 3)  # type: ignore[misc]
        show(f"matrix product, {kind}", f"{rate / 1e9:5.0f} GFLOP/s")
        for model in ("resnet18", "resnet50"):
            own = _step_flops(model, size) * images_each_second(model, size, 32, 32, CPU, kind, 5)
            show(f"  a step of {model}", f"{own / 1e9:5.0f} GFLOP/s", f"{own / rate:.0%}")
