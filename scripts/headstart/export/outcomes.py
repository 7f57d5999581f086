"""This saves and tests a finished model, and stores what the report tells of it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from headstart.data.batches import ImageSet
from headstart.errors import InputError
from headstart.export.converting import CHECKED_ON
from headstart.export.quick_file import write_quick
from headstart.export.scoring import paired_gain, scores_of
from headstart.inference.familiarity import Familiarity, some_places
from headstart.inference.known import NOT_TESTED, UNKNOWN, Known
from headstart.inference.runtime import FEATURES, Runtime
from headstart.jobs.records import OUTCOME_FILE, Outcome
from headstart.models.classifier import Classifier
from headstart.storage import write_arrays
from headstart.study.card import FAMILIARITY_FILE, KNOWN_FILE, MODEL_FILE, QUICK_FILE, ModelCard
from headstart.study.recipe import Recipe
from headstart.training.evaluation import Evaluation
from headstart.transfer.target import Target

COMPARED_ON = 2  # images


class Exported(NamedTuple):
    classifier: Classifier
    familiarity: Familiarity | None
    quick: bool = False  # whether to convert it, if it is on a CPU


class Test(NamedTuple):
    results: list[Evaluation]  # of the model, and then of each part
    unfamiliar: int | None
    unsaved_accuracy: float | None  # if a method made it compute what the files do not hold
    features: Tensor  # if they were asked for


def varied_images(images: ImageSet) -> Tensor:
    places = some_places(len(images), CHECKED_ON)
    return torch.cat([batch.images for batch in images[places].centred()])


def scored(classifier: Classifier, images: ImageSet) -> Evaluation:
    batches = images.centred_for(classifier.largest_size, "testing")
    logits = torch.cat([classifier(batch.images) for batch in batches])
    return Evaluation(logits.cpu(), images.labels, images.class_weights)


def save_model(model: Exported, target: Target, recipe: Recipe, folder: Path) -> ModelCard:
    flip = recipe.settled(target.pack.preprocessing).flip
    card = ModelCard(
        classes=target.split.classes,
        short_side=target.pack.short_side,
        image_size=target.size,
        precision="bfloat16" if target.precision == torch.bfloat16 else "float32",
        preprocessing=target.pack.preprocessing.model_copy(update={"flip": flip}),
        members=[member.card for member in model.classifier.parts],
    )
    if model.quick and target.device.type == "cpu":
        quick = write_quick(model.classifier, varied_images(target.train), card, folder)
        card = card.model_copy(update={"quick": quick})
    if model.familiarity:
        write_arrays(folder / FAMILIARITY_FILE, model.familiarity._asdict())
    model.classifier.save(folder, card)
    return card


def _loaded(folder: Path, card: ModelCard, target: Target) -> Classifier:
    try:
        return Classifier.load(folder, card).place(target.device, target.precision)
    except RuntimeError:
        raise InputError(
            "the winning method changes the layers of its backbone, so it cannot be exported."
        ) from None


def _as_it_runs(saved: Classifier, card: ModelCard, folder: Path) -> Callable[[Tensor], Tensor]:
    if not card.quick:
        return saved.features
    runtime = Runtime(folder / QUICK_FILE, torch.get_num_threads())
    return lambda images: runtime.tensors(images, [FEATURES])[0]


def save_and_test(
    model: Exported,
    target: Target,
    recipe: Recipe,
    folder: Path,
    parts: Sequence[Classifier] = (),
    *,
    keep_features: bool = False,
) -> Test:
    """Tests the model as it runs from its files, and these models of one of its networks each."""
    trained, images = model.classifier, target.scored
    card = save_model(model, target, recipe, folder)
    saved, some = _loaded(folder, card, target), next(target.train.centred(COMPARED_ON)).images
    by_member, unsaved = [member(some) for member in trained.parts], None
    expected = trained.from_features(torch.cat(by_member, 1))
    if not torch.allclose(saved(some), expected, rtol=1e-3, atol=1e-3, equal_nan=True):
        unsaved = scored(trained, images).weighted_accuracy
        card = save_model(model._replace(classifier=saved), target, recipe, folder)

    features_of, widths = _as_it_runs(saved, card, folder), [each.shape[1] for each in by_member]
    logits, kept, unfamiliar = [], [saved.weight[:0].cpu()], 0
    for batch in images.centred_for(trained.largest_size, "testing"):
        features = features_of(batch.images)
        of_network = dict(zip(trained.networks, features.split(widths, 1), strict=True))
        of_parts = [part.from_features(of_network[part.networks[0]]) for part in parts]
        logits.append([saved.from_features(features), *of_parts])
        kept += [features.cpu()] * keep_features
        if model.familiarity:
            unfamiliar += int(model.familiarity.flags(features.cpu().numpy()).sum())
    by_model = (torch.cat(each).cpu() for each in zip(*logits, strict=True))
    results = [Evaluation(each, images.labels, images.class_weights) for each in by_model]
    return Test(results, unfamiliar if model.familiarity else None, unsaved, torch.cat(kept))


def _against_last(target: Target, result: Evaluation, ours: Known, last: Path) -> dict[str, Any]:
    """The last model need not run again, since it keeps its answers for its test images."""
    if (theirs := Known.read(last / KNOWN_FILE)) is None:
        if (last / MODEL_FILE).exists():
            print(f"The last model has no {KNOWN_FILE}, so the new one cannot be compared with it.")
        return {}
    rows = theirs.finder()(ours.sketches[target.split.scored.rows])
    answers = np.where(rows == UNKNOWN, NOT_TESTED, theirs.predicted[rows])
    if not (shared := answers != NOT_TESTED).any():
        return {}
    names, labels = np.array(ModelCard.read(last / MODEL_FILE).classes), result.labels[shared]
    is_right = torch.from_numpy(names[answers[shared]] == np.array(target.split.classes)[labels])
    logits = one_hot(labels, result.logits.shape[1]) * (2.0 * is_right[:, None] - 1)
    new, old = (
        Evaluation(x, labels, result.class_weights) for x in (result.logits[shared], logits)
    )
    gain = paired_gain(new, old, target.scored_units[shared])
    return {"over_last": gain, "shared_with_last": len(labels)}


def keep_outcome(
    target: Target,
    test: Test,
    folder: Path,
    last: Path,
    *,
    learnt_tests: bool = False,
    **about: Any,
) -> None:
    """`about` has the fields of an outcome that tell how the model was chosen."""
    split, result = target.split, test.results[0]
    predicted = dict(zip(split.scored.rows, result.predicted.tolist(), strict=True))
    known = Known.of(target.pack, split.train.rows + split.scored.rows * learnt_tests, predicted)
    write_arrays(folder / KNOWN_FILE, known._asdict())
    scores = scores_of(
        result, target.scored_units, split.scored.rows, split.classes, split.score_on
    )
    Outcome(
        **(vars(scores) | about | _against_last(target, result, known, last)),
        n_train=len(split.train.rows),
        unfamiliar=test.unfamiliar,
        unsaved_accuracy=test.unsaved_accuracy,
        learnt_tests=learnt_tests,
    ).write(folder / OUTCOME_FILE)
