"""The model step writes the model's folder, with its card, and the lines that end a run."""

import re
import shutil
from pathlib import Path

from headstart.data.balance import never_found
from headstart.jobs.job import Context
from headstart.jobs.model_folder import README_FILE, replacing
from headstart.jobs.records import OUTCOME_FILE, Outcome
from headstart.jobs.results import Publish
from headstart.jobs.store import link
from headstart.storage import write_text
from headstart.study.card import MODEL_FILE, ONNX_FILE, WEIGHTS_FILE, ModelCard
from headstart.study.naming import first_few

MOST_NAMED = 20  # classes
ONNX_CHECKED_ON = 5  # images


def findings(outcome: Outcome) -> list[str]:
    accuracy, gain = outcome.class_average or outcome.accuracy, outcome.gain
    images = f"{len(outcome.labels):,} {outcome.scored_on} images"
    expected = (
        f"{accuracy.value:.1f}% (95% interval {accuracy.low:.1f} to {accuracy.high:.1f}, from "
        f"{images})"
    )
    cost = "".join(
        f" It has {model.parameters / 1e6:.1f} million parameters, and takes "
        f"{model.milliseconds:.0f} ms for an image here."
        for model in outcome.tested[:1]
    )
    lines = [
        f"Winner: {outcome.winner}.{cost}",
        f"Accuracy to expect, averaged by class: {expected}. Over all images: "
        f"{outcome.accuracy.value:.1f}%."
        if outcome.class_average
        else f"Accuracy to expect: {expected}. Averaged by class: "
        f"{outcome.balanced_accuracy:.1f}%.",
    ]
    if gain:
        word = "better" if gain.low > 0 else "worse" if gain.high < 0 else "too close to tell"
        lines.append(
            f"Gain over {outcome.baseline}: {gain.value:+.1f} points ({gain.low:+.1f} to "
            f"{gain.high:+.1f}), which is {word}."
        )
    elif outcome.by_spc:
        lines.append("Gain over plain fine-tuning: not measured, since the search left it out.")
    return lines


def cautions(outcome: Outcome) -> list[str]:
    lines = []
    if missed := never_found(outcome.labels, outcome.predicted):
        names = first_few([f"'{outcome.classes[label]}'" for label in missed], MOST_NAMED)
        lines.append(f"Never found among the {outcome.scored_on} images: {names}.")
    if outcome.unsaved_accuracy is not None:
        lines.append(
            "The model lacks what its method added to the network. With that, it got "
            f"{outcome.unsaved_accuracy:.1f}%, and its confidences were calibrated with it."
        )
    return lines


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&$])", r"\\\1", " ".join(text.split()))


def model_card(name: str, card: ModelCard, outcome: Outcome, onnx_gap: float | None) -> str:
    unknown = "not recorded: see the terms of its weights, or of the images that it learnt from"
    sources = {each.source.model: each.source.licence or unknown for each in card.members}
    size, preprocessing = card.image_size, card.preprocessing
    framed = "cropped to its central" if preprocessing.crop else "squeezed whole, bilinearly, into"
    ranges = "".join(f"{sentence} " for sentence in preprocessing.levels_in_words())
    onnx = (
        f"\n`{ONNX_FILE}` takes such squares as uint8, images × {size} × {size} × 3, and gives the "
        f"classes' probabilities. Under onnxruntime they were within {onnx_gap:.0e} of torch's.\n"
        if onnx_gap is not None
        else ""
    )
    results, classes = (
        "\n".join(f"- {_as_text(line)}" for line in lines)
        for lines in (findings(outcome) + cautions(outcome), card.classes)
    )
    licences = "\n".join(f"- `{model}`: {_as_text(licence)}" for model, licence in sources.items())
    return f"""\
# {_as_text(name)}

An image classifier, made by headstart from {outcome.n_train:,} training images.

{results}

Its confidences are scaled from held-out training images. On the {outcome.scored_on} images \
they were \
{outcome.calibration_error:.1f} points from its accuracy, on average. All of this holds only for \
images like those: any other image still gets one of these classes.

## Use

    headstart predict THIS_FOLDER IMAGES…

or, in Python, `headstart.load(THIS_FOLDER).predict(IMAGES)`. Neither needs a network.

An image is turned upright and into RGB, resized to a short side of {card.short_side} px \
({preprocessing.interpolation}), and {framed} {size} × {size}. {ranges}Mirroring was \
{"on" if preprocessing.flip else "off"} for training. `model.json` has these \
settings, and the means and deviations that the model applies itself.
{onnx}
## Sources and licences

It holds the weights of these sources, whose licences apply to it. So may the terms of the \
images that they were trained on.

{licences}

## Classes

{classes}
"""


def _export_onnx(job: Publish, context: Context, card: ModelCard, folder: Path) -> float:
    import torch

    from headstart.data.batches import ImageSet
    from headstart.data.packed import read_pack
    from headstart.data.splitting import Subset
    from headstart.export.onnx_file import write_onnx
    from headstart.models.classifier import Classifier

    pack = read_pack(context.workspace.folder(job.pack))
    rows = [row * len(pack.names) // ONNX_CHECKED_ON for row in range(ONNX_CHECKED_ON)]
    some = ImageSet.load(pack, Subset(rows=rows, labels=rows), card.image_size, torch.device("cpu"))
    crops = next(some.centred()).images.permute(0, 2, 3, 1).contiguous()
    return write_onnx(Classifier.load(folder, card), crops, folder)


def publish(job: Publish, context: Context) -> None:
    workspace = context.workspace
    made, folder = workspace.folder(job.made_by), job.folder(workspace)
    card, outcome = ModelCard.read(made / MODEL_FILE), Outcome.read(made / OUTCOME_FILE)
    with replacing(folder) as new:
        write_text(new / MODEL_FILE, (made / MODEL_FILE).read_text(encoding="utf-8"))
        link(made / WEIGHTS_FILE, new / WEIGHTS_FILE)
        shutil.copymode(
            new / MODEL_FILE, new / WEIGHTS_FILE
        )  # safetensors lets only its owner read
        gap = _export_onnx(job, context, card, new) if job.onnx else None
        write_text(new / README_FILE, model_card(workspace.results.name, card, outcome, gap))
    if job.keeps_earlier:
        kept = [f"The earlier model was not replaced, and is still in {workspace.model}."]
    else:
        kept = []
        shutil.rmtree(workspace.first_model, ignore_errors=True)
    places = [*kept, f"Report: {workspace.results / 'report.html'}", f"Model: {folder}"]
    write_text(
        workspace.summary,
        "\n".join([*outcome.notes, *findings(outcome), *cautions(outcome), *places, ""]),
    )
