"""These are the records that jobs leave on disk. Reading them needs no torch."""

from typing import Any, Literal

from pydantic import Field

from headstart.study.fields import Option, Settings
from headstart.study.record import Record

JOB_FILE = "job.json"
ENTRIES_FILE = "entries.txt"  # a job's: the entries of the store that it was put together from
FINDINGS_FILE = "findings.txt"  # a pack's: what it read, in sentences
DECIDED_FILE = "decided.json"  # a split's: the values of the settings that a recipe leaves open
IMAGES_FILE = "images.txt"  # a split's: the fingerprint of its images, with their labels


class Finished(Record):
    """Every job's folder has this record. Its format is also that of the CSV and text files."""

    step: str
    essence: str | None = None
    seconds: float = 0.0  # of the attempt that finished it
    reused: bool = False  # whether it took fits from the store, and so was quick
    settings: dict[str, Any]


class Decided(Record):
    """A split's images decide these settings, where a recipe leaves them at their defaults."""

    flip: bool
    crop: bool
    balance: bool  # False where the classes are equal, and it would change nothing


# A stored fit has the first two if a fold was held out, and otherwise the others.
SCORE_FILE, LOGITS_FILE = "score.json", "logits.safetensors"
FIT_FILE, PREDICTIONS_FILE = "fit.json", "predictions.csv"
DISENTANGLER_FILES = ("disentangler.safetensors", "disentangler.csv")  # its weights and its losses


class FoldScore(Record):
    """This is one fit's result on its held-out fold."""

    alpha: float = 0.0
    tuning: str = ""
    images: float  # with unequal classes, each counts by its class's weight
    correct: float
    loss: float
    seconds: float = 0.0


class FitRecord(Record):
    """This is a final fit's result. Its predictions lie beside it, in a CSV file."""

    names: dict[str, str] = Field(default={})  # a search's source and method, unknown when planned
    checkpoint: str = "weights"
    source_epoch: int | None = None
    source_best: bool = False  # whether it stands for the checkpoint `best`
    alpha: float = 0.0
    alpha_scale: float = 1.0
    tuned: str = ""  # the settings that cross-validation chose, such as lr=0.1
    seed: int = 0
    accuracy: float
    balanced_accuracy: float
    cv_accuracy: float | None = None
    cv_loss: float | None = None
    at_edge: str = ""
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
    options: dict[str, Option] = Field(default={})
    losses: list[float] = Field(default=[])  # by epoch
    accuracies: list[float] = Field(default=[])  # by epoch, if the study asked for curves
    scored: str  # the pack's rows, as data.row_sets encodes them
    right: str  # those of them that it got right
    units: list[int] = Field(default=[])  # by scored row in order, if some are in one group
    unequal: bool = False  # whether the scored classes differ much in size
    classes: str = ""  # by scored row in order, likewise encoded, if the class average leads
    never_found: list[str] = Field(default=[])  # the classes of which it got no image right
    seen_by_source: int = 0  # images that were not scored, since a source had learnt from them


class Choice(Record):
    alpha: float
    tuning: str
    cv_accuracy: float | None = None
    cv_loss: float | None = None
    at_edge: list[str] = Field(default=[])


SELECTION_FILE = "selection.json"


class Ranked(Record):
    """These are a checkpoint's scores. Only the leaders have those of fine-tuning."""

    source: int  # its place in the job's list
    checkpoint: str
    epoch: int
    log_me: float
    probe_accuracy: float
    probe_loss: float
    cv_accuracy: float | None = None
    cv_loss: float | None = None
    cheap_seconds: float
    seconds: float


class Selection(Record):
    candidates: list[Ranked]
    chosen: Ranked


SOURCE_TASK_FILE = "probe.json"


class SourceTaskScores(Record):
    """These are accuracies on the source's task, from its map and from the positive part."""

    untouched: float
    positive: float


USABLE_FILE = "usable.json"


class Usable(Record):
    """These are the unlabelled images that may be learnt from, in a random order."""

    listed: int
    unreadable: int
    like_tests: int
    rows: list[int]

    def in_words(self) -> str:
        left_out = {
            "as test images or their copies": self.like_tests,
            "as unreadable": self.unreadable,
            "for time": self.listed - len(self.rows) - self.like_tests - self.unreadable,
        }
        causes = ", ".join(f"{count:,} {cause}" for cause, count in left_out.items() if count)
        ending = f" Left out: {causes}." * bool(causes)
        return f"Unlabelled images: {len(self.rows):,} of {self.listed:,} can be used.{ending}"


OUTCOME_FILE, DRAFT_FILE = "outcome.json", "draft.json"


class Estimate(Settings):
    """An estimate is in percent or in points, and has its 95% interval."""

    value: float
    low: float
    high: float


class Tried(Settings):
    what: str
    accuracy: float | None = None  # on held-out training images
    images: int
    remark: str = ""
    milliseconds: float | None = None  # to label one image


class Mistake(Settings):
    row: int  # in the pack
    label: int
    predicted: int
    confidence: float
    strength: float | None = None  # for a suspect, the chance that its label is wrong


class Tested(Settings):
    """This is a search's winner, or one of its parts alone, on the test images."""

    what: str
    accuracy: Estimate
    milliseconds: float
    parameters: int


class Chosen(Record):
    """This says how a model was chosen, from the training images alone."""

    winner: str
    tried: list[Tried]
    suspects: list[Mistake] = Field(default=[])  # training images that may be mislabelled
    by_spc: list[tuple[float, float]] = Field(default=[])
    last_rise: Estimate | None = None  # of that curve, over its highest point before
    notes: list[str] = Field(default=[])
    experiments: dict[str, Any] = Field(default={})  # which train a search's networks again


class Draft(Record):
    """A draft lies beside the first model of a search that has not ended."""

    search: str
    sources: str
    method: str
    cv_accuracy: float | None = None
    seconds: float
    milliseconds: float
    chosen: Chosen


class Requirement(Settings):
    """This is the confidence to require for so many percent of right answers, if any gives it."""

    wanted: int
    confidence: float | None = None
    left: float = 100  # the percent of the images that are below it
    too_few: bool = False  # whether more images might show one


class Scores(Record):
    classes: list[str]
    scored_on: str
    accuracy: Estimate
    balanced_accuracy: float
    class_average: Estimate | None = None  # where it leads; a gain is then in it too
    calibration_error: float
    labels: list[int]
    predicted: list[int]
    of_second_class: list[float] = Field(default=[])  # each image's probability, if there are two
    requirements: list[Requirement] = Field(default=[])
    mistakes: list[Mistake]


class Outcome(Chosen, Scores):
    """An outcome adds how the exported model then did."""

    cell: dict[str, str] = Field(default={})  # the columns of fits.csv that name an experiment's
    n_train: int
    unsaved_accuracy: float | None = None  # as trained, if what was saved computes otherwise
    baseline: str | None = None
    gain: Estimate | None = None
    over_last: Estimate | None = None  # its gain over the model that it replaces
    shared_with_last: int = 0  # test images
    unfamiliar: int | None = None  # test images
    learnt_tests: bool = False  # after it was scored on them
    tested: list[Tested] = Field(default=[])  # the winner first
