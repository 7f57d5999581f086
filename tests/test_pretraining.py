import numpy as np
import pandas as pd
import pytest

from builders import CPU, jobs_of, plan_of, run, study
from headstart.data.batches import ImageSet
from headstart.data.packed import read_pack
from headstart.data.splitting import SPLIT_FILE, Split
from headstart.models.checkpoints import load_source
from headstart.training.evaluation import evaluate


def test_checkpoints_and_the_curve_agree_on_held_out_training_images(workdir):
    content = study(checkpoints="all")
    content["sources"]["own"]["pretrain"]["nets"] = 2
    fits, plan = run(content), plan_of(content)
    norms = set()
    for job in jobs_of(plan, "pretrain"):
        folder, pack = (plan.workspace.folder(name) for name in (job.id, job.pack))
        pack, split = read_pack(pack), Split.read(plan.workspace.folder(job.split) / SPLIT_FILE)
        assert not pack.is_test[split.scored.rows].any()
        assert not set(split.scored.rows) & set(split.train.rows)

        curve = pd.read_csv(folder / "curve.csv", index_col="epoch")
        best = curve["accuracy"].idxmax()
        assert curve["accuracy"][best] > 60
        for checkpoint, epoch in {"0": 0, "2": 2, "3": 3, "best": best}.items():
            source = load_source(folder, checkpoint, 8)
            accuracy = evaluate(source, ImageSet.load(pack, split.scored, 8, CPU)).accuracy
            kernels = [p.ravel() for p in source.backbone.parameters() if p.ndim == 4]
            norm = np.linalg.norm(np.concatenate(kernels))
            assert [accuracy, norm] == pytest.approx(
                curve.loc[epoch, ["accuracy", "weight_norm"]].tolist(), rel=1e-4
            )
        norms.add(curve["weight_norm"][0])

        own = fits[fits["source_net"] == job.net]
        assert own["source_epoch"].tolist() == sorted({0, 2, 3, best})
        assert own[own["source_best"]]["source_epoch"].tolist() == [best]
    assert len(norms) == 2


@pytest.mark.parametrize("model", ["vgg16", "test_resnet"])
def test_other_architectures_pretrain_and_transfer(workdir, model):
    content = study(methods=["tred"], alpha={"tred": 1})
    content["sources"]["own"]["model"] = model
    content["sources"]["own"]["pretrain"] |= {"spc": 4, "recipe": {"epochs": 1, "image_size": 8}}
    assert run(content)[["source_epoch", "status"]].values.tolist() == [[1, "ok"]]
