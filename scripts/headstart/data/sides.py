"""Which images are held out for testing, where the dataset does not say."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from headstart.data.listing import Entry
from headstart.data.shuffling import shuffled
from headstart.errors import InputError, unknown
from headstart.study.fields import images_in

TEST_SHARE = "20%"


def with_seeded_test_side(entries: list[Entry], share: str = TEST_SHARE) -> list[Entry]:
    """By the images' places in their class, which suits only a dataset that never changes."""
    rows_of = defaultdict(list)
    for row, entry in enumerate(entries):
        rows_of[entry.label].append(row)
    held = {
        rows[place]
        for label, rows in rows_of.items()
        for place in shuffled(len(rows), "test", label)[: images_in(share, len(rows))]
        if len(rows) > 1
    }
    return [replace(entry, is_test=row in held) for row, entry in enumerate(entries)]


def held_out(
    labels: Sequence[str],
    units: Sequence[Hashable],
    contents: Sequence[int],
    known: Sequence[bool | None],
) -> list[bool]:
    """Whether each is a test image. An image with a `known` side keeps it, and its unit joins it.
    New units bring each class as near to a fifth as they can, in an order that their contents
    fix. Every class keeps an image to train on."""
    members = defaultdict(list)
    for row, unit in enumerate(units):
        members[unit].append(row)
    is_test, new = [bool(side) for side in known], []
    for rows in members.values():
        sides = {known[row] for row in rows}
        if sides == {None}:
            new.append(rows)
        elif True in sides:
            for row in rows:
                is_test[row] = known[row] is not False
    new.sort(key=lambda rows: sum(contents[row] for row in rows) % 2**64)

    sizes = Counter(labels)
    wanted = {label: images_in(TEST_SHARE, size) for label, size in sizes.items()}
    held = Counter(label for label, side in zip(labels, is_test, strict=True) if side)

    def comes_nearer(counts: Counter[str]) -> bool:
        gaps = (
            (held[label] - wanted[label], more, wanted[label]) for label, more in counts.items()
        )
        return sum((abs(gap + more) - abs(gap)) / whole for gap, more, whole in gaps) < 0

    def is_first_of_a_class(counts: Counter[str]) -> bool:
        return not all(held[label] for label in counts)

    for is_needed in (comes_nearer, is_first_of_a_class):
        for rows in new if is_needed is comes_nearer or len(held) < len(sizes) else ():
            counts = Counter([labels[row] for row in rows])
            is_spared = all(held[label] + more < sizes[label] for label, more in counts.items())
            if not is_test[rows[0]] and is_spared and is_needed(counts):
                held.update(counts)
                for row in rows:
                    is_test[row] = True
    if not held and len(members) < len(labels):
        raise InputError(
            "no test images can be held out: each class is one group, or copies of one picture."
        )
    return is_test


def require_held_out(is_held_out: bool) -> None:
    if not is_held_out:
        raise InputError(
            "train_on_test is only for test images that headstart held out itself, and this "
            "dataset has a test set of its own. To train on those, move them to the others."
        )


def of_classes(entries: list[Entry], classes: list[str] | None) -> list[Entry]:
    present = {entry.label for entry in entries}
    for name in classes or []:
        if name not in present:
            raise unknown("class", name, sorted(present))
    wanted = set(classes or present)
    return [entry for entry in entries if entry.label in wanted]


def within_limit(entries: list[Entry], limit: int | None) -> list[int]:
    """The rows of at most `limit` images of each class, on each side."""
    rows_of = defaultdict(list)
    for row, entry in enumerate(entries):
        rows_of[entry.label, entry.is_test].append(row)
    return sorted(
        rows[place]
        for (label, _), rows in rows_of.items()
        for place in shuffled(len(rows), "limit", label)[:limit]
    )
