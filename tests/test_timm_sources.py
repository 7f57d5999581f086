"""timm's families, hub repositories and folders as sources, against timm's own outputs."""

import json
import shutil
from pathlib import Path

import pytest
import timm
import torch
from huggingface_hub.errors import HfHubHTTPError
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy, kl_div

import headstart
from builders import CPU, image_set, jobs_of, network, noise, plan_of, run, save_pictures, study
from headstart.errors import InputError
from headstart.methods.base import Task
from headstart.methods.cotuning import CoTuning
from headstart.methods.delta import DELTA
from headstart.methods.lwf import LwF
from headstart.models.checkpoints import load_source
from headstart.models.hub import DOWNLOAD_ERRORS
from headstart.models.network import without_initialising
from headstart.study.card import Card
from headstart.training.loop import Step
from test_weights_files import imported

pytestmark = pytest.mark.usefixtures("workdir")
THIN_VIT = {"embed_dim": 24, "depth": 1, "num_heads": 2}


def saved_folder(architecture, arguments, classes=5, size=32, **settings):
    """A model with no tensor left at zero or one, and the folder `net` as timm would save it."""
    torch.manual_seed(0)
    with without_initialising():
        model = timm.create_model(architecture, num_classes=classes, **arguments).eval()
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.05 * torch.randn_like(tensor)
    config = {"architecture": architecture, "num_classes": classes, "model_args": arguments}
    config["pretrained_cfg"] = {"input_size": [3, size, size], **settings}
    Path("net").mkdir(exist_ok=True)
    Path("net/config.json").write_text(json.dumps(config))
    save_file({name: t.clone() for name, t in model.state_dict().items()}, "net/model.safetensors")
    return model.requires_grad_(False)


def assert_same_outputs(source, model):
    size = source.card.image_size
    images = torch.randint(256, (2, 3, size, size), dtype=torch.uint8)
    ours, standardised = source(images), source.standardised(images)
    pooled = model.forward_head(model.forward_features(standardised), pre_logits=True)
    torch.testing.assert_close(ours.pooled, pooled)
    torch.testing.assert_close(source.source_logits(ours), model(standardised))
    assert ours.last_map.ndim == 4


FAMILIES = {
    "dla46x_c": {},  # whose classifier is a convolution, like BiT's
    "deit_tiny_distilled_patch16_224": {**THIN_VIT, "img_size": 32},
    "levit_128s": {"depth": [1, 1, 1], "img_size": 64},
    "efficientvit_m0": {"depth": [1, 1, 1], "img_size": 64},
    "hiera_tiny_224": {"embed_dim": 8, "stages": [1, 1, 1, 1], "img_size": [64, 64]},
    "crossvit_tiny_240": {"depth": [[1, 1, 0]], "img_size": 240},
}


@pytest.mark.parametrize(("architecture", "arguments"), FAMILIES.items())
def test_a_family_gives_timms_features_and_logits(architecture, arguments):
    size = torch.tensor(arguments.get("img_size", 32)).max().item()
    model = saved_folder(architecture, arguments, size=size)
    assert_same_outputs(imported("local-dir:net", "net/model.safetensors"), model)


def test_skipping_the_draws_leaves_nothing_to_draw_again():
    with without_initialising():
        drawn = torch.nn.init.trunc_normal_(torch.full([9], 7.0), mean=1, a=0.5, b=3)
    assert ((drawn >= 0.5) & (drawn <= 3)).all()


@pytest.mark.parametrize("architecture", ["deit_tiny_distilled_patch16_224", "caformer_s18"])
def test_lwf_and_cotuning_use_a_classifier_that_is_not_linear(architecture):
    model = saved_folder(architecture, FAMILIES.get(architecture, {}))
    images = image_set([noise(32, 32, seed) for seed in range(3)], 32, device=CPU)
    task = Task(imported("local-dir:net"), images, 3, 0, {"temperature": 1})
    [batch], lwf, cotuning = images.centred(), LwF(task), CoTuning(task)
    standardised = task.source.standardised(batch.images)
    student, wanted = cotuning.student(1).eval(), model(standardised).softmax(1)
    with torch.no_grad():
        for parameter in student.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    step = Step(batch, student, student(batch.images))
    frozen = model.forward_head(student.backbone.forward_features(standardised)).log_softmax(1)
    torch.testing.assert_close(lwf.penalty(step, 1), kl_div(frozen, wanted, reduction="batchmean"))
    torch.testing.assert_close(
        cotuning.penalty(step, 1), cross_entropy(student.backbone(standardised), wanted)
    )


def test_clips_projection_is_no_classifier():
    saved_folder("vit_base_patch32_clip_224", {**THIN_VIT, "img_size": 32}, classes=512)
    with pytest.raises(InputError, match="these weights have none"):
        LwF.layers_of(imported("local-dir:net"))
    model = saved_folder("vit_base_patch32_clip_224", {**THIN_VIT, "img_size": 32}, classes=1000)
    assert_same_outputs(imported("local-dir:net"), model)


@pytest.mark.parametrize(
    ("model", "size", "last"),
    [
        ("resnet10t", 64, "layer4.0.conv2"),
        ("seresnet18", 64, "layer4.1.conv2"),
        ("seresnet18", 16, "layer4.1.conv2"),
        ("wrn-10-2", 8, "stages.2.0.conv2"),
    ],
)
def test_delta_takes_the_main_paths_last_convolution(model, size, last):
    with without_initialising():
        source = network(model, size).frozen()
    layers = DELTA.layers_of(source)
    assert (len(layers), layers[-1]) == (len(source.stages), last)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"crop_pct": 0.95, "interpolation": "bicubic"}, (235, "bicubic")),
        ({"crop_pct": 0.875, "interpolation": "bilinear"}, (256, "bilinear")),
        ({"crop_pct": 1.15}, (224, "bicubic")),
    ],
)
def test_the_card_says_how_the_source_was_evaluated(settings, expected):
    saved_folder("test_resnet", {}, size=224, **settings)
    card = imported("local-dir:net").card
    assert (card.short_side, card.interpolation) == expected


def test_a_card_that_does_not_say_has_the_usual_margin():
    card = Card(model="resnet18", image_size=224, mean=(0, 0, 0), std=(1, 1, 1))
    assert (card.short_side, card.interpolation) == (256, "bilinear")


def study_from(source):
    content = study(sources=source, checkpoints="all", recipe={"epochs": 1, "image_size": 32})
    return content | {"sources": {}, "export": {}}


def test_a_model_from_a_folder_follows_it_and_outlives_it():
    content = study_from("local-dir:net")
    saved_folder("test_vit", {**THIN_VIT, "img_size": 48}, size=48)
    run(content, "model")
    save_pictures(Path("new"), ["a"], 2)
    before = headstart.load("results/mini/model").predict(["new"])

    saved_folder("test_vit", {**THIN_VIT, "img_size": 48}, size=48, classes=6)
    plan = plan_of(content)
    assert not any(map(plan.is_done, jobs_of(plan, "finetune")))
    shutil.rmtree("net")
    assert headstart.load("results/mini/model").predict(["new"]) == before


def test_a_source_from_the_hub_needs_it_only_once(monkeypatch):
    model = saved_folder("test_resnet", {"global_pool": "max"}, license="mit")
    [job] = jobs_of(plan_of(study_from("hf-hub:lab/net")), "weights")
    monkeypatch.setattr(
        "timm.models._hub.hf_hub_download",
        lambda *given, **how: f"net/{how.get('filename') or given[1]}",
    )
    assert imported(job.model).card.licence == "mit"
    monkeypatch.setattr("headstart.models.architectures._hub_config", None)
    assert_same_outputs(load_source(Path("source"), "weights", None), model)


@pytest.mark.parametrize("name", ["test_resnet.r160_in1k", "hf-hub:lab/unreachable"])
def test_a_failed_download_is_explained(name, monkeypatch):
    error = HfHubHTTPError.__bases__[0]("timed out")  # of the client's HTTP library

    def fail(*_, **__):
        raise error

    monkeypatch.setattr("timm.models._hub.hf_hub_download", fail)
    with pytest.raises(InputError, match=f"{name} .*timed out"):
        imported(name)
    assert isinstance(error, DOWNLOAD_ERRORS)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architectures": ["ViTModel"]}, "no config.json that timm can read"),
        ({"architecture": "resnet19"}, "unknown model 'resnet19'"),
        ({"architecture": "test_resnet", "input_size": [1, 32, 32]}, "net takes 1"),
        ({"architecture": "test_resnet"}, "timm cannot load local-dir:net"),
    ],
)
def test_a_folder_that_timm_cannot_use_is_refused(config, message):
    Path("net").mkdir()
    Path("net/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        imported("local-dir:net", "net")
