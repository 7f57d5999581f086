"""Which of a table's columns hold the paths, labels, splits and groups."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum

from headstart.errors import InputError, at_key, unknown
from headstart.study.headings import GUESS, NO_COLUMN, Columns, line_to_write, plain, rank
from headstart.study.naming import TEST, TRAIN, first_few, mentions_masks, part_named
from headstart.study.tables import HEADER_WITHIN, Table, names_an_image

_YES = {"1", "1.0", "1,0", "1.00", "true", "True", "TRUE"}
_NO = {"0", "0.0", "0,0", "0.00", "false", "False", "FALSE", ""}
_UNKNOWN = {"", "na", "n/a", "nan", "none", "null", "unknown", "-", "-1", "?"}


class Certainty(IntEnum):
    """How sure it is that a table's labels are the classes that its author meant."""

    NONE = 0
    GUESSED = 1
    LIKELY = 2
    STATED = 3


def determines(first: Iterable[object], second: Iterable[object]) -> bool:
    """Whether rows that agree in the first column always agree in the second."""
    pairs = {pair for pair in zip(first, second, strict=True) if all(pair)}
    return len(pairs) == len({value for value, _ in pairs})


def _like_classes(cells: Sequence[str]) -> bool:
    return 2 <= len(set(cells) - {""}) <= len(cells) / 2


class Chooser:
    """Gives each role's cells, and no column twice. Ask for paths, splits, labels, then groups."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self.table, self.columns = table, columns
        self.taken: dict[str, str] = {}  # the headings, by role
        self.certainty = Certainty.NONE
        self.blank = ("",) * len(table.lines)
        self._free = [place for place, cells in enumerate(table.cells) if any(cells)]
        self._free = [place for place in self._free if plain(table.headings[place]) != plain(GUESS)]

    def _take(self, role: str, *places: int) -> Sequence[str]:
        self._free = [place for place in self._free if place not in places]
        self.taken[role] = first_few([f"'{self.table.headings[place]}'" for place in places])
        return self.table.cells[places[0]]

    def _named(self, role: str) -> list[int]:
        name, headings = getattr(self.columns, role), self.table.headings
        exact = [place for place, heading in enumerate(headings) if heading == name]
        return exact or [p for p, heading in enumerate(headings) if plain(heading) == plain(name)]

    def _best(self, role: str, ranks: Iterable[int]) -> list[int]:
        ranked = {place: rank(role, self.table.headings[place]) for place in self._free}
        return next(filter(None, ([p for p in ranked if ranked[p] == r] for r in ranks)), [])

    def _only(self, role: str, places: list[int]) -> Sequence[str]:
        if len(places) > 1:
            headings = [self.table.headings[place] for place in places]
            both = " and ".join(f"'{heading}'" for heading in headings)
            raise InputError(
                f"the columns {both} could each be the {role}. Name one, as with "
                f"{line_to_write(role, headings[0])}."
            )
        return self._take(role, *places) if places else self.blank

    def _flags(self) -> list[int]:
        return [place for place in self._free if set(self.table.cells[place]) <= _YES | _NO]

    def require(self, *roles: str) -> None:
        """Refuses a table that lacks a column which the user named."""
        for role in roles:
            if (name := getattr(self.columns, role)) not in (None, NO_COLUMN):
                with at_key(f"columns.{role}"):
                    if not self._named(role):
                        raise unknown("column", name, self.table.headings)

    def lacking(self, role: str) -> InputError:
        free = sorted(self._free, key=lambda place: not _like_classes(self.table.cells[place]))
        headings = [self.table.headings[place] for place in free]
        for heading, cells in zip(self.table.headings, self.table.cells, strict=True):
            if rank(role, heading) == 0 and not any(cells):
                return InputError(f"its column '{heading}' is empty. Fill in the {role}s.")
        if not headings:
            return InputError(f"it has no column with a {role} for each image.")
        return InputError(
            f"it is not clear which column holds the {role}s: {first_few(headings, 12)}. "
            f"Name it, as with {line_to_write(role, headings[0])}."
        )

    def paths(self) -> Sequence[str]:
        if self.columns.path not in (None, NO_COLUMN):
            self.require("path")
            return self._only("path", self._named("path"))
        cells, headings = self.table.cells, self.table.headings
        files = [p for p in self._free if any(map(names_an_image, cells[p][:HEADER_WITHIN]))]
        files = [place for place in files if not mentions_masks(headings[place])]
        usual = self._best("path", [0, 1])
        if len(usual) == 1 and (usual[0] in files or not files):
            return self._take("path", *usual)
        files = [place for place in files if place in usual] or files
        files = [place for place in files if re.search(r"[/\\]", cells[place][0])] or files
        if places := files or usual or self._best("path", [2, 3]):
            return self._only("path", places)
        if _like_classes(cells[0]) or not self._free:
            raise self.lacking("path")
        return self._take("path", self._free[0])

    def splits(self) -> Sequence[str]:
        if self.columns.split:
            return self._only("split", self._named("split"))
        if places := self._best("split", [0, 1]):
            return self._only("split", places)
        for place in self._flags():
            heading = plain(self.table.headings[place])
            if heading.startswith("is") and (part := part_named(heading[2:])):
                other = TEST if part == TRAIN else TRAIN
                return [part if cell in _YES else other for cell in self._take("split", place)]
        labels = self._named("label") if self.columns.label else self._best("label", [0, 1])
        for place in self._free:
            parts = {part_named(cell) for cell in set(self.table.cells[place][:HEADER_WITHIN])}
            if None not in parts and place not in labels:
                parts = {part_named(cell) for cell in set(self.table.cells[place])}
                if None not in parts and TRAIN in parts and len(parts) > 1:
                    return self._take("split", place)
        return self.blank

    def _one_hot(self, places: list[int]) -> list[str]:
        names, labels = [self.table.headings[place] for place in places], []
        rows = zip(*(self.table.cells[place] for place in places), strict=True)
        for line, row in zip(self.table.lines, rows, strict=True):
            marked = [name for name, cell in zip(names, row, strict=True) if cell in _YES]
            if len(marked) > 1:
                raise InputError(
                    f"line {line} has several labels, {first_few(marked)}, and an image can have "
                    f"only one. To learn one column, write {line_to_write('label', marked[0])}."
                )
            labels.append("".join(marked))
        self._take("label", *places)
        return labels

    def labels(self) -> Sequence[str]:
        cells, flags = self.table.cells, self._flags()
        if self.columns.label:
            places, certainty = self._named("label"), Certainty.STATED
        elif places := self._best("label", [0]):
            certainty = Certainty.STATED
        else:
            places, certainty = self._best("label", [1, 2]), Certainty.LIKELY
            is_usual = any(
                re.match("(?i)label|class|categ|target", self.table.headings[p]) for p in places
            )
            if len(flags) > 1 and self.table.has_header and not is_usual and {*places} <= {*flags}:
                self.certainty = certainty
                return self._one_hot(flags)
        if not places and not self.columns.label:
            others = [p for p in self._free if rank("group", self.table.headings[p]) is None]
            is_likely = len(others) == 1 and _like_classes(cells[others[0]])
            places = others if is_likely or (len(others) == 1 and not self.table.has_header) else []
            if self.table.has_header or not is_likely:
                certainty = Certainty.GUESSED
        # A class's number and its name say the same, and the name says it better.
        if all(determines(cells[one], cells[other]) for one in places for other in places):
            places = sorted(places, key=lambda place: cells[place][0].isdigit())[:1]
        self.certainty = certainty if places else Certainty.NONE
        return self._only("label", places)

    def _ids(self, place: int) -> list[str]:
        return ["" if cell.lower() in _UNKNOWN else cell for cell in self.table.cells[place]]

    def _identifies(self, place: int, labels: Sequence[str]) -> bool:
        """A bare `lesion` or `subject` may instead say what kind of thing an image shows."""
        ids = self._ids(place)
        if plain(self.table.headings[place]).endswith("id"):
            return len(set(ids) - {""}) > 1
        return len(set(ids) - {""}) > 2 and not (any(labels) and determines(labels, ids))

    def groups(self, labels: Sequence[str]) -> Sequence[str]:
        if self.columns.group:
            return self._only("group", self._named("group"))
        people, lesser = (
            [place for place in self._best("group", [tier]) if self._identifies(place, labels)]
            for tier in (2, 3)
        )
        stated = self._best("group", [0, 1])
        rivals = [*stated, *people] or lesser
        # The widest groups are the safe ones, as they keep the narrower ones together too.
        widest = [p for p in rivals if all(determines(self._ids(o), self._ids(p)) for o in rivals)]
        if stated:
            return self._only("group", stated if stated[0] in widest else rivals)
        if not widest:
            return self._only("group", rivals)
        self._take("group", widest[0])
        groups = self._ids(widest[0])
        for place in [*people, *lesser]:
            heading, ids = self.table.headings[place], self._ids(place)
            groups = [g or (i and f"{heading} {i}") for g, i in zip(groups, ids, strict=True)]
        return groups
