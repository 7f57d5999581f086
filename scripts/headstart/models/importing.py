"""The weights step: timm's weights or a user's file, as a source in our own form."""

import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from headstart.errors import InputError
from headstart.jobs.specs import Context, Weights
from headstart.models.architectures import timm_model
from headstart.models.checkpoints import IMPORTED, save_checkpoint
from headstart.models.network import Network, width_of, without_initialising
from headstart.study.card import CARD_FILE, Card
from headstart.study.inputs import is_built_in


def import_weights(job: Weights, context: Context, folder: Path) -> None:
    path = Path(job.path) if job.path else None
    if job.download:
        [path] = context.workspace.downloaded(job.download).iterdir()
    state, card = _read(path) if path else ({}, None)
    if card and card.model != job.model:
        raise InputError(f"{path} holds a {card.model}, not a {job.model}.")
    if card is None:
        if is_built_in(job.model):
            raise InputError(f"{path} is not a headstart checkpoint, which a {job.model} needs.")
        model = _from_file(job.model, path, state) if path else _fetch(job.model)
        state, card = _in_our_form(model, job.model)
        if path is None:
            card = card.model_copy(update={"licence": model.pretrained_cfg.get("license")})
    card = card.model_copy(update={"mean": job.mean or card.mean, "std": job.std or card.std})
    with without_initialising():
        network = Network(card, classes=len(state["head.bias"]))
    network.load_state_dict(state)
    card.write(folder / CARD_FILE)
    save_checkpoint(network, folder, IMPORTED)


def _read(path: Path) -> tuple[dict[str, Tensor], Card | None]:
    """The file's tensors, and its card if it is one of ours. No pickled code is run."""
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt") as file:
                card = (file.metadata() or {}).get("card")
            return load_file(path), Card.model_validate_json(card) if card else None
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (
        OSError,
        EOFError,
        KeyError,
        IndexError,
        RuntimeError,
        SafetensorError,
        pickle.UnpicklingError,
    ):
        state = None
    for wrapper in ("state_dict", "model"):
        if isinstance(state, dict) and wrapper in state:
            state = state[wrapper]
    if not isinstance(state, dict) or not all(isinstance(v, Tensor) for v in state.values()):
        raise InputError(
            f"{path} is not a .safetensors file or a torch state dict. A pickled model is "
            "refused, since it can run code: save model.state_dict() instead."
        )
    return {name.removeprefix("module."): tensor for name, tensor in state.items()}, None


def _fetch(name: str) -> Any:
    try:
        return timm_model(name, pretrained=True)
    except OSError as error:
        raise InputError(
            f"the weights {name} could not be downloaded: {str(error).splitlines()[0]} "
            "If you have the file, name it in a source's weights."
        ) from None


def _from_file(name: str, path: Path, state: dict[str, Tensor]) -> Any:
    model = timm_model(name)
    classifier = state.get(f"{model.pretrained_cfg.get('classifier')}.weight")
    model.reset_classifier(0 if classifier is None else len(classifier))
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        first_fault = str(error).splitlines()[1].strip()[:200]
        raise InputError(f"{path} does not fit the model {name}. {first_fault}") from None
    return model


def _in_our_form(model: Any, name: str) -> tuple[dict[str, Tensor], Card]:
    settings = model.pretrained_cfg
    card = Card(
        model=name,
        image_size=settings["input_size"][1],
        mean=settings["mean"],
        std=settings["std"],
        crop_share=settings.get("crop_pct") or None,
        interpolation="bilinear" if settings["interpolation"] == "bilinear" else "bicubic",
    )
    head = model.get_classifier()
    model.reset_classifier(0)
    if not isinstance(head, nn.Linear) or head.bias is None:
        head = nn.Linear(width_of(model), 1)  # weights without a plain classifier get a blank one
        nn.init.zeros_(head.weight), nn.init.zeros_(head.bias)
    return nn.ModuleDict({"backbone": model, "head": head}).state_dict(), card
