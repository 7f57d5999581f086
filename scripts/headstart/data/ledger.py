"""The side that each of a dataset's images was given, so that it never changes sides."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from headstart.data.decoding import UNREADABLE
from headstart.data.listing import Entry
from headstart.data.packed import read_pack
from headstart.data.sides import held_out, with_seeded_test_side
from headstart.jobs.records import JOB_FILE, Finished
from headstart.jobs.workspace import Workspace
from headstart.storage import digest, exclusively, printable, short_hash, write_text
from headstart.study.record import Record


def _content_of(entry: Entry) -> int:
    """A hash of the image as it is stored, which outlasts a change of its name or its class."""
    if isinstance(entry.origin, np.ndarray):
        return short_hash(entry.origin.tobytes())
    try:
        return short_hash(entry.origin.read_bytes())
    except UNREADABLE:  # packing names it
        return _name_of(entry.name)


def contents_of(entries: Sequence[Entry]) -> list[int]:
    return [_content_of(entry) for entry in entries]


class Sides(Record):
    """Whether each is a test image. Images that were removed stay, since they may come back."""

    by_content: dict[int, bool]
    by_name: dict[int, bool]  # by its hash, for an image that was edited


def _name_of(name: str) -> int:
    return short_hash(printable(name).encode())


class Ledger:
    """A study keeps one for each dataset, and takes over what other studies say of that path."""

    def __init__(self, workspace: Workspace, dataset: str, path: Path) -> None:
        self._workspace, self._dataset = workspace, dataset
        self._name, self._place = digest(dataset), digest(str(path.resolve()))
        self._path = workspace.sides / f"{self._name}-{self._place}.json"

    def _finished_in_format_1(self, step: str) -> Iterator[Path]:
        paths = self._workspace.results.glob(f"work/{step}/*/{JOB_FILE}")
        for path in sorted(paths, key=lambda path: path.stat().st_mtime):
            job = Finished.read(path)
            if job.format == 1 and job.settings["dataset"] == self._dataset:
                yield path.parent

    def _from_format_1(self, entries: list[Entry]) -> dict[int, bool]:
        """That format kept no ledger, so its packs say, or else the rule that it followed."""
        sides: dict[str, bool] = {}
        if any(self._finished_in_format_1("split")):
            sides = {entry.name: entry.is_test for entry in with_seeded_test_side(entries)}
        for pack in map(read_pack, self._finished_in_format_1("pack")):
            sides |= zip(pack.names, pack.is_test.tolist(), strict=True)
        return {_name_of(name): side for name, side in sides.items()}

    def _read(self, entries: list[Entry]) -> Sides:
        folder, results = self._workspace.sides, self._workspace.results
        others = results.parent.glob(f"*/{folder.relative_to(results)}/[!.]*-{self._place}.json")
        ours = sorted(folder.glob(f"{self._name}-*.json"), key=self._path.__eq__)
        if not ours and (released := self._from_format_1(entries)):
            return Sides(by_content={}, by_name=released)
        merged = Sides(by_content={}, by_name={})
        for sides in map(Sides.read, [*sorted(set(others) - set(ours)), *ours]):
            merged.by_content.update(sides.by_content)
            merged.by_name.update(sides.by_name)
        return merged

    def with_sides(
        self, entries: list[Entry], contents: list[int], units: Sequence[Hashable], *, keep: bool
    ) -> list[Entry]:
        """With `keep`, the sides are final, and are written down."""
        names = [_name_of(entry.name) for entry in entries]
        with exclusively(self._path):
            sides = self._read(entries)
            known = [
                sides.by_content.get(content, sides.by_name.get(name))
                for content, name in zip(contents, names, strict=True)
            ]
            known = _without_parted_groups(entries, known)
            known = [bool(k) if e.is_added else k for e, k in zip(entries, known, strict=True)]
            is_test = held_out([entry.label for entry in entries], units, contents, known)
            if keep:
                sides.by_content.update(zip(contents, is_test, strict=True))
                sides.by_name.update(zip(names, is_test, strict=True))
                write_text(self._path, sides.model_dump_json())
        return [
            entry if entry.is_test == side else replace(entry, is_test=side)
            for entry, side in zip(entries, is_test, strict=True)
        ]


def _without_parted_groups(entries: list[Entry], known: list[bool | None]) -> list[bool | None]:
    """A group that was named only after its images had their sides must choose one anew."""
    sides = defaultdict(set)
    for entry, side in zip(entries, known, strict=True):
        if entry.group and side is not None:
            sides[entry.group].add(side)
    parted = {group for group, both in sides.items() if len(both) > 1}
    return [None if e.group in parted else side for e, side in zip(entries, known, strict=True)]
