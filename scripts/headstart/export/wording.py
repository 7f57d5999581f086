"""These sentences say how a model did: at the end of a run, in its card and in reports."""

from collections.abc import Iterator

from headstart.data.balance import never_found
from headstart.jobs.records import Estimate, Outcome, Scores
from headstart.study.naming import first_few

MOST_NAMED = 20  # classes


def accuracy_in_words(scores: Scores, heading: str) -> str:
    accuracy = scores.class_average or scores.accuracy
    expected = (
        f"{accuracy.value:.1f}% (95% interval {accuracy.low:.1f} to {accuracy.high:.1f}, from "
        f"{len(scores.labels):,} {scores.scored_on} images)"
    )
    if scores.class_average:
        overall = f"Over all images: {scores.accuracy.value:.1f}%."
        return f"{heading}, averaged by class: {expected}. {overall}"
    return f"{heading}: {expected}. Averaged by class: {scores.balanced_accuracy:.1f}%."


def gain_in_words(gain: Estimate, rival: str) -> str:
    word = "better" if gain.low > 0 else "worse" if gain.high < 0 else "too close to tell"
    return (
        f"Gain over {rival}: {gain.value:+.1f} points ({gain.low:+.1f} to {gain.high:+.1f}), "
        f"which is {word}."
    )


def never_found_in_words(scores: Scores) -> list[str]:
    missed = never_found(scores.labels, scores.predicted)
    names = first_few([f"'{scores.classes[label]}'" for label in missed], MOST_NAMED)
    return [f"Never found among the {scores.scored_on} images: {names}."] * bool(missed)


def requirements_in_words(scores: Scores) -> Iterator[str]:
    for each in scores.requirements:
        if each.confidence == 0:
            answer = "take every answer"
        elif each.confidence:
            answer = (
                f"require a confidence of {each.confidence:.4f}, which leaves {each.left:.0f}% of "
                "the images for a person"
            )
        elif each.too_few:
            answer = f"the {len(scores.labels):,} {scores.scored_on} images are too few to say"
        else:
            answer = "no confidence is high enough, since even its surest tenth falls short"
        yield f"For {each.wanted}% right answers: {answer}."


def findings(outcome: Outcome) -> list[str]:
    cost = "".join(
        f" It has {model.parameters / 1e6:.1f} million parameters, and takes "
        f"{model.milliseconds:.0f} ms for an image here."
        for model in outcome.tested[:1]
    )
    lines = [f"Winner: {outcome.winner}.{cost}", accuracy_in_words(outcome, "Accuracy to expect")]
    if outcome.gain and outcome.baseline:
        lines.append(gain_in_words(outcome.gain, outcome.baseline))
    elif outcome.by_spc:
        lines.append("Gain over plain fine-tuning: not measured, since the search left it out.")
    if outcome.over_last:
        rival = f"the last model, on the {outcome.shared_with_last:,} test images of both"
        lines.append(gain_in_words(outcome.over_last, rival))
    if outcome.learnt_tests:
        lines.append(
            "All of that was measured before its last layer was trained on the test images too."
        )
    return lines


def cautions(outcome: Outcome) -> list[str]:
    lines = never_found_in_words(outcome)
    if outcome.unsaved_accuracy is not None:
        lines.append(
            "The model lacks what its method added to the network. With that, it got "
            f"{outcome.unsaved_accuracy:.1f}%, and its confidences were calibrated with it."
        )
    return lines
