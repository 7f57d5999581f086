"""A search saves drafts of its model as it goes, and reads the test images only at its end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headstart.export.outcomes import Exported, keep_outcome, save_and_test, save_model, scored
from headstart.export.scoring import accuracy_estimate, paired_gain
from headstart.inference.familiarity import Familiarity
from headstart.jobs.model_folder import replacing
from headstart.jobs.records import DRAFT_FILE, Chosen, Draft, Tested
from headstart.models.classifier import Classifier
from headstart.search.adapting import Tuned
from headstart.search.combining import Finalist
from headstart.search.frozen_sources import FrozenSource
from headstart.search.searcher import Searcher
from headstart.search.tuning import METHOD
from headstart.study.card import FAMILIARITY_FILE, MODEL_FILE, ModelCard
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
        model = finalist.exported(searcher.target.split)._replace(quick=False)
        save_model(model, searcher.target, searcher.target.recipe, new)
        draft.write(new / DRAFT_FILE)
    print(f"Saved {draft.chosen.winner} in {folder}. Ctrl-C now ends with it.")


def _record(
    searcher: Searcher, name: str, result: Evaluation, recipe: Recipe | None, **about: Any
) -> None:
    path = searcher.folder / f"fit-{name}.json"
    record_fit(path, path.with_suffix(".csv"), searcher.target, result, recipe, **about)


def end(
    searcher: Searcher,
    model: Exported,
    draft: Draft,
    parts: dict[FrozenSource, Classifier],
    tuned: Sequence[Tuned] = (),
    learner: Finalist | None = None,
) -> None:
    """`parts` has models of one network each, to be tested beside the winner. The `learner` then
    fits the head again, on the test images too."""
    target, folder, classifier = searcher.target, searcher.folder, model.classifier
    for each in (classifier, *parts.values()):
        each.place(target.device, target.precision)
    within = {source: part for source, part in parts.items() if classifier.holds(part)}
    test = save_and_test(
        model, target, target.recipe, folder, [*within.values()], keep_features=bool(learner)
    )
    (result, *results), units = test.results, target.scored_units
    if learner:
        relearnt = learner.classifier((test.features.nan_to_num(0, 0, 0), result.labels))
        save_model(model._replace(classifier=relearnt), target, target.recipe, folder)
    alone = dict(zip(within, results, strict=True))
    alone |= {s: scored(part, target.scored) for s, part in parts.items() if s not in within}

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
        baseline = {"baseline": source.title, "gain": paired_gain(result, alone[source], units)}

    models = [("the winner", result, draft.milliseconds, classifier)]
    if len(classifier.members) > 1 or len(parts) > 1:
        models += [(in_words([s], tuned), alone[s], s.milliseconds, parts[s]) for s in parts]
    rows = [
        Tested(
            what=what,
            accuracy=accuracy_estimate(its, units),
            milliseconds=ms,
            parameters=tested.size,
        )
        for what, its, ms, tested in models
    ]
    about = vars(draft.chosen) | baseline | {"tested": rows, "learnt_tests": bool(learner)}
    keep_outcome(target, test, folder, searcher.context.workspace.model, **about)


def end_with_draft(searcher: Searcher, folder: Path) -> None:
    draft = Draft.read(folder / DRAFT_FILE)
    draft.chosen.notes.append("The search was stopped early. The same command takes it up again.")
    classifier = Classifier.load(folder, ModelCard.read(folder / MODEL_FILE))
    end(searcher, Exported(classifier, Familiarity.read(folder / FAMILIARITY_FILE)), draft, {})
