"""Mistakes in what a user gave us, which are shown as a message and never as a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

LISTED_CHOICES = 12


class InputError(ValueError):
    """A ValueError, so that pydantic adds the key at which it was raised."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """An error for a name that is not among `choices`, with the nearest one that is."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    message = f"unknown {kind} '{name}'."
    for nearest in get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.3):
        message += f" Did you mean '{by_lowercase[nearest]}'?"
    if 1 <= len(by_lowercase) <= LISTED_CHOICES:
        message += f" Choices: {', '.join(by_lowercase.values())}."
    return InputError(message)


def unreadable_images(causes: Iterable[str], *advice: str) -> InputError:
    heading = "these files cannot be read as images:"
    return InputError("\n".join([heading, *(f"  {cause}" for cause in causes), *advice]))


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """Says where in the study a mistake lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
