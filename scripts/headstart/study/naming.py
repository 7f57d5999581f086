"""What the names of a dataset's files, folders and columns say about them."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from headstart.storage import printable

TRAIN, TEST, UNLABELLED = "train", "test", "unlabelled"
HELD_OUT = (TEST, "evaluation", "validation")  # the first that a dataset has is its test set
IMAGE_SUFFIX = r"\.(?i:jpe?g|jfif|png|bmp|gif|tiff?|webp|hei[cf]|avif|p[bgpn]m|jp2|dcm)"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
ANNOTATION_SUFFIXES = (".json", ".jsonl", ".xml", ".xlsx", ".xls", ".ods", ".parquet", ".mat")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
# Images are read by content, so only what is surely something else is told by its name.
_DOCUMENTS = (
    *(*TABLE_SUFFIXES, *ANNOTATION_SUFFIXES, *ARCHIVE_SUFFIXES),
    *(".md", ".pdf", ".docx", ".html", ".yaml", ".yml", ".py", ".ipynb", ".sh", ".log", ".names"),
    *(".npy", ".npz", ".h5", ".pt", ".pth", ".pkl", ".cache", "readme", "license", "licence"),
)
_PARTS = {
    **dict.fromkeys(["train", "training", "trainval", "trn"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "validation"),
    **dict.fromkeys(["eval", "evaluation"], "evaluation"),
    **dict.fromkeys(["test", "testing", "tst", "holdout", "heldout"], TEST),
    **dict.fromkeys(["pred", "predict", "prediction", "predictions", "inference"], UNLABELLED),
    **dict.fromkeys(["unlabelled", "unlabeled", "unsorted"], UNLABELLED),
}
_CONTAINERS = {"images", "imgs", "img", "jpegimages", "data", "dataset"}
_FILLERS = {
    *_CONTAINERS,
    "set",
    "split",
    "image",
    "photos",
    "files",
    "folder",
    "jpeg",
    "jpg",
    "png",
}
_JOINED = re.compile(f"(?<![a-z])({'|'.join(_PARTS)})({'|'.join(_FILLERS)})(?![a-z])")
_MASKS = re.compile(
    r"\b(masks?|seg|segs|segmentations?|gt|ground ?truths?|labels?|anno|annotations?|trimaps?)\b"
)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of `TrainSet2`, `train_set` and `trainset` are the same two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    spaced = _JOINED.sub(r"\1 \2", re.sub(r"(hold|held).out", r"\1out", spaced))
    return tuple(re.findall(r"[^\W\d_]+", spaced))


def part_within(name: str) -> str | None:
    """The split that a name mentions, as `seg_train` does, but so does `test_tube`."""
    parts = {_PARTS[word] for word in words(name) if word in _PARTS}
    if parts == {TRAIN, "validation"}:
        return TRAIN
    if parts == {TEST, UNLABELLED}:
        return UNLABELLED
    return parts.pop() if len(parts) == 1 else None


def _subject(name: str) -> tuple[str, ...]:
    return tuple(word for word in words(name) if word not in _PARTS and word not in _FILLERS)


@lru_cache(maxsize=4096)
def part_named(name: str) -> str | None:
    """The split of a name that says nothing else, such as `Training`, `test1` or `val_images`."""
    return None if _subject(name) else part_within(name)


def paired_parts(names: Iterable[str]) -> dict[str, str]:
    """The splits among names that differ only in their split, if one of them is for training."""
    parts = {name: part for name in names if (part := part_within(name))}
    trained = {_subject(name) for name, part in parts.items() if part == TRAIN}
    paired = trained & {_subject(name) for name, part in parts.items() if part != TRAIN}
    return {name: part for name, part in parts.items() if _subject(name) in paired}


def tested_part(parts: Collection[str | None]) -> str | None:
    """Which of a dataset's splits is its test set. A dataset of one split has none."""
    return next((part for part in HELD_OUT if part in parts and len(parts) > 1), None)


def is_container(name: str) -> bool:
    """Whether a folder's name says only that it holds images, as `images_002` does."""
    said = set(words(name))
    return bool(said & _CONTAINERS) and (said <= _FILLERS or bool(said & {"part", "batch"}))


def mentions_masks(name: str) -> bool:
    return _MASKS.search(" ".join(words(name))) is not None


def is_document(name: str) -> bool:
    return name.lower().endswith(_DOCUMENTS)


def folder_and_stem(name: str) -> tuple[str, str]:
    folder, _, file = name.rpartition("/")
    return folder, file.rpartition(".")[0] or file


def first_few(names: Collection[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return printable(", ".join(list(names)[:shown])) + more


def left_out(names: Collection[str], cause: str) -> list[str]:
    """A note that counts and names these files, if there are any."""
    counted = f"{len(names):,} file{'' if len(names) == 1 else 's'}"
    return [f"Left out {counted} {cause}: {first_few(names)}."] if names else []
