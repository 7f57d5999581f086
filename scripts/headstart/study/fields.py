"""The base of every settings model, and the kinds of value that several of them share."""

import re
from collections.abc import Hashable
from typing import Annotated, Any, TypeVar
from unicodedata import category, normalize

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from headstart.errors import InputError, unknown

Item = TypeVar("Item")
ALL = "all"
Option = float | str | list[bool | int | float | str]  # of a method


class Settings(BaseModel):
    # Deferred, so that a step pays only for the models that it uses.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
        return {key: value for key, value in given.items() if value is not None}


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def on_or_off(value: Any) -> Any:
    """For a group of settings that all have defaults."""
    word = str(value).lower()
    return (
        {} if word in ("true", "yes", "on") else None if word in ("false", "no", "off") else value
    )


def _distinct(items: list[Hashable]) -> list[Hashable]:
    seen = set()
    for item in items:
        if item in seen:
            raise InputError(f"'{item}' is listed twice.")
        seen.add(item)
    return items


def _plain_name(name: str) -> str:
    # The vowel signs of scripts such as Devanagari are marks, which \w leaves out.
    letters = name[:1] + "".join("a" if category(c)[0] == "M" else c for c in name[1:])
    if not re.fullmatch(r"\w([\w .+-]{0,78}[\w+-])?", letters):
        raise InputError(
            f"'{name}' cannot be a name. Use up to 80 letters, digits, spaces and _ . + -, "
            "starting with a letter or digit."
        )
    return name


def _amount(value: Any) -> str:
    text = str(value).replace(" ", "").lower()
    if text in (ALL, "100%"):
        return ALL
    if (count := re.fullmatch(r"(\d+)(\.0*)?", text)) and int(count[1]) > 0:
        return str(int(count[1]))
    if re.fullmatch(r"\d*\.?\d+%", text) and 0 < float(text[:-1]) < 100:
        return f"{float(text[:-1]):g}%"
    raise InputError(f"'{value}' is not a count such as 10, a percentage such as 15%, or all.")


def images_in(amount: str, class_size: int) -> int:
    """How many images an amount takes from a class. A percentage takes at least one."""
    if amount == ALL:
        return class_size
    if amount.endswith("%"):
        return max(1, int(float(amount[:-1]) * class_size / 100 + 0.5))
    return int(amount)


# Some systems store an accent apart from its letter; both forms must name the same thing.
Text = Annotated[str, AfterValidator(lambda text: normalize("NFC", text))]
Name = Annotated[Text, AfterValidator(_plain_name)]
Amount = Annotated[str, BeforeValidator(_amount)]
Several = Annotated[
    list[Item], BeforeValidator(as_list), AfterValidator(_distinct), Field(min_length=1)
]
