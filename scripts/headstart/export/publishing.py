"""The model step writes the model's folder, with its card, and the lines that end a run."""

import re
import shutil
from pathlib import Path

from headstart.export.wording import cautions, findings, requirements_in_words
from headstart.jobs.job import Context
from headstart.jobs.model_folder import PARTS, README_FILE, replacing
from headstart.jobs.records import OUTCOME_FILE, Outcome
from headstart.jobs.results import Publish
from headstart.jobs.store import link
from headstart.storage import write_text
from headstart.study.card import MODEL_FILE, ONNX_FILE, QUICK_FILE, ModelCard

SCRIPT = Path(__file__).with_name("card_script.py")
ONNX_CHECKED_ON = 5  # images


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&$])", r"\\\1", " ".join(text.split()))


def _without_headstart(card: ModelCard, onnx_gap: float | None) -> str:
    files, size = [], card.image_size
    if card.quick:
        files.append(
            f"`{QUICK_FILE}` is the model as it was tested, and as `predict` runs it on a CPU. Its "
            "larger linear layers may have 8 bits, and it takes one image at a time."
        )
    if onnx_gap is not None:
        files.append(
            f"`{ONNX_FILE}` is in float32, and takes any number of images. Its probabilities were "
            f"within {onnx_gap:.0e} of torch's."
        )
    if not files:
        return ""
    deep = " Map deep images to 8 bits first, as above." * bool(card.preprocessing.levels)
    return f"""
## Without headstart

{" ".join(files)} The input is uint8, images × {size} × {size} × 3, and the class names and the \
preprocessing are in the file. This script needs only onnxruntime, NumPy and Pillow. It takes \
8-bit images without transparency.{deep}

```python
{SCRIPT.read_text(encoding="utf-8")}```
"""


def model_card(name: str, card: ModelCard, outcome: Outcome, onnx_gap: float | None) -> str:
    unknown = "not recorded: see the terms of its weights, or of the images that it learnt from"
    sources = {each.source.model: each.source.licence or unknown for each in card.members}
    size, preprocessing = card.image_size, card.preprocessing
    framed = "cropped to its central" if preprocessing.crop else "squeezed whole, bilinearly, into"
    ranges = "".join(f"{sentence} " for sentence in preprocessing.levels_in_words())
    results, classes = (
        "\n".join(f"- {_as_text(line)}" for line in lines)
        for lines in (
            [*findings(outcome), *cautions(outcome), *requirements_in_words(outcome)],
            card.classes,
        )
    )
    licences = "\n".join(f"- `{model}`: {_as_text(licence)}" for model, licence in sources.items())
    return f"""\
# {_as_text(name)}

An image classifier, made by headstart from {outcome.n_train:,} training images.

{results}

Its confidences are scaled from held-out training images. On the {outcome.scored_on} images \
they were \
{outcome.calibration_error:.1f} points from its accuracy, on average. All of this holds only for \
images like those. Any other still gets one of these classes, and `predict --unfamiliar` marks it.

## Use

    headstart predict THIS_FOLDER IMAGES…

or, in Python, `headstart.load(THIS_FOLDER).predict(IMAGES)`. Neither needs a network.

An image is turned upright and into RGB, resized to a short side of {card.short_side} px \
({preprocessing.interpolation}), and {framed} {size} × {size}. {ranges}Mirroring was \
{"on" if preprocessing.flip else "off"} for training. `model.json` has these \
settings, and the means and deviations that the model applies itself.
{_without_headstart(card, onnx_gap)}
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
    return write_onnx(Classifier.load(folder, card), crops, card, folder)


def publish(job: Publish, context: Context) -> None:
    workspace = context.workspace
    made, folder = workspace.folder(job.made_by), job.folder(workspace)
    card, outcome = ModelCard.read(made / MODEL_FILE), Outcome.read(made / OUTCOME_FILE)
    with replacing(folder) as new:
        write_text(new / MODEL_FILE, (made / MODEL_FILE).read_text(encoding="utf-8"))
        for name in (name for name in PARTS if (made / name).exists()):
            link(made / name, new / name)
            shutil.copymode(new / MODEL_FILE, new / name)  # safetensors lets only its owner read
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
