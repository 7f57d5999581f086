"""The tables and figures that a study names, and which of them an experiment has the axes for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from headstart.errors import unknown
from headstart.study.experiment import Experiment
from headstart.study.fields import Settings, Several

BASELINES = ("l2", "none")


@dataclass(frozen=True)
class FigureKind:
    default_name: str
    drawn_from: str  # nothing, fits, representations, or fits and sources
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


FIGURE_KINDS = {
    "diagram": FigureKind("fig1", "nothing", "the method tred", _has_tred),
    "gains": FigureKind(
        "fig2", "fits", "two spc, and l2 or none beside another method", _has_gains
    ),
    "attention": FigureKind("fig3", "representations", "the method tred", _has_tred),
    "embedding": FigureKind("fig4", "representations", "the method tred", _has_tred),
    "spectrum": FigureKind("fig5", "representations", "the method tred", _has_tred),
    "alpha_sweep": FigureKind("fig6", "fits", "two alpha_scales and a method's alpha", _has_sweep),
    "losses": FigureKind("disentangler", "representations", "the method tred", _has_tred),
    "source_epochs": FigureKind(
        "source_epochs",
        "fits and sources",
        "two checkpoints of a source that the study pretrains",
        lambda _, has_epochs: has_epochs,
    ),
}


def _figure_kind(kind: str) -> str:
    if kind not in FIGURE_KINDS:
        raise unknown("kind of figure", kind, FIGURE_KINDS)
    return kind


# These become the names of rules and of files.
TargetName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=100)]


class Table(Settings):
    experiments: Several[str]


class Figure(Settings):
    kind: Annotated[str, AfterValidator(_figure_kind)]
    experiments: Several[str]
