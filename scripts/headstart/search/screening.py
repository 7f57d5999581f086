"""A search begins by screening the frozen sources, and by choosing a probe's sources and layers."""

from headstart.errors import InputError
from headstart.search.frozen_sources import FrozenSource, sizes_for, source_at
from headstart.search.heldout import Folds
from headstart.search.probes import Block, Screen
from headstart.search.searcher import SPEED_MARGIN, Searcher
from headstart.study.card import POOLED

# Shares of the whole time. A probe that is only to find mislabelled images gets the last.
SCREENING, CHOOSING, PROBE, CHECKING_LABELS = 0.07, 0.03, 0.4, 0.03
MOST_SCREENED = 1500
LEAST_TRAINED = 5000  # what training on a large set takes, in images that pass forwards
MANY_TO_TRAIN = 3000  # images
LARGER = 3  # times the parameters
# Of another's held-out loss. A smaller lead says little about what fine-tuning will give.
FAR_AHEAD = 0.7


class Affordable:
    """This finds each source's largest size that leaves time for a pass over the images. One that
    has time for none, of a large set, may still be trained on a part of it at the smallest."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher, self._images = searcher, len(searcher.target.train) + searcher.tests
        self._refused: list[FrozenSource] = []
        self._has_found = False

    def smallest_first(self) -> list[str]:
        return sorted(self._searcher.job.sources, key=self._searcher.weights_bytes)

    def _is_in_time(self, seconds_each: float) -> bool:
        return self._searcher.clock.allows_a_pass(self._images * seconds_each)

    def source(self, name: str) -> FrozenSource | None:
        searcher, job = self._searcher, self._searcher.job.sources[name]
        sizes, source = sizes_for(searcher.target.card(job).image_size), None
        for size in sizes:
            guess = source.seconds_each * (size / source.size) ** 2 if source else 0
            if size == sizes[-1] or self._is_in_time(guess):
                source = source_at(size, name, job, searcher.target, searcher.cache(name, size))
                to_do = 1 - source.reused / self._images
                if self._is_in_time(to_do * source.seconds_each) and searcher.allows([source]):
                    self._has_found = True
                    return source
                if not searcher.is_small_enough([source]):
                    break
        assert source is not None
        in_part = (searcher.tests + LEAST_TRAINED) * source.seconds_each
        if self._has_found and searcher.clock.allows_a_pass(in_part) and searcher.allows([source]):
            return source
        self._refused = [min([source, *self._refused], key=self._hopelessness)]
        searcher.note(f"a probe on {name}", remark=self._cause(source))
        return None

    def _hopelessness(self, source: FrozenSource) -> tuple[bool, float]:
        return not self._searcher.is_small_enough([source]), source.seconds_each

    def _cause(self, source: FrozenSource) -> str:
        searcher, job = self._searcher, self._searcher.job
        if not searcher.is_small_enough([source]):
            return f"over {job.max_parameters:g} million parameters"
        if not searcher.is_quick_enough([source]):
            return f"over {job.max_ms:g} ms for an image"
        return "too slow for the time"

    def refusal(self) -> InputError:
        searcher, [nearest] = self._searcher, self._refused
        if not searcher.is_small_enough([nearest]):
            return InputError(f"every source has {self._cause(nearest)}.")
        if not searcher.is_quick_enough([nearest]):
            return InputError(
                f"max_ms is {searcher.job.max_ms:g}, but even {nearest.title} needs "
                f"{SPEED_MARGIN * nearest.milliseconds:.1f} ms for an image on this machine."
            )
        return searcher.clock.too_short(self._images * nearest.seconds_each, self._images)


class Screening:
    """It tries a probe on each source, on as many images as its share of the time allows."""

    def __init__(self, searcher: Searcher, sources: list[FrozenSource]) -> None:
        seconds, each = SCREENING * searcher.clock.whole, sum(s.seconds_each for s in sources)
        self._searcher, self.sample = searcher, searcher.sample(min(MOST_SCREENED, seconds / each))
        self._screen = Screen(sources, self.sample)
        self.alone = {s: self._screen.at_best_strength([Block(s, POOLED)])[0] for s in sources}
        for source, result in self.alone.items():
            searcher.note(f"a probe on {source.title}", result, sources=[source])
        self.ranked = sorted(sources, key=lambda source: self.alone[source].cv_loss)

    def favours_training(self) -> bool:
        """Where large sources do little better than a small one, none knows such images. One that
        has no time for all the images is of no use to a probe."""
        smallest = min(self.ranked, key=lambda source: source.parameters)
        large = [each for each in self.ranked if each.parameters > LARGER * smallest.parameters]
        images = len(self._searcher.target.train) + self._searcher.tests
        in_time = [s for s in large if self._searcher.clock.allows_a_pass(images * s.seconds_each)]
        is_large_set = images * self.ranked[0].seconds_each > PROBE * self._searcher.clock.whole
        is_large_set &= len(self._searcher.target.train) > MANY_TO_TRAIN
        return (bool(large) or is_large_set) and not self.is_far_behind(smallest, in_time)

    def is_far_behind(self, source: FrozenSource, others: list[FrozenSource]) -> bool:
        loss = self.alone[source].cv_loss
        return any(self.alone[other].cv_loss < FAR_AHEAD * loss for other in others)

    def probe(self, *, is_exported: bool) -> tuple[list[Block], Folds]:
        """Returns the blocks to go on with, and the images that they have the time for."""
        searcher, clock, folds = self._searcher, self._searcher.clock, self._searcher.folds

        def seconds(chosen: set[FrozenSource]) -> float:
            passes = sum(source.unseen(folds.places) * source.seconds_each for source in chosen)
            return passes + is_exported * (searcher.to_test(chosen) + searcher.converting(chosen))

        until = clock.left - CHOOSING * clock.whole
        spare = min(until, (PROBE if is_exported else CHECKING_LABELS) * clock.whole)
        # The best source may take all the time, if it needs it.
        possible = [s for s in self.ranked if seconds({s}) <= (until if is_exported else spare)]
        if not possible and not is_exported:
            folds, possible = self.sample, self.ranked
        possible = possible or [min(self.ranked, key=lambda source: seconds({source}))]
        spare = max(spare, seconds({possible[0]}))

        def is_affordable(chosen: set[FrozenSource]) -> bool:
            return seconds(chosen) <= spare and (searcher.allows(chosen) or not is_exported)

        return self._screen.combine(possible, is_affordable, lambda: clock.left > until), folds
