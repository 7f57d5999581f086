"""The GPU cases. They need no Snakemake and no network: the weights are random, which does not
change their speed."""

import timm
import torch
from safetensors.torch import save_file

from bench.kernels import images_each_second
from bench.measuring import HEADSTART, Bench, measure, show
from bench.studies import compared, on_birds
from headstart.study.recipe import Recipe
from headstart.training.device import describe, precision


def gpu(bench: Bench) -> None:
    if not (torch.cuda.is_available() or bench.tiny):
        show("not measured", "torch sees no GPU")
        return
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.deterministic = True
    show("on", describe(device))
    for model, size, count, batch in [
        ("resnet18", 128, 320, 32),
        ("resnet50", 224, 2560, 64),
        ("wrn-28-10", 32, 12_800, 128),
        ("wrn-28-10", 32, 350, 128),
    ]:
        shape = (16, 2, 2) if bench.tiny else (size, count, batch)
        rate = images_each_second(
            model, *shape, device, precision(Recipe(), device), float(not bench.tiny)
        )
        show(f"training {model}, {count:,} images", f"{rate:,.0f} images/s")
    torch.cuda.empty_cache()

    for model, size, batch in [("resnet18", 128, 32), ("resnet50", 224, 64)][: 2 - bench.tiny]:
        save_file(timm.create_model(model).state_dict(), f"{model}.safetensors")
        recipe = {"epochs": 20, "batch_size": batch, "image_size": size}
        settings = {"methods": ["none", "features"], "spc": 10, "seeds": 1, "recipe": recipe}
        study = on_birds(bench, model, 2 if bench.tiny else 30, sources="random", **settings)
        if bench.tiny:
            study["experiments"]["main"] |= {"methods": "none", "spc": 2}
        source = {"model": model, "weights": f"{model}.safetensors"}
        study |= {"device": "auto", "sources": {"random": source}}
        show(f"a study of {model}", f"{size} px")
        forms = ["lean"] if model == "resnet18" else ["usual", "lean"]
        compared(study, bench.birds, forms, 1, "fits", "--without-snakemake")

    # `plan` times real steps of each architecture and method here, and scales them.
    for name, target in [] if bench.tiny else [("tred", "table2"), ("gutstein", "first_panel")]:
        show(f"{name} {target}", measure(*HEADSTART, "plan", name, target).output.splitlines()[-1])
