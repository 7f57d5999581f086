"""The headings under which people put an image's path, label, split and group."""

import re
from unicodedata import normalize

from headstart.study.fields import Settings, Text

NO_COLUMN = "none"
GUESS = "model_guess"  # in a table that `suggest` wrote, and never a label
_ID = "(id|uid|no|nr|num|number|code|name)"
_IMAGE = "(image|img|file|photo|picture|pic|isic)"
# Patterns for each role, the surest first.
HEADINGS = {
    "path": (
        "path",
        "filepath|imagepath|file|filename|image|imagename",
        f"{_IMAGE}s?(file)?({_ID}|path|url|index)?s?|paths|fname|url",
        "id|ids|idcode|uid|uuid|name",
    ),
    "label": (
        "label",
        "labels|class|classname|category|target",
        "(label|class|category)(id|name|idx|index)|classes|classlabel|classification|choice|"
        "groundtruth|diagnosis|dx|disease|finding(labels?)?|breed|species|grade|level|emotion",
    ),
    "split": ("split", "set|subset|partition"),
    "group": (
        "group",
        "groupid",
        f"(patient|subject|participant|person|individual|donor|user|writer|signer){_ID}?|pid|(animal|plant|mouse)id",
        f"(lesion|case|specimen|slide){_ID}?|(study|exam|series|video|wsi)(instance)?u?id",
    ),
}


class Columns(Settings):
    """The headings of a table's columns, where the usual ones would not be recognised."""

    path: Text | None = None
    label: Text | None = None
    split: Text | None = None
    group: Text | None = None


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", normalize("NFC", heading)).lower()


def rank(role: str, heading: str) -> int | None:
    """How sure it is that a heading has this role, from 0 for the surest."""
    name = plain(heading)
    return next((at for at, form in enumerate(HEADINGS[role]) if re.fullmatch(form, name)), None)


def could_be(role: str, heading: str, columns: Columns) -> bool:
    named = getattr(columns, role)
    # A column may be named by its number, which any cell below a header could hold as well.
    is_named = bool(named) and not named.isdigit() and plain(named) == plain(heading)
    return is_named or rank(role, heading) is not None


def names_a_group(name: str) -> bool:
    """Whether a folder is named like a group column with a number, as `patient_07` is."""
    start = re.match(r"[a-z]+(?=.*\d)", name.lower())
    return bool(start and re.fullmatch("|".join(HEADINGS["group"][2:]), f"{start[0]}id"))


def line_to_write(role: str, heading: str) -> str:
    """What a user writes to name a column, in a study and in compare."""
    bare = re.fullmatch(r"[^\W\d]\w*|[1-9]\d*", heading)
    is_boolean = heading.lower() in ("yes", "no", "on", "off", "true", "false", "null")
    value = heading if bare and not is_boolean else f'"{heading}"'
    return (
        f"`columns: {{{role}: {value}}}` in the study's dataset, "
        f"or `--{role}-column {value}` in compare"
    )
