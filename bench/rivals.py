"""What a practitioner would try in place of `compare`, written with timm and scikit-learn alone.

python -m bench.rivals DATA SPC RIVAL [WEIGHTS_FOLDER] prints each test image's label and the
rival's answer, as JSON.
"""

import json
import sys
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torchvision.transforms import v2

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SIZE, SHORT_SIDE, BATCH = 224, 256, 16
TUNED_SIZE = SIZE if DEVICE.type == "cuda" else 168
EPOCHS, LEAST_STEPS, MOST_STEPS = 20, 200, 1500
PROBED = "vit_base_patch14_dinov2.lvd142m"
# Each with its backbone's rate.
TUNED = {
    "convnext_tiny.fb_in22k": 1e-4,
    "vit_small_patch14_dinov2.lvd142m": 2e-5,
    "efficientnet_b0.ra_in1k": 1e-3,
}


class Labelled(NamedTuple):
    images: list[Tensor]
    labels: Tensor


def _read(data: Path, part: str, most: int | None) -> Labelled:
    if data.suffix == ".npz":
        arrays = np.load(data)
        pairs = [*zip(map(Image.fromarray, arrays[f"x_{part}"]), arrays[f"y_{part}"], strict=True)]
    else:
        classes = enumerate(sorted((data / part).iterdir()))
        pairs = [(Image.open(f), n) for n, each in classes for f in sorted(each.iterdir())[:most]]
    images = [v2.functional.pil_to_tensor(image.convert("RGB")).to(DEVICE) for image, _ in pairs]
    return Labelled(images, torch.tensor([int(label) for _, label in pairs]))


def _model(name: str, size: int, classes: int, weights: Path | None) -> Any:
    sized = {"img_size": size} if name.startswith("vit") else {}
    stored = {"state_dict": load_file(weights / f"{name}.safetensors")} if weights else {}
    overlay = stored | {"classifier": "none"} if weights else {}
    model = timm.create_model(name, True, None, overlay, num_classes=0, **sized)
    if classes:
        model.reset_classifier(classes)
    return model.to(DEVICE)


def _forward(model: Any, images: list[Tensor], view: Any) -> Tensor:
    batch = torch.stack([view(image) for image in images]) / 255
    batch = v2.functional.normalize(batch, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
    with torch.autocast("cuda", torch.bfloat16, DEVICE.type == "cuda" and model.training):
        return model(batch).float()


@torch.no_grad()
def _outputs(model: Any, images: list[Tensor], view: Any) -> Tensor:
    starts = range(0, len(images), BATCH)
    return torch.cat([_forward(model.eval(), images[n : n + BATCH], view) for n in starts]).cpu()


def probe(train: Labelled, test: Labelled, weights: Path | None) -> list[int]:
    model = _model(PROBED, SIZE, 0, weights)
    centre = v2.Compose([v2.Resize(SHORT_SIDE, Image.Resampling.BICUBIC), v2.CenterCrop(SIZE)])
    known, asked = (normalize(_outputs(model, part.images, centre)) for part in (train, test))
    return LogisticRegression(C=100, max_iter=2000).fit(known, train.labels).predict(asked).tolist()


def fine_tuning(name: str, train: Labelled, test: Labelled, weights: Path | None) -> list[int]:
    torch.manual_seed(0)
    model = _model(name, TUNED_SIZE, int(train.labels.max()) + 1, weights)
    model, count = model.to(memory_format=torch.channels_last), len(train.labels)
    head = {*model.get_classifier().parameters()}
    groups = [[p for p in model.parameters() if p not in head], [*head]]
    optimiser = torch.optim.AdamW([{"params": g} for g in groups], weight_decay=0.05, fused=True)
    steps = min(MOST_STEPS, max(LEAST_STEPS, EPOCHS * count // BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [TUNED[name], 1e-3], steps, pct_start=0.1, cycle_momentum=False
    )
    order = torch.cat([torch.randperm(count) for _ in range(ceil(steps * BATCH / count))])
    cropped = v2.Compose([v2.RandomResizedCrop(TUNED_SIZE, (0.5, 1)), v2.RandomHorizontalFlip()])
    for rows in order.split(BATCH)[:steps]:
        logits = _forward(model.train(), [train.images[row] for row in rows], cropped)
        cross_entropy(logits, train.labels[rows].to(DEVICE), label_smoothing=0.1).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return _outputs(model, test.images, v2.Resize((TUNED_SIZE,) * 2)).argmax(1).tolist()


def main(data: str, spc: str, rival: str, weights: str = "") -> None:
    train = _read(Path(data), "train", None if spc == "all" else int(spc))
    test, folder = _read(Path(data), "test", None), Path(weights) if weights else None
    answers = (
        probe(train, test, folder) if rival == "probe" else fine_tuning(rival, train, test, folder)
    )
    about = {"data": Path(data).name, "spc": spc, "rival": rival}
    print(json.dumps(about | {"labels": test.labels.tolist(), "answers": answers}))


if __name__ == "__main__":
    main(*sys.argv[1:])
