"""The intervals, by simulation. HEADSTART_SIMULATIONS=2000 pytest -s prints the docs' figures."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from builders import fits_of, run, study
from headstart.analysis.contrasts import difference
from headstart.analysis.intervals import Contrast, interval, intervals
from headstart.analysis.verdicts import judged, verdicts
from headstart.data.row_sets import encode_rows

SIMULATIONS = int(os.environ.get("HEADSTART_SIMULATIONS", 200))
RIVALS = 3


def simulated(random, gains, seeds, nets, images, by_seed, by_net, by_image):
    """Fits that get an image right if a sum of normal draws is above 0, and each method's true
    accuracy. `by_…` are the deviations of what a method makes of each seed, net and image."""
    shape = np.array([len(gains), seeds, nets, images])
    # Which axes each draw varies along: the method, the seed, the net, the image.
    draws = {"0001": 1.5, "0100": 0.1, "0010": 0.1, "0111": 0.3, "1111": 0.5}
    draws |= {"1100": by_seed, "1010": by_net, "1001": by_image}
    margin = 0.5 + np.reshape(gains, (-1, 1, 1, 1))
    for axes, deviation in draws.items():
        margin = margin + random.normal(0, deviation, np.where([*map(int, axes)], shape, 1))
    right, scored = margin > 0, encode_rows(range(images), images)
    rows = [
        (method, seed, net, 100 * got.mean(), encode_rows(np.flatnonzero(got), images))
        for method, seed, net in np.ndindex(*shape[:3])
        for got in [right[method, seed, net]]
    ]
    fits = pd.DataFrame(rows, columns=["method", "seed", "source_net", "accuracy", "right"])
    fits = fits.assign(
        scored=scored, units=None, classes="", source="s", target="t", weight=1 / (seeds * nets)
    )
    spread = np.linalg.norm([*draws.values()])
    return [side for _, side in fits.groupby("method")], 100 * stats.norm.cdf(
        (0.5 + gains) / spread
    )


SCENES = {
    "3 seeds": (3, 1, 800, 0.05, 0, 0.3),
    "2 seeds that differ much": (2, 1, 800, 0.2, 0, 0.1),
    "20 seeds on 100 test images": (20, 1, 100, 0.01, 0, 0.6),
    "3 nets that differ much, 5 seeds": (5, 3, 1000, 0.02, 0.15, 0.1),
    "noise alone, 5 seeds": (5, 1, 300, 0, 0, 0),
}


@pytest.mark.parametrize("scene", SCENES)
def test_intervals_cover_and_equal_methods_are_seldom_called_different(scene):
    random, covered, alarms = np.random.default_rng(0), [], []
    for _ in range(SIMULATIONS):
        gains = np.array([0.0] * (1 + RIVALS) + [0.3])
        (baseline, *equals, better), truths = simulated(random, gains, *SCENES[scene])
        found = interval(difference(better, baseline))
        error = abs(found.contrast.difference - (truths[-1] - truths[0]))
        covered.append(error <= found.half_width)
        family = intervals({(0, n): difference(side, baseline) for n, side in enumerate(equals)})
        alarms.append(any(abs(i.contrast.difference) > i.half_width for i in family.values()))
    print(f"\n{scene}: covered {np.mean(covered):.1%}, false alarms {np.mean(alarms):.1%}")
    assert np.mean(covered) >= 0.93
    assert np.mean(alarms) <= 0.06


def found_in(differences):
    """The errors and the half-widths, of differences by task, rival and seed."""
    family = {
        place: Contrast(differences[place].mean(), differences[place], {}, 0, 0)
        for place in np.ndindex(differences.shape[:2])
    }
    widths = [found.half_width for found in intervals(family).values()]
    return differences.mean(2), np.reshape(widths, differences.shape[:2])


# Each task's noise, and that of the baseline and of each of 8 rivals. Then the least power.
EQUAL = [1] * 9
DESIGNS = {
    "1 task": ([1], EQUAL, 0.65),
    "1 task, a noisy rival": ([1], [1] * 8 + [5], 0.35),
    "1 task, four noisy rivals": ([1], [1] * 5 + [5] * 4, 0.05),
    "1 task, a noisy baseline": ([1], [5] + [1] * 8, 0),
    "4 tasks": ([1] * 4, EQUAL, 0.65),
    "4 tasks, a noisy rival": ([1] * 4, [1] * 8 + [5], 0.55),
    "4 tasks, four noisy rivals": ([1] * 4, [1] * 5 + [5] * 4, 0.35),
    "4 tasks, a noisy baseline": ([1] * 4, [5] + [1] * 8, 0),
    "4 tasks, two of them noisy": ([1, 1, 5, 5], EQUAL, 0.65),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_three_seeds_tell_three_points_among_eight_rivals(design):
    (of_tasks, of_arms, least_power), random = DESIGNS[design], np.random.default_rng(0)
    noise, runs = np.outer(of_tasks, of_arms)[:, :, None] / 2**0.5, []
    for _ in range(5 * SIMULATIONS):
        arms = noise * random.normal(size=(len(of_tasks), 9, 3))
        runs.append(found_in(arms[:, 1:] - arms[:, :1]))
    errors, widths = np.moveaxis(runs, 1, 0)
    missed = abs(errors) > widths
    power, alarms = np.mean(3 + errors[:, 0, 0] > widths[:, 0, 0]), missed.any((1, 2)).mean()
    print(
        f"\n{design}: ±{np.median(widths[:, 0, 0]):.1f}, found {power:.1%}, false alarms "
        f"{alarms:.1%}, least coverage {1 - missed.mean(0).max():.1%}"
    )
    assert power >= least_power
    assert alarms <= 0.06 + (0.06 / len(runs)) ** 0.5  # and the simulation's standard error
    assert missed.mean(0).max() <= 0.07


@pytest.mark.parametrize(("rivals", "seeds"), [(2, 6), (8, 16)])
def test_a_noisy_rival_hardly_widens_the_interval_of_one_that_follows_the_baseline(rivals, seeds):
    differences = np.random.default_rng(0).normal(size=(1, rivals, seeds))
    differences[0, 0] /= 20
    [[close, noisy, *_]] = found_in(differences)[1]
    assert close < noisy / 5


@pytest.mark.parametrize("noise", [[1, 1, 1], [1, 1, 5], [5, 1, 1], [1, 1, 1, 5]])
def test_few_rivals_give_few_false_alarms_too(noise):
    random, alarms = np.random.default_rng(0), []
    for _ in range(5 * SIMULATIONS):
        arms = np.reshape(noise, (1, -1, 1)) * random.normal(size=(1, len(noise), 3))
        errors, widths = found_in(arms[:, 1:] - arms[:, :1])
        alarms.append((abs(errors) > widths).any())
    print(f"\n{noise}: false alarms {np.mean(alarms):.1%}")
    assert np.mean(alarms) <= 0.06 + (0.06 / len(alarms)) ** 0.5


def test_the_seeds_that_it_asks_for_tell_about_half_of_the_time():
    random, gains, scene = np.random.default_rng(1), np.array([0, 0.12]), (1, 3000, 0.1, 0, 0.1)

    def verdict(seeds):
        (baseline, better), _ = simulated(random, gains, seeds, *scene)
        return judged(interval(difference(better, baseline)), margin=1e-9)

    asked = [verdict(4)["more_seeds"] for _ in range(60)]
    seeds = 4 + int(np.median([count for count in asked if count]))
    assert 0.25 < np.mean([verdict(seeds)["verdict"] == "better" for _ in range(60)]) < 0.8


def test_with_countless_images_it_is_the_paired_t_interval():
    (first, second), _ = simulated(np.random.default_rng(2), np.zeros(2), 6, 1, 200_000, 0.3, 0, 0)
    expected = stats.ttest_rel(first["accuracy"], second["accuracy"]).confidence_interval()
    found = judged(interval(difference(first, second)))
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected), rel=1e-3)


def test_words_and_flags():
    means = {"none": 50, "l2": 70, "bss": 50.5, "l2sp": 20, "scratch": 40}
    rows = [
        {"method": method, "seed": seed, "accuracy": mean + (seed % 2) * (method == "bss")}
        | {"at_edge": "highest alpha" if method == "l2" and seed else ""}
        for method, mean in means.items()
        for seed in range(4)
    ]
    found = verdicts(fits_of(*rows), {"e": "none"}).set_index("method")
    assert found[["difference", "verdict", "flags"]].T.to_dict("list") == {
        "l2": [20, "better", "would go beyond the highest alpha of its grid in 3 of 4 fits"],
        "bss": [1, "can't tell", ""],
        "l2sp": [-30, "worse", "negative transfer"],
        "scratch": [-10, "worse", ""],
    }
    assert found["advice"]["bss"] == f"about {found['more_seeds']['bss']} more seeds would tell"
    assert set(found["comparisons"]) == {4}
    alone = verdicts(fits_of(*rows[::4]), {"e": "none"})
    assert set(alone["advice"]) == {"one seed gives no interval"}


def test_the_same_means_within_the_margin_and_not_only_unclear():
    rows = [
        {"method": method, "seed": seed, "accuracy": 50 + seed + gap * (-1) ** seed}
        for method, gap in {"none": 0, "l2": 0.1}.items()
        for seed in range(4)
    ]
    wide, narrow = (verdicts(fits_of(*rows), {"e": "none"}, margins={"e": m}) for m in (1, 0.1))
    assert wide[["verdict", "advice"]].values.tolist() == [["the same", "within 1 point"]]
    assert narrow["verdict"].tolist() == ["can't tell"]


def test_too_few_seeds_for_a_useful_interval_are_said_and_no_interval_is_given():
    scores = {"none": (50, 50), "l2": (70, 45)}
    rows = [{"method": m, "seed": s, "accuracy": scores[m][s]} for m in scores for s in (0, 1)]
    [row] = verdicts(fits_of(*rows), {"e": "none"}).to_dict("records")
    assert np.isnan([row["low"], row["high"]]).all()
    assert row["advice"].startswith("too few seeds for a useful interval; about ")


def test_rounding_never_tells_equal_fits_apart():
    random = np.random.default_rng(0)
    for _ in range(20):
        scores = list(enumerate(random.uniform(1, 99, 5)))
        rows = [{"method": m, "seed": s, "accuracy": a} for m in ("none", "l2") for s, a in scores]
        [advice] = verdicts(fits_of(*rows), {"e": "none"})["advice"]
        assert advice == "they get the same images right"


def test_checkpoints_and_variants_get_verdicts_too():
    rows = [
        {"checkpoint": name, "variant": variant, "seed": seed, "accuracy": score + gain}
        for name, score in {"0": 20, "10": 60, "best": 40}.items()
        for variant, gain in {"lr=1": 0, "lr=2": 10}.items()
        for seed in range(3)
    ]
    found = verdicts(fits_of(*rows), {"e": "none"}).query("headline")
    assert found[["compared", "against", "difference", "verdict"]].round(6).values.tolist() == [
        ["lr=2", "lr=1", 10, "better"],
        ["epoch 0", "best epoch", -20, "worse"],
        ["epoch 10", "best epoch", 20, "better"],
    ]


def test_a_table_bolds_only_what_is_distinguishable(workdir):
    content = study(methods=["l2sp", "l2", "none"], baseline="l2sp", seeds=4, spc=10)
    content["experiments"]["main"]["alpha"] = {"l2sp": 1e30, "l2": 1e30}
    content["experiments"]["main"]["recipe"] |= {"epochs": 8}
    run(content, "table2")
    *_, row, _, caption = Path("results/mini/tables/table2.md").read_text().splitlines()
    assert ["**" in cell for cell in row.split("|")[2:-1]] == [False, False, True]
    assert "Bold: distinguishably better than L2-SP" in caption
    assert Path("results/mini/tables/table2.tex").read_text().count(r"\textbf") == 1
