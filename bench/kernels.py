"""The pieces that a study's time goes to, on one core."""

import time
from collections.abc import Callable

import torch
from scipy.stats import spearmanr
from torch.utils.flop_counter import FlopCounterMode

from bench.measuring import Bench, run_study, show
from bench.studies import on_birds
from headstart.data.batches import ImageSet
from headstart.jobs.plan import Plan
from headstart.jobs.specs import Finetune
from headstart.methods.base import Task
from headstart.methods.delta import DELTA
from headstart.methods.delta import attention as attention_of
from headstart.methods.filter_importance import filter_importance, fit_probe
from headstart.models.network import Network
from headstart.study.card import Card
from headstart.study.recipe import Recipe
from headstart.study.schema import Study
from headstart.training.device import keep_freed_memory, precision
from headstart.training.evaluation import evaluate
from headstart.training.loop import train
from headstart.transfer.target import Target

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
        rate = 2 * side**3 / seconds_of(lambda matrix=matrix: matrix @ matrix)  # type: ignore[misc]
        show(f"matrix product, {kind}", f"{rate / 1e9:5.0f} GFLOP/s")
        for model in ("resnet18", "resnet50"):
            own = _step_flops(model, size) * images_each_second(model, size, 32, 32, CPU, kind, 2)
            show(f"  a step of {model}", f"{own / 1e9:5.0f} GFLOP/s", f"{own / rate:.0%}")


def _task(bench: Bench, model: str, size: int) -> Task:
    recipe = {"epochs": 1, "image_size": size}
    study = on_birds(bench, model, 8, sources=f"{model}.tv_in1k", spc=8, seeds=1, recipe=recipe)
    run_study(study, "--until", "split")
    plan = Plan(Study.model_validate(study))
    [job] = (job for job in plan.jobs.values() if isinstance(job, Finetune))
    target = Target(job, plan.context)
    return Task(target.source("weights"), target.train, len(target.split.classes), 0, {})


def attention(bench: Bench) -> None:
    """The baseline evaluates every image once for each filter. A few of its passes are timed."""
    task = _task(bench, "resnet50", 128)
    layers, count = DELTA.layers_of(task.source), len(task.images)
    fit_probe(task)
    started = time.perf_counter()
    filters = sum(map(len, filter_importance(task, layers, count, exact=False)))
    ours = time.perf_counter() - started
    theirs = filters * seconds_of(lambda: evaluate(task.source, task.images))
    show(
        f"ResNet-50, {filters:,} filters, {count} images",
        f"{ours:.1f} s",
        f"against {theirs:,.0f} s",
        f"{theirs / ours:,.0f}×",
    )

    task = _task(bench, "resnet18", 96)
    layers = DELTA.layers_of(task.source)
    both = [
        filter_importance(task, layers, 2 if bench.tiny else count, exact)
        for exact in (True, False)
    ]
    for layer, exact, estimated in zip(layers, *both, strict=True):
        moved = (attention_of(exact) - attention_of(estimated)).abs().sum() / 2
        show(
            f"ResNet-18 {layer}, against the exact",
            f"Spearman {spearmanr(exact, estimated).statistic:.2f}",
            f"{moved:.1%} of the attention moves",
        )
