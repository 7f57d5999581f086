"""What a job leaves on disk. Reading it needs no torch."""

from typing import Any, Literal

from headstart.study.record import Record

JOB_FILE = "job.json"
IMAGES_FILE = "images.txt"  # a split's: the fingerprint of its images, with their labels


class Finished(Record):
    """In every job's folder. Its format is also that of the folder's CSV and text files."""

    step: str
    essence: str | None = None
    settings: dict[str, Any]


class FoldScore(Record):
    """One alpha's result on one held-out fold."""

    alpha: float
    images: int
    correct: int
    loss: float


class Fit(Record):
    """A final fit. Its predictions lie beside it, in a CSV file of the same name."""

    checkpoint: str
    source_epoch: int | None = None
    source_best: bool  # whether it stands for the checkpoint `best`
    method: str
    alpha: float
    alpha_scale: float
    seed: int
    accuracy: float
    cv_accuracy: float | None = None
    status: Literal["ok", "diverged"]
    scored_on: str
    n_train: int
    n_test: int
    seconds: float
    device: str
    precision: str
    versions: dict[str, str]
    data: str  # the fingerprint of the training and the scored images, with their labels
    recipe: dict[str, Any]  # with every default filled in
    options: dict[str, float]
    losses: list[float]  # by epoch
    accuracies: list[float]  # by epoch, if the study asked for curves


class Choice(Record):
    alpha: float
    cv_accuracy: float | None = None


PROBE_FILE = "probe.json"


class ProbeScores(Record):
    """Accuracy on the source's task, from the source's own map and from its positive part."""

    untouched: float
    positive: float
