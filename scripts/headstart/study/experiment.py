"""One experiment: sources × targets × samples per class × methods × seeds."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.types import NonNegativeFloat, PositiveFloat

from headstart.errors import InputError, unknown
from headstart.study.declarations import declaration
from headstart.study.fields import ALL, Amount, Settings, Several, Text
from headstart.study.inputs import BEST
from headstart.study.recipe import Disentangling, Recipe

LAST = "last"


def _checkpoint(value: Any) -> str:
    text = str(value).lower()
    if text.isdecimal():
        return str(int(text))
    if text not in (ALL, BEST, LAST):
        raise InputError(f"'{text}' is not an epoch, {BEST}, {LAST} or {ALL}.")
    return text


MethodName = Annotated[str, AfterValidator(lambda name: declaration(name).name)]


class Experiment(Settings):
    sources: Several[Text]
    checkpoints: Several[Annotated[str, BeforeValidator(_checkpoint)]] = Field(default=[ALL])
    targets: Several[Text]
    spc: Several[Amount] = Field(default=[ALL])
    methods: Several[MethodName] = Field(default=["none"])
    alpha: dict[MethodName, Several[NonNegativeFloat]] = Field(default={})
    alpha_scales: Several[PositiveFloat] = Field(default=[1.0])
    options: dict[MethodName, dict[str, NonNegativeFloat]] = Field(default={})
    folds: int = Field(default=3, ge=2, le=100)
    seeds: int = Field(default=3, ge=1, le=1000)
    recipe: Recipe = Field(default_factory=Recipe)
    disentangler: Disentangling = Field(default_factory=Disentangling)
    score_on: Literal["test", "unused"] = "test"
    curves: bool = False

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        for method in self.alpha:
            if not declaration(method).alphas:
                raise InputError(f"alpha: the method '{method}' has no alpha.")
        for method, options in self.options.items():
            for option, value in options.items():
                defaults = declaration(method).options
                if option not in defaults:
                    raise unknown(f"{method} option", option, defaults)
                if isinstance(defaults[option], int) and (value < 1 or value % 1):
                    raise InputError(f"options.{method}.{option} must be a whole number from 1.")
        if self.score_on == "unused" and ALL in self.spc:
            raise InputError("score_on: unused needs an spc that leaves some images unused.")
        return self

    def alphas(self, method: str) -> list[float]:
        return sorted(self.alpha.get(method) or declaration(method).alphas or [0.0])

    def disentangling(self, method: str) -> Disentangling | None:
        overrides = declaration(method).disentangler
        return None if overrides is None else self.disentangler.model_copy(update=overrides)
