"""A search saves drafts of its model as it goes, and reads the test images only at its end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headstart.export.outcomes import (
    accuracy_estimate,
    keep_outcome,
    paired_gain,
    save_and_test,
    save_model,
    scored,
)
from headstart.jobs.model_folder import replacing
from headstart.jobs.records import DRAFT_FILE, Chosen, Draft, Tested
from headstart.models.classifier import Classifier
from headstart.search.adapting import Tuned
from headstart.search.combining import Finalist
from headstart.search.frozen_sources import FrozenSource
from headstart.search.searcher import Searcher
from headstart.search.tuning import METHOD
from headstart.study.card import MODEL_FILE, ModelCard
from headstart.study.recipe import Recipe
from headstart.training.evaluation import Evaluation
from headstart.transfer.recording import record_fit


def in_words(sources: Sequence[FrozenSource], tuned: Sequence[Tuned]) -> str:
    trained = [each.source for each in reversed(tuned) if each.source in sources]
    frozen = " + ".join(source.title for source in sources if source not in trained)
    return ", joined with ".join(
        [*[f"a probe on {frozen}"] * bool(frozen), *(s.title for s in trained)]
    )


def _experiments(searcher: Searcher, finalist: Finalist, tuned: Sequence[Tuned]) -> dict[str, Any]:
    """Each network of the winner becomes an experiment, as a study file would have it."""
    fits, experiments = {each.source: each.fit for each in tuned}, dict[str, Any]()
    for source in finalist.sources:
        recipe = fits[source].recipe if source in fits else searcher.start.recipe
        name = "probe" if source not in fits else "adapter" if recipe.adapter_rank else "plain"
        settings = recipe.model_dump(exclude_defaults=True) | {"image_size": source.size}
        decided = searcher.target.pack.preprocessing
        settings |= {"crop": decided.crop, "flip": recipe.settled(decided).flip}
        experiments[f"{name}-{len(experiments) + 1}" if name in experiments else name] = {
            "sources": [source.name],
            "methods": [METHOD if source in fits else "probe"],
            "recipe": settings,
        }
    return experiments


def draft_of(
    searcher: Searcher, finalist: Finalist, tuned: Sequence[Tuned], **advice: Any
) -> Draft:
    chosen = Chosen(
        winner=in_words(finalist.sources, tuned),
        tried=searcher.tried,
        notes=searcher.notes,
        experiments=_experiments(searcher, finalist, tuned),
        **advice,
    )
    is_tuned = any(each.source in finalist.sources for each in tuned)
    return Draft(
        search=searcher.job.id,
        sources=" + ".join(dict.fromkeys(source.name for source in finalist.sources)),
        method=METHOD if is_tuned else "probe",
        cv_accuracy=finalist.held_out.cv_accuracy if finalist.held_out else None,
        seconds=round(searcher.clock.whole - searcher.clock.left, 2),
        milliseconds=sum(source.milliseconds for source in finalist.sources),
        chosen=chosen,
    )


def save_draft(searcher: Searcher, finalist: Finalist, draft: Draft) -> None:
    with replacing(folder := searcher.context.workspace.first_model) as new:
        save_model(finalist.classifier(), searcher.target, searcher.target.recipe, new)
        draft.write(new / DRAFT_FILE)
    print(f"Saved {draft.chosen.winner} in {folder}. Ctrl-C now ends with it.")


def _record(
    searcher: Searcher, name: str, result: Evaluation, recipe: Recipe | None, **about: Any
) -> None:
    path = searcher.folder / f"fit-{name}.json"
    record_fit(path, path.with_suffix(".csv"), searcher.target, result, recipe, **about)


def end(
    searcher: Searcher,
    classifier: Classifier,
    draft: Draft,
    parts: dict[FrozenSource, Classifier],
    tuned: Sequence[Tuned] = (),
) -> None:
    """`parts` has models of one network each, to be tested beside the winner."""
    target, folder = searcher.target, searcher.folder
    for model in (classifier, *parts.values()):
        model.place(target.device, target.precision)
    within = {source: part for source, part in parts.items() if classifier.holds(part)}
    (result, *results), _ = save_and_test(
        classifier, target, target.recipe, folder, [*within.values()]
    )
    alone = dict(zip(within, results, strict=True))
    alone |= {s: scored(part, target.scored)[0] for s, part in parts.items() if s not in within}

    names = {"source": draft.sources, "method": draft.method, "variant": "winner"}
    recipe = tuned[-1].fit.recipe if draft.method == METHOD and tuned else None
    about = draft.model_dump(include={"cv_accuracy", "seconds"})
    _record(searcher, "winner", result, recipe, names=names, **about)
    baseline: dict[str, Any] = {}
    for source, fit, seconds in (each for each in tuned if not each.fit.recipe.adapter_rank):
        names = {"source": source.name, "method": METHOD, "variant": "baseline"}
        _record(
            searcher, "plain", alone[source], fit.recipe, names=names, seconds=round(seconds, 2)
        )
        baseline = {"baseline": source.title, "gain": paired_gain(result, alone[source], target)}

    models = [("the winner", result, draft.milliseconds, classifier)]
    if len(classifier.members) > 1 or len(parts) > 1:
        models += [(in_words([s], tuned), alone[s], s.milliseconds, parts[s]) for s in parts]
    rows = [
        Tested(
            what=what,
            accuracy=accuracy_estimate(its, target),
            milliseconds=ms,
            parameters=model.size,
        )
        for what, its, ms, model in models
    ]
    keep_outcome(target, result, folder, **vars(draft.chosen), **baseline, tested=rows)


def end_with_draft(searcher: Searcher, folder: Path) -> None:
    draft = Draft.read(folder / DRAFT_FILE)
    draft.chosen.notes.append("The search was stopped early. The same command takes it up again.")
    end(searcher, Classifier.load(folder, ModelCard.read(folder / MODEL_FILE)), draft, {})
