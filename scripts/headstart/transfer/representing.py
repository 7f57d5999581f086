"""These steps show what a source, its disentangler or a fit makes of unseen images."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from headstart.data.shuffling import shuffled
from headstart.jobs.fits import MOST_REPRESENTED, Candidate, Represent, RepresentFit
from headstart.jobs.job import Context
from headstart.jobs.records import Choice
from headstart.storage import FORMAT_VERSION
from headstart.transfer.disentangling import load_preferred
from headstart.transfer.finetuning import choice_file
from headstart.transfer.fitting import Fitter
from headstart.transfer.target import Target, card_of

PICTURES = 3
Parts = dict[str, tuple[Tensor, Tensor]]  # each one's map, and its pooled features


@torch.no_grad()
def _write(target: Target, parts_of: Callable[[Tensor], Parts], folder: Path) -> None:
    images = target.scored[shuffled(len(target.scored), "represent")[:MOST_REPRESENTED]]
    pooled, attention = defaultdict(list), defaultdict(list)
    for batch in images.centred():
        for part, (feature_map, features) in parts_of(batch.images).items():
            pooled[part].append(features.float().cpu())
            attention[part].append(feature_map.float().abs().mean(1).cpu())

    # The first image of each of the first classes in the shuffle: nobody picks the good cases.
    labels = images.labels.numpy()
    shown = np.sort(np.unique(labels, return_index=True)[1])[:PICTURES].tolist()
    pictures = torch.cat([batch.images for batch in images[shown].centred()])
    with h5py.File(folder / "representations.h5", "w", locking=False) as file:
        file.attrs["format"] = FORMAT_VERSION
        file["labels"] = labels
        file["classes"] = target.split.classes
        file["pictures"] = pictures.permute(0, 2, 3, 1).cpu().numpy()
        for part in pooled:
            file[f"pooled/{part}"] = torch.cat(pooled[part]).numpy()
            file[f"attention/{part}"] = torch.cat(attention[part])[shown].numpy()


def represent(job: Represent, context: Context, folder: Path) -> None:
    target, source, disentangler, path = load_preferred(job, context)

    def parts_of(images: Tensor) -> Parts:
        positive, negative = disentangler(original := source(images).last_map)
        maps = {"original": original, "positive": positive, "negative": negative}
        return {part: (each, each.mean((2, 3))) for part, each in maps.items()}

    _write(target, parts_of, folder)
    shutil.copyfile(path.with_suffix(".csv"), folder / "losses.csv")


def represent_fit(job: RepresentFit, context: Context, folder: Path) -> None:
    checkpoint = card_of(job.of.source, context).preferred(job.of.checkpoints)
    choice = Choice.read(choice_file(context.workspace.folder(job.fits), checkpoint))
    fit, fitter = job.of.fit(checkpoint, Candidate(choice.alpha, choice.tuning)), Fitter(context)
    student = fitter.network(fit.model_copy(update={"curves": False}), folder / "final").network
    target = fitter.target(fit)
    networks = {"original": target.source(fit.source, checkpoint), "fine-tuned": student}

    def parts_of(images: Tensor) -> Parts:
        outputs = {part: network(images) for part, network in networks.items()}
        return {part: (output.last_map, output.pooled) for part, output in outputs.items()}

    _write(target, parts_of, folder)
