"""Suspected mislabels beside cleanlab's, and `suggest` beside random choice, on frozen features.

python -m bench.labels features IMAGES FEATURES.npz
python -m bench.labels mislabels FEATURES.npz [--unequal]    # needs cleanlab
python -m bench.labels suggest FEATURES.npz…
"""

from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import timm
import torch
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from bench.measuring import show, show_paired
from headstart.data.batches import weights_of
from headstart.data.decoding import decode, squeezed
from headstart.data.listing import list_images
from headstart.data.shuffling import fold_numbers
from headstart.export.doubting import doubted
from headstart.inference.suggesting import doubts, spread_out
from headstart.search.heldout import Folds
from headstart.search.probes import Block, Joined

SEEDS, SIZE, PLANTED = 5, 168, 0.05
FIRST, ROUNDS, RANDOM = 3, (4, 4, 3), 20  # labels for each class
app = typer.Typer(add_completion=False)


@app.command()
@torch.no_grad()
def features(images: Path, out: Path) -> None:
    """DINOv2-S gives its class token, and its patches' means in three layers."""
    model = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=SIZE)
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    entries, rows = list_images(images).entries, []
    for entry in entries:
        pixels = (torch.tensor(squeezed(decode(entry.origin, SIZE), SIZE)) / 255 - mean) / std
        last, maps = model.eval().forward_intermediates(pixels.permute(2, 0, 1)[None], [5, 8])
        rows.append(
            torch.stack([last[0, 0], last[0, 1:].mean(0), *(m[0].mean((1, 2)) for m in maps)])
        )
    labels = np.unique([entry.label for entry in entries], return_inverse=True)[1]
    np.savez(out, x=torch.stack(rows), y=labels, test=[entry.is_test for entry in entries])


def _joined(x: np.ndarray, labels: np.ndarray, classes: int) -> Joined:
    """Returns the features as `compare` has them for its probe."""
    source: Any = SimpleNamespace(features=lambda tap, _: torch.from_numpy(x[:, int(tap)]))
    places, given = torch.arange(len(x)), torch.from_numpy(labels)
    count = min(5, np.bincount(labels).min(initial=5, where=np.bincount(labels) > 0))
    numbers = torch.tensor(fold_numbers(labels.tolist(), range(len(x)), count))
    folds = Folds(places, given, numbers, count, classes, weights_of(given, classes), len(x))
    return Joined([Block(source, str(tap)) for tap in range(x.shape[1])], folds)


def _flagged(x: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    from cleanlab.filter import find_label_issues

    joined = _joined(x, labels, labels.max() + 1)
    held_out = joined.best(0).held_out
    order = torch.cat([torch.where(held)[0] for held in joined.folds.held_out])
    ours = [each.row for each in doubted(held_out.evaluation, order.tolist())]
    same = held_out.logits.softmax(1)[order.argsort()].numpy()
    model = LogisticRegression(C=30, max_iter=200, class_weight="balanced")
    usual = cross_val_predict(model, joined.features, labels, method="predict_proba")
    return {
        "headstart": np.isin(np.arange(len(x)), ours),
        "cleanlab, on our probabilities": find_label_issues(labels, same, n_jobs=1),
        "cleanlab, on logistic regression's": find_label_issues(labels, usual, n_jobs=1),
    }


@app.command()
def mislabels(path: Path, unequal: bool = False) -> None:
    """An error goes to any other class, or else to the one whose mean is nearest."""
    x, y = (np.load(path)[name] for name in "xy")
    classes = y.max() + 1
    if unequal:  # from all of a class's images down to a tenth
        ranks = np.array([(y[:row] == y[row]).sum() for row in range(len(y))])
        kept = ranks < np.maximum(6, np.bincount(y).max() * 0.1 ** (y / (classes - 1)))
        x, y = x[kept], y[kept]
    means = np.stack([x[y == label, 0].mean(0) for label in range(classes)])
    nearest = np.square(means[:, None] - means).sum(2).argsort(1)[:, 1]
    for name, flags in _flagged(x, y).items():
        show(f"none planted: {name}", f"doubts {flags.mean():.1%} of {len(y):,}")
    for kind in ("any", "nearest"):
        counts = defaultdict[str, Any](int)
        for random in map(np.random.default_rng, range(2)):
            planted = random.permutation(len(y)) < PLANTED * len(y)
            wrong = (y + random.integers(1, classes, len(y))) % classes
            labels = np.where(planted, wrong if kind == "any" else nearest[y], y)
            for name, flags in _flagged(x, labels).items():
                counts[name] += np.sum([flags & planted, flags, planted], 1)
        for name, (found, flagged, all_planted) in counts.items():
            scores = found / flagged, found / all_planted, 2 * found / (flagged + all_planted)
            show(f"{kind}: {name}", "precision {:.0%}, recall {:.0%}, F1 {:.0%}".format(*scores))


def _accuracies(path: Path, seed: int) -> dict[str, float]:
    x, y, test = (np.load(path)[name] for name in ("x", "y", "test"))
    classes, random, flat = y.max() + 1, np.random.default_rng(seed), x.reshape(len(x), -1)
    pool = random.permutation(np.flatnonzero(~test))
    scaled = _joined(x, y, classes).features.numpy()

    def odds(rows: np.ndarray) -> np.ndarray:
        joined = _joined(x[rows], y[rows], classes)
        weight, bias = joined.head(joined.best(0).fitting)
        return (torch.from_numpy(flat) @ weight.T + bias).softmax(1).numpy()

    def of_each(count: int) -> np.ndarray:
        return np.concatenate([pool[y[pool] == label][:count] for label in range(classes)])

    def suggested(rounds: tuple[int, ...]) -> np.ndarray:
        rows = of_each(FIRST)
        for count in rounds:
            rest = np.setdiff1d(pool, rows)
            chosen = spread_out(scaled[rest], doubts(odds(rows)[rest]), count * classes)
            rows = np.concatenate([rows, rest[chosen]])
        return rows

    rest = pool[~np.isin(pool, of_each(FIRST))]
    choices = {
        "20 of each class": of_each(RANDOM),
        "14 at random": np.concatenate([of_each(FIRST), rest[: sum(ROUNDS) * classes]]),
        "14 in three rounds": suggested(ROUNDS),
        "14 in one round": suggested((sum(ROUNDS),)),
    }
    return {name: 100 * (odds(rows).argmax(1) == y)[test].mean() for name, rows in choices.items()}


@app.command()
def suggest(paths: list[Path]) -> None:
    runs = [[_accuracies(path, seed) for seed in range(SEEDS)] for path in paths]
    for path, its in zip(paths, runs, strict=True):
        show(path.stem, *(f"{name}: {np.mean([r[name] for r in its]):.1f}" for name in its[0]))
    means = {name: np.mean([[r[name] for r in its] for its in runs], 0) for name in runs[0][0]}
    for ours in ("14 in three rounds", "14 in one round"):
        for rival in ("14 at random", "20 of each class"):
            show_paired(f"{ours}, {rival}", means[ours].tolist(), means[rival].tolist())


if __name__ == "__main__":
    app()
