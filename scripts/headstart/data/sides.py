"""Which images are held out for testing, where the dataset does not say."""

from collections import defaultdict
from dataclasses import replace

from headstart.data.listing import Entry
from headstart.data.shuffling import dealt, shuffled
from headstart.errors import InputError, unknown
from headstart.study.fields import images_in

TEST_SHARE = "20%"
GROUP_HANDS = 5


def _groups_held_out(entries: list[Entry]) -> set[int]:
    """Whole groups with about a fifth of each class. A class keeps one group to train on."""
    order = shuffled(len(entries), "test")
    labels = [entries[row].label for row in order]
    hands = dealt(labels, [entries[row].group or row for row in order], GROUP_HANDS)
    for hand in range(GROUP_HANDS):
        if {label for label, own in zip(labels, hands, strict=True) if own != hand} == set(labels):
            return {row for row, own in zip(order, hands, strict=True) if own == hand}
    raise InputError("the classes have too few groups to hold some out for testing.")


def with_test_side(entries: list[Entry], share: str = TEST_SHARE) -> list[Entry]:
    if any(entry.is_test for entry in entries):
        return entries
    rows_of = defaultdict(list)
    for row, entry in enumerate(entries):
        rows_of[entry.label].append(row)
    held = {
        rows[place]
        for label, rows in rows_of.items()
        for place in shuffled(len(rows), "test", label)[: images_in(share, len(rows))]
        if len(rows) > 1
    }
    if any(entry.group for entry in entries):
        held = _groups_held_out(entries)
    return [replace(entry, is_test=row in held) for row, entry in enumerate(entries)]


def selected(entries: list[Entry], classes: list[str] | None, limit: int | None) -> list[Entry]:
    """Those of the named classes, and of each class at most `limit` on each side of the split."""
    rows_of = defaultdict(list)
    for row, entry in enumerate(entries):
        rows_of[entry.label, entry.is_test].append(row)
    present = sorted({label for label, _ in rows_of})
    for name in classes or []:
        if name not in present:
            raise unknown("class", name, present)
    kept = [
        rows[place]
        for (label, _), rows in rows_of.items()
        if classes is None or label in classes
        for place in shuffled(len(rows), "limit", label)[:limit]
    ]
    return [entries[row] for row in sorted(kept)]
