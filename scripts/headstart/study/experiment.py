"""One experiment: sources × targets × samples per class × methods × seeds."""

import re
from collections.abc import Iterable
from math import ceil, prod
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator
from pydantic.types import NonNegativeFloat, PositiveFloat

from headstart.errors import InputError, at_key, unknown
from headstart.study.declarations import declaration
from headstart.study.fields import ALL, Amount, Settings, Several, Text, as_list, on_or_off
from headstart.study.inputs import BEST
from headstart.study.recipe import AUTO, Disentangling, Recipe, Switch
from headstart.study.variants import Variant, checked_option

LAST = "last"
PICKED = "picked"  # stands in tables for whichever method cross-validation chose
MOST_COMBINATIONS, MOST_SEEDS = 1000, 1000
MARGIN = 1.0  # points of accuracy, within which two things count as the same
# These change the packed images or the source, which one cross-validation has in common.
NOT_TUNED = ("image_size", "resize", "crop", "balance", "precision", "rescale")


def _checkpoint(value: Any) -> str:
    text = str(value).lower()
    if text.isdecimal():
        return str(int(text))
    if text not in (ALL, BEST, LAST):
        raise InputError(f"'{text}' is not an epoch, {BEST}, {LAST} or {ALL}.")
    return text


def _seed_list(value: Any) -> Any:
    """A number stands for so many seeds, from 0."""
    if isinstance(value, list | tuple):
        return value
    if not (count := re.fullmatch(r"(\d{1,4})(\.0*)?", str(value))) or not (
        1 <= int(count[1]) <= MOST_SEEDS
    ):
        raise InputError(
            f"'{value}' is neither a number of seeds from 1 to {MOST_SEEDS:,} nor a list of "
            "seeds, such as [0, 3]."
        )
    return list(range(int(count[1])))


# Seeds from a million on are those of pretraining.
Seeds = Annotated[
    Several[Annotated[int, Field(ge=0, lt=10**6)]],
    BeforeValidator(_seed_list),
    AfterValidator(sorted),
    Field(max_length=MOST_SEEDS),
]
MethodName = Annotated[str, AfterValidator(lambda name: declaration(name).name)]
Values = Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)]


class Selecting(Settings):
    """How a source and a checkpoint are chosen from the training images alone."""

    leaders: PositiveInt | None = None
    epochs: PositiveInt | None = None
    folds: int = Field(default=2, ge=2, le=100)

    def leaders_of(self, candidates: int) -> int:
        return min(candidates, self.leaders or max(2, candidates // 3))

    def epochs_of(self, recipe: Recipe) -> int:
        return self.epochs or ceil(recipe.epochs / 5)


class Experiment(Settings):
    sources: Several[Text]
    checkpoints: Several[Annotated[str, BeforeValidator(_checkpoint)]] = Field(default=[ALL])
    targets: Several[Text]
    spc: Several[Amount] = Field(default=[ALL])
    methods: Several[MethodName] = Field(default=["none"])
    baseline: MethodName | None = None
    margin: float = Field(default=MARGIN, gt=0, le=100)
    alpha: dict[MethodName, Several[NonNegativeFloat]] = Field(default={})
    alpha_scales: Several[PositiveFloat] = Field(default=[1.0])
    options: dict[MethodName, dict[str, Any]] = Field(default={})
    folds: int = Field(default=3, ge=2, le=100)
    choose_by: Literal["loss", "accuracy"] = "loss"
    drop_losers: Switch = AUTO
    pick_method: bool = False
    select: Annotated[Selecting | None, BeforeValidator(on_or_off)] = None
    seeds: Seeds = Field(default=[0, 1, 2])
    recipe: Recipe = Field(default_factory=Recipe)
    vary: dict[str, Values] = Field(default={})
    tune: dict[str, Values] = Field(default={})
    tune_for: dict[MethodName, dict[str, Values]] = Field(default={})
    disentangler: Disentangling = Field(default_factory=Disentangling)
    score_on: Literal["test", "unused"] = "test"
    curves: bool = False

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        for method in self.alpha:
            if not declaration(method).alphas:
                raise InputError(f"alpha: the method '{method}' has no alpha.")
        with at_key("options"):
            self._unvaried()
        if self.score_on == "unused" and ALL in self.spc:
            raise InputError("score_on: unused needs an spc that leaves some images unused.")
        if self.baseline not in (None, *self.methods):
            raise InputError(f"baseline: '{self.baseline}' is not among the methods.")
        return self

    @model_validator(mode="after")
    def _recipes_are_valid(self) -> Self:
        for key, tuned in {
            "tune": self.tune,
            **{f"tune_for.{method}": self._tuned_for(method) for method in self.tune_for},
        }.items():
            if prod(map(len, (*self.vary.values(), *tuned.values()))) > MOST_COMBINATIONS:
                raise InputError(f"vary and {key} give over {MOST_COMBINATIONS:,} combinations.")
            with at_key("vary"):
                self._require_own_methods(self.vary)
                variants = self.variants().values()
            with at_key(key):
                self._require_own_methods(self.tune)
                for setting in tuned:
                    if setting in NOT_TUNED or setting in self.vary:
                        raise InputError(f"{setting} can be listed under vary, but not here too.")
                for variant in variants:
                    variant.combinations(tuned)
        return self

    def _require_own_methods(self, settings: Iterable[str]) -> None:
        for setting in settings:
            if "." in setting and (method := setting.rpartition(".")[0]) not in self.methods:
                raise unknown("method", method, self.methods)
            for owner in self.methods if setting not in Recipe.model_fields else ():
                if setting in declaration(owner).options:
                    raise InputError(f"{setting} is an option, so write {owner}.{setting}.")

    def _unvaried(self) -> Variant:
        options = {
            method: {name: checked_option(method, name, value) for name, value in given.items()}
            for method, given in self.options.items()
        }
        return Variant(self.recipe, options)

    def variants(self) -> dict[str, Variant]:
        """Returns each combination under `vary`, by its name, such as `lr=0.1`."""
        return self._unvaried().combinations(self.vary)

    def _tuned_for(self, method: str) -> dict[str, list[Any]]:
        """There an option needs no method before it."""
        options, tuned = declaration(method).options.keys() - Recipe.model_fields, {}
        for key, values in self.tune_for[method].items():
            if "." in key and key.rpartition(".")[0] != method:
                raise InputError(f"tune_for.{method}: {key} is no option of {method}.")
            tuned[f"{method}.{key}" if key in options else key] = values
        return tuned

    def tuned(self, method: str) -> dict[str, list[Any]]:
        """Leaves out other methods' options, and the recipe if this method does not train."""
        given = self._tuned_for(method) if method in self.tune_for else self.tune
        owners = (method, "") if declaration(method).trains else (method,)
        return {key: values for key, values in given.items() if key.rpartition(".")[0] in owners}

    def alphas(self, method: str) -> list[float]:
        return sorted(self.alpha.get(method) or declaration(method).alphas or [0.0])

    def cross_validates(self, method: str) -> bool:
        choices = len(self.alphas(method)) * prod(map(len, self.tuned(method).values()))
        return choices > 1 or self.pick_method

    @property
    def most_spc(self) -> str:
        """Where counts and percentages are mixed, the largest count."""
        return max(
            self.spc,
            key=lambda a: (a == ALL, "%" not in a, 0 if a == ALL else float(a.rstrip("%"))),
        )

    @property
    def baseline_method(self) -> str:
        usual = [method for method in ("none", "l2") if method in self.methods]
        return self.baseline or [*usual, *self.methods][0]

    def disentangling(self, method: str) -> Disentangling | None:
        overrides = declaration(method).disentangler
        return None if overrides is None else self.disentangler.model_copy(update=overrides)
