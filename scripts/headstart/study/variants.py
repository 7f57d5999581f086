"""A variant is a recipe with the methods' options, as `vary` and `tune` combine them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import PurePath
from typing import Any, NamedTuple

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from headstart.errors import InputError, unknown
from headstart.study.declarations import declaration
from headstart.study.fields import Option, as_list
from headstart.study.recipe import Recipe

_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (int, "a whole number"),
    float: (FiniteFloat, "a number"),
    str: (str, "text"),
}


def _like(default: object, value: object) -> Any:
    """Reads a value as the kind of its default. A number is negative only if the default is."""
    kind, words = _KINDS[type(default)]
    least = None
    if kind in (int, FiniteFloat) and isinstance(default, int | float) and default >= 0:
        least = min(default, 1) if kind is int else 0
    with suppress(ValidationError):
        read = TypeAdapter(kind, config={"coerce_numbers_to_str": True}).validate_python(value)
        if least is None or read >= least:
            return read
    raise InputError(f"must be {words}{f' from {least}' * (least is not None)}, not {value!r}.")


def checked_option(method: str, option: str, value: object) -> Option:
    defaults = declaration(method).options
    if option not in defaults:
        raise unknown(f"{method} option", option, defaults)
    try:
        if not isinstance(default := defaults[option], list):
            read = _like(default, value)
            return read if isinstance(read, str) else float(read)
        first = default[0] if default else ""
        # An item may be an index, so it has no least value.
        like = first if isinstance(first, bool | str) else type(first)(-1)
        return [_like(like, item) for item in as_list(value)]
    except InputError as error:
        raise InputError(f"{method}.{option} {error}") from None


def option_prefix(method: str) -> str:
    """Returns what stands before its options in a variant's name."""
    return f"{PurePath(method).stem}."


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{' '.join(map(_shown, value))}]"
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else str(value).lower()


class Variant(NamedTuple):
    recipe: Recipe
    options: Mapping[str, Mapping[str, Option]]  # by method: those that the study sets

    def options_of(self, method: str) -> dict[str, Option]:
        return {**declaration(method).options, **self.options.get(method, {})}

    def _changed(self, changes: Mapping[str, Any]) -> tuple[str, "Variant"]:
        recipe = self.recipe.changed({key: v for key, v in changes.items() if "." not in key})
        options, names = dict(self.options), []
        for key, value in changes.items():
            method, _, setting = key.rpartition(".")
            if "." in key:
                read = checked_option(method, setting, value)
                options[method] = {**options.get(method, {}), setting: read}
                names.append(f"{option_prefix(method)}{setting}={_shown(read)}")
            else:
                names.append(f"{key}={_shown(getattr(recipe, key))}")
        return ", ".join(names), Variant(recipe, options)

    def combinations(self, values: Mapping[str, Sequence[Any]]) -> dict[str, "Variant"]:
        """Returns each combination of settings such as `lr` and `bss.k`, by name: `lr=0.1`."""
        variants = {}
        for chosen in product(*values.values()):
            name, variant = self._changed(dict(zip(values, chosen, strict=True)))
            if name in variants:
                raise InputError(f"{name} is listed twice.")
            variants[name] = variant
        return variants
