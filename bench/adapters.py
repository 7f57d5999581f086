"""An adapter's training step, beside one written with timm and peft."""

from itertools import product

import timm
import torch
from torch.nn.functional import cross_entropy

from bench.kernels import CPU, seconds_of
from bench.measuring import Bench, show
from headstart.data.batches import ImageSet
from headstart.models.network import Network
from headstart.study.card import Card
from headstart.study.recipe import Recipe
from headstart.training.device import keep_freed_memory, precision
from headstart.training.loop import train

BATCH, RANK, SIZE = 8, 8, 140


def _compared(model: str, kind: torch.dtype, turns: int) -> tuple[float, float]:
    import peft

    sized = {"img_size": SIZE} if "vit" in model else {}
    theirs = timm.create_model(model, num_classes=10, **sized)
    layers = peft.LoraConfig(r=RANK, target_modules=r".*blocks.*\.(qkv|proj|fc1|fc2)")
    theirs = peft.get_peft_model(theirs, layers).train()
    theirs.get_classifier().requires_grad_(True)
    optimiser = torch.optim.AdamW([p for p in theirs.parameters() if p.requires_grad], fused=True)
    pixels, labels = torch.randn(BATCH, 3, SIZE, SIZE), torch.arange(BATCH)

    def their_step() -> None:
        with torch.autocast("cpu", torch.bfloat16, kind != torch.float32):
            loss = cross_entropy(theirs(pixels), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    card = Card(model=model, image_size=SIZE, mean=(0.5,) * 3, std=(0.25,) * 3)
    recipe = Recipe(epochs=10**6, batch_size=BATCH, optimizer="adamw", lr=1e-3, adapter_rank=RANK)
    images = ImageSet.random(BATCH, SIZE, 10, CPU)
    ours = train(Network(card, 10).place(CPU, kind), images, recipe, 0)
    times = [(seconds_of(lambda: next(ours), 2), seconds_of(their_step, 2)) for _ in range(turns)]
    return min(first for first, _ in times), min(second for _, second in times)


def adapters(bench: Bench) -> None:
    """In turns, and the best of each. Ours includes drawing the batch, and peft's does not."""
    keep_freed_memory()
    kinds = dict.fromkeys([torch.float32, precision(Recipe(), CPU)])
    for kind, model in product(kinds, ["vit_small_patch14_dinov2", "convnext_tiny"]):
        ours, theirs = _compared(model, kind, 1 if bench.tiny else 3)
        show(f"{model}, {kind}", f"{ours:.2f} s", f"peft {theirs:.2f} s", f"{theirs / ours:.2f}×")
