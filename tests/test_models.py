from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file

from builders import METHODS, PENALTIES, jobs_of, network, plan_of, prepared, run, study, trained
from headstart.errors import InputError
from headstart.models.checkpoints import checkpoint_file, load_source
from headstart.study.card import IMPORTED
from headstart.training.loop import Step


def from_file(model, weights, size=32, **experiment):
    content = study(checkpoints="all", **experiment)
    content["sources"]["own"] = {"model": model, "weights": weights}
    content["experiments"]["main"]["recipe"] = {"epochs": 1, "image_size": size}
    return content


def test_wrn_28_10_has_the_papers_number_of_parameters():
    with torch.device("meta"):
        wrn = network("wrn-28-10", 32, classes=35)
    assert sum(parameter.numel() for parameter in wrn.parameters()) == 36_495_219


def test_vgg16_has_thirteen_convolutions_and_two_linear_layers():
    kinds = [type(module) for module in network("vgg16", 32).modules()]
    assert (kinds.count(torch.nn.Conv2d), kinds.count(torch.nn.Linear)) == (13, 2)


@pytest.mark.parametrize("model", ["test_resnet", "test_efficientnet", "test_convnext", "test_vit"])
@pytest.mark.long
def test_every_method_trains_or_refuses_the_model(model):
    refused = {"test_convnext": ["stochnorm"], "test_vit": ["delta", "stochnorm"]}.get(model, [])
    for name in METHODS:
        if name in refused:
            with pytest.raises(InputError, match=r"no convolutions|no BatchNorm"):
                prepared(name, model, 64)
            continue
        method = prepared(name, model, 64)
        student, batch = trained(method, 0.1), next(method.task.images.centred())
        activations = student(batch.images, method.layers)
        assert activations.logits.isfinite().all(), name
        if name in PENALTIES and name != "stochnorm":
            method.penalty(Step(batch, student, activations), 1.0).backward()
            assert any(p.grad is not None and p.grad.any() for p in student.backbone.parameters())


@pytest.mark.parametrize("method", ["cotuning", "lwf"])
def test_a_method_that_needs_the_sources_classifier_refuses_weights_without_one(workdir, method):
    torch.save(timm.create_model("test_vit", num_classes=0).state_dict(), "vit.pth")
    with pytest.raises(InputError, match=f"{method} cannot be used .* own classifier"):
        run(from_file("test_vit", "vit.pth", methods=method))


@pytest.mark.parametrize("name", ["plain.pth", "wrapped.pth.tar", "weights.safetensors"])
def test_a_weights_file_gives_the_same_function_as_its_model(workdir, name):
    model = timm.create_model("test_resnet", num_classes=7).eval()
    state = model.state_dict()
    if name.startswith("wrapped"):
        state = {"epoch": 9, "state_dict": {f"module.{k}": v for k, v in state.items()}}
    (save_file if name.endswith("safetensors") else torch.save)(state, name)
    content = from_file("test_resnet", name)
    assert run(content)["source_epoch"].isna().all()

    plan = plan_of(content)
    source = load_source(plan.workspace.folder(jobs_of(plan, "weights")[0].id), IMPORTED, 32)
    images = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8)
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    torch.testing.assert_close(source(images).logits, model((images / 255 - mean) / std))


@pytest.mark.parametrize("size", [None, 32])
def test_a_transformer_runs_at_its_own_size_or_another(workdir, size):
    torch.save(timm.create_model("test_vit").state_dict(), "vit.pth")
    content = from_file("test_vit", "vit.pth", size)
    content["datasets"]["high"]["classes"] = ["5", "6"]
    assert run(content)["status"].tolist() == ["ok"]


def test_a_checkpoint_serves_as_another_studys_weights_file(workdir):
    direct = run(study())
    plan = plan_of(study())
    path = checkpoint_file(plan.workspace.folder(jobs_of(plan, "pretrain")[0].id), "3")
    content = study(checkpoints="all") | {"name": "second"}
    content["sources"]["own"] = {"model": "wrn-10-1", "weights": str(path)}
    again = run(content)
    first, second = (
        Path("results", name, fits["predictions"][0]).read_text()
        for name, fits in (("mini", direct), ("second", again))
    )
    assert first == second
