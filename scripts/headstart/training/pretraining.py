"""The pretrain step: a source from scratch, with its checkpoints and its curve."""

from pathlib import Path

import torch
from torch import Tensor

from headstart.data.batches import ImageSet
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split
from headstart.jobs.specs import Context, Pretrain
from headstart.models.checkpoints import save_checkpoint
from headstart.models.network import Network
from headstart.storage import write_rows
from headstart.study.card import CARD_FILE, Card
from headstart.study.inputs import BEST
from headstart.training.device import precision, start_device
from headstart.training.evaluation import evaluate
from headstart.training.loop import train

# Keeps a source's start and batches apart from those of the fit that has the same number.
FIRST_SEED = 1_000_000


def channel_statistics(images: ImageSet) -> tuple[Tensor, Tensor]:
    """Each channel's mean and standard deviation, on a scale of 0 to 1."""
    sums = torch.zeros(2, 3, dtype=torch.float64, device=images.device)
    for batch in images.centred():
        values = batch.images.double() / 255
        sums += torch.stack([values.sum((0, 2, 3)), values.square().sum((0, 2, 3))])
    mean, mean_square = sums / (len(images) * images.size**2)
    return mean, (mean_square - mean**2).clamp(min=1e-6).sqrt()


@torch.no_grad()
def weight_norm(network: Network) -> float:
    """The length of all the backbone's kernels as one vector."""
    kernels = [parameter for parameter in network.backbone.parameters() if parameter.ndim > 1]
    return float(torch.stack([kernel.norm() for kernel in kernels]).norm())


def pretrain(job: Pretrain, context: Context, folder: Path) -> None:
    device, size = start_device(context), job.recipe.image_size
    assert size is not None
    pack = read_pack(context.workspace.folder(job.pack))
    split = Split.read(context.workspace.folder(job.split) / SPLIT_FILE)
    images, validation = (ImageSet.load(pack, s, size, device) for s in (split.train, split.scored))

    mean, std = channel_statistics(images)
    card = Card(model=job.model, image_size=size, mean=mean.tolist(), std=std.tolist())  # type: ignore[arg-type]
    seed = FIRST_SEED + job.net
    torch.manual_seed(seed)
    network = Network(card, len(split.classes))
    if job.bn_scale:
        for norm in network.batch_norms():
            torch.nn.init.uniform_(norm.weight, -job.bn_scale, job.bn_scale)
    network.place(device, precision(job.recipe, device))

    curve: list[dict[str, object]] = []
    best_accuracy, best_epoch = -1.0, None

    def record(epoch: int, loss: float | None) -> None:
        nonlocal best_accuracy, best_epoch
        accuracy = evaluate(network, validation).accuracy
        curve.append(
            {
                "epoch": epoch,
                "loss": loss,
                "accuracy": accuracy,
                "weight_norm": weight_norm(network),
            }
        )
        if epoch in job.epochs_kept:
            save_checkpoint(network, folder, str(epoch))
        if job.keeps_best and accuracy > best_accuracy:
            best_accuracy, best_epoch = accuracy, epoch
            save_checkpoint(network, folder, BEST)

    record(0, None)
    what = f"pretraining {job.model}, net {job.net}"
    for epoch in train(network, images, job.recipe, seed, what=what, decay_head=True):
        record(epoch.number, float(epoch.loss))
    write_rows(folder / "curve.csv", curve)
    card.model_copy(update={"best_epoch": best_epoch}).write(folder / CARD_FILE)
