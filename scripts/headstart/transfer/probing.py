"""The probe step: how much of the source's own task the positive part still holds."""

from pathlib import Path

import torch
from torch import Tensor

from headstart.data.batches import ImageSet
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split, Subset
from headstart.jobs.records import PROBE_FILE, ProbeScores
from headstart.jobs.specs import Context, Probe
from headstart.training.evaluation import Evaluation
from headstart.training.linear_probe import linear_probe
from headstart.transfer.disentangling import load_preferred
from headstart.transfer.target import Target


def probe(job: Probe, context: Context, folder: Path) -> None:
    workspace, target = context.workspace, Target(job.of, context)
    source, disentangler, _ = load_preferred(target, workspace.folder(job.disentangler))
    pack = read_pack(workspace.folder(job.pack))
    split = Split.read(workspace.folder(job.split) / SPLIT_FILE)

    def pooled(subset: Subset) -> Tensor:
        """The untouched map's, and the positive part's."""
        images, parts = ImageSet.load(pack, subset, target.size, target.device), []
        for batch in images.centred_for(target.size, "probing"):
            original = source(batch.images).last_map
            parts.append(torch.stack([original, disentangler(original)[0]]).mean((3, 4)))
        return torch.cat(parts, 1)

    labels, answers = torch.tensor(split.train.labels), torch.tensor(split.scored.labels)
    untouched, positive = (
        Evaluation(linear_probe(train, labels, len(split.classes))(test).cpu(), answers).accuracy
        for train, test in zip(pooled(split.train), pooled(split.scored), strict=True)
    )
    ProbeScores(untouched=untouched, positive=positive).write(folder / PROBE_FILE)
