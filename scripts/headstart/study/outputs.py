"""The tables and figures that a study names, and which of them an experiment has the axes for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from headstart.errors import InputError, unknown
from headstart.study.declarations import declarations
from headstart.study.experiment import Experiment
from headstart.study.fields import Amount, Settings, Several, Text

BASELINES = ("l2", "none")


@dataclass(frozen=True)
class Kind:
    default_name: str  # empty for a kind that is drawn only where the study names it
    drawn_from: str  # nothing, representations, fits, or fits and something more
    needs: str
    has_axes: Callable[[Experiment, bool], bool]  # also told whether a source has several epochs


def _has_tred(experiment: Experiment, _: bool) -> bool:
    return "tred" in experiment.methods


def _has_gains(experiment: Experiment, _: bool) -> bool:
    has_baseline = any(method in experiment.methods for method in BASELINES)
    return has_baseline and len(experiment.methods) > 1 and len(experiment.spc) > 1


def _has_sweep(experiment: Experiment, _: bool) -> bool:
    has_alpha = any(max(experiment.alphas(method)) > 0 for method in experiment.methods)
    return has_alpha and len(experiment.alpha_scales) > 1


_TRED_OR_MODELS = "methods under fine_tuned, or the method tred,"
FIGURE_KINDS = {
    "diagram": Kind("fig1", "nothing", "the method tred", _has_tred),
    "gains": Kind("fig2", "fits", "two spc, and l2 or none beside another method", _has_gains),
    "attention": Kind("fig3", "representations", _TRED_OR_MODELS, _has_tred),
    "embedding": Kind("fig4", "representations", _TRED_OR_MODELS, _has_tred),
    "spectrum": Kind("fig5", "representations", _TRED_OR_MODELS, _has_tred),
    "alpha_sweep": Kind("fig6", "fits", "two alpha_scales and a method's alpha", _has_sweep),
    "losses": Kind("disentangler", "representations", "the method tred", _has_tred),
    "source_epochs": Kind(
        "source_epochs",
        "fits and sources",
        "two checkpoints of a source that the study pretrains",
        lambda _, has_epochs: has_epochs,
    ),
    "weight_norm": Kind(
        "weight_norm",
        "fits and sources",
        "two checkpoints of a source that the study pretrains",
        lambda _, has_epochs: has_epochs,
    ),
    "heat_map": Kind(
        "heat_map",
        "fits",
        "two checkpoints of a source that the study pretrains, and two methods or variants",
        lambda experiment, has_epochs: (
            has_epochs and len(experiment.methods) * len(experiment.variants()) > 1
        ),
    ),
}


# The columns of a table of source epochs, and of the source's task in an ablation.
STAGES = ("no transfer", "best other epoch", "most accurate", "last epoch")
PROBED = ("tred source", "tred- source", "untouched source")

TABLE_KINDS = {
    "risks": Kind("", "nothing", "", lambda *_: True),
    "accuracy": Kind("table2", "fits", "", lambda *_: True),
    "ablation": Kind(
        "",
        "fits and probes",
        "the methods tred and tred-",
        lambda experiment, _: {"tred", "tred-"} <= set(experiment.methods),
    ),
    "source_epochs": replace(FIGURE_KINDS["source_epochs"], default_name=""),
    "verdicts": Kind("", "fits", "", lambda *_: True),
    "ranking": Kind(
        "ranking", "selections", "select", lambda experiment, _: experiment.select is not None
    ),
    "regret": Kind(
        "regret",
        "fits and selections",
        "select and two seeds",
        lambda experiment, _: experiment.select is not None and len(experiment.seeds) > 1,
    ),
}

# These become the names of rules and of files.
TargetName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=100)]

FINE_TUNED_KINDS = ("attention", "embedding", "spectrum")
COLUMN_WIDTH, PAGE_WIDTH = 3.3, 7.0  # inches, in a paper of two columns
_IN_AN_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27}
_NAMED_WIDTHS = {"column": COLUMN_WIDTH, "page": PAGE_WIDTH}


def inches(width: str) -> float:
    return _NAMED_WIDTHS.get(width) or float(width[:-2]) / _IN_AN_INCH[width[-2:]]


def _width(value: Any) -> str:
    text = str(value).replace(" ", "").lower()
    if text in _NAMED_WIDTHS:
        return text
    if not re.fullmatch(rf"\d*\.?\d+({'|'.join(_IN_AN_INCH)})", text, re.ASCII):
        raise InputError(
            f"'{value}' is not column, page or a length with its unit: 3.3in, 8.5cm, 85mm or 240pt."
        )
    if not 2 <= inches(text) <= 20:
        raise InputError(f"{value} is not between 2in and 20in.")
    return text


Width = Annotated[str, BeforeValidator(_width)]


class Output(Settings):
    kind: str
    experiments: Several[Text]
    targets: Several[Text] | None = None
    methods: Several[Text] | None = None

    @property
    def about(self) -> Kind:
        kinds = TABLE_KINDS if isinstance(self, Table) else FIGURE_KINDS
        if self.kind not in kinds:
            raise unknown("kind", self.kind, kinds)
        return kinds[self.kind]


class Figure(Output):
    width: Width | None = None
    font_size: float | None = Field(default=None, ge=4, le=24)  # in points
    fine_tuned: Several[Text] | None = None  # the methods whose models it shows

    @property
    def about(self) -> Kind:
        about = super().about
        return replace(about, needs="", has_axes=lambda *_: True) if self.fine_tuned else about

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.fine_tuned and self.kind not in FINE_TUNED_KINDS:
            raise InputError(
                f"only the kinds {', '.join(FINE_TUNED_KINDS)} show fine_tuned models."
            )
        return self


class Published(Settings):
    """A paper's numbers for the rows that it selects, or for the average if it selects none."""

    experiment: Text | None = None
    target: Text | None = None
    spc: Amount | None = None
    values: dict[str, float]

    @property
    def selects(self) -> dict[str, str]:
        return self.model_dump(exclude={"values"}, exclude_none=True)


class Table(Output):
    kind: str = "accuracy"
    probe: Several[Text] | None = None
    published: list[Published] = Field(default=[])
    marks: Literal["baseline", "best", "none"] = "baseline"
    versus: Text | None = None  # the method that is compared with each of the others
    caption: Annotated[Text, AfterValidator(lambda text: " ".join(text.split()))] | None = None
    label: str | None = None
    decimals: int = Field(default=2, ge=0, le=6)
    width: Width = "page"

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.probe and "probes" not in self.about.drawn_from:
            raise InputError("only a table of the kind ablation has a probe.")
        if self.marks != "baseline" and self.kind != "accuracy":
            raise InputError("only a table of the kind accuracy has marks.")
        if self.versus and self.kind not in ("accuracy", "verdicts"):
            raise InputError("only a table of the kind accuracy or verdicts has versus.")
        if self.label and not re.fullmatch(r"[A-Za-z0-9:._/-]+", self.label):
            raise InputError("a label has only the letters A to Z, digits and : . _ / -")
        columns = STAGES if self.kind == "source_epochs" else (*declarations(), *PROBED)
        for column in (column for row in self.published for column in row.values):
            if column not in columns:
                raise unknown("published column", column, columns)
        return self
