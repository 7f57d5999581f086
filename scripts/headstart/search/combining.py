"""One head joins a search's networks. Held-out images drop one only where there are enough."""

from math import ceil
from typing import NamedTuple

import torch

from headstart.data.splitting import Split
from headstart.export.calibration import Calibration
from headstart.export.outcomes import Exported
from headstart.inference.familiarity import Familiarity, familiarity_of, some_places
from headstart.jobs.fits import Fold
from headstart.models.classifier import Classifier, Member
from headstart.search.frozen_sources import FrozenSource
from headstart.search.heldout import Folds, HeldOut
from headstart.search.probes import RIDGE, Block, Fitting, Joined, JoinedProbe, sources_of
from headstart.search.screening import CHOOSING
from headstart.search.searcher import Searcher
from headstart.study.card import LAST_MAP, POOLED

# Of so many training images, the networks can spare some to be judged by.
MANY_IMAGES, HELD_OUT = 1000, 300
HEAD_IMAGES, HEAD_EACH_CLASS = 1000, 20  # on which a head for trained networks is fitted
STRENGTH = 0.3
PROBE_SHARE = 0.6  # of the features' weight, where a probe is joined by trained networks
# On the development sets, trained networks deserved this much more confidence than the probe.
SHARPER = 1.15
WORTHWHILE = 1.03  # times the held-out loss, without a network that is to be kept
MOST_SELF_TRAINED = 3000  # images, with and without labels


class Finalist(NamedTuple):
    joined: Joined
    fitting: Fitting
    held_out: HeldOut | None  # None if its networks have learnt from every image
    unlabelled: torch.Tensor | None = None  # the features of such images, to learn from too

    @classmethod
    def of(cls, joined: Joined, probe: JoinedProbe) -> "Finalist":
        return cls(joined, probe.fitting, probe.held_out)

    @property
    def sources(self) -> list[FrozenSource]:
        return sources_of(self.joined.blocks)

    def classifier(self, more: tuple[torch.Tensor, torch.Tensor] | None = None) -> Classifier:
        blocks = self.joined.blocks
        members = [
            Member(each.network, [b.tap for b in blocks if b.source is each], each.views)
            for each in self.sources
        ]
        return Classifier(members, *self.joined.head(self.fitting, self.unlabelled, more))

    def familiarity(self, split: Split) -> Familiarity:
        """It reads the frozen networks, or else the layers that training changes least."""
        blocks, folds = self.joined.blocks, self.joined.folds
        frozen = [not block.source.is_trained for block in blocks]
        early = [block.tap not in (POOLED, LAST_MAP) for block in blocks]
        used = next(filter(any, (frozen, early)), [True] * len(blocks))
        places = folds.places[some := some_places(len(folds.places))]
        features = [block.source.features(block.tap, places).numpy() for block in blocks]
        units = [split.units[place] for place in places.tolist()]
        return familiarity_of(features, used, folds.labels[some].tolist(), units)

    def exported(self, split: Split) -> Exported:
        quick = all(source.is_converted for source in self.sources)
        return Exported(self.classifier(), self.familiarity(split), quick)

    def only(self, sources: list[FrozenSource]) -> "Finalist":
        blocks = [block for block in self.joined.blocks if block.source in sources]
        joined, fitting = Joined(blocks, self.joined.folds), self.fitting
        if self.held_out is None:
            return Finalist(joined, fitting, None)
        return Finalist.of(joined, joined.cross_validated(fitting.kind, fitting.strength))


def head_images(searcher: Searcher, *, with_probe: bool) -> tuple[Folds, Fold | None]:
    """Returns the images for the head, and the fold that the networks must leave to judge it."""
    whole, count = searcher.folds, len(searcher.target.train)
    if count < MANY_IMAGES:
        return whole, None
    fold = Fold(0, max(10, ceil(count / HELD_OUT)))
    held = torch.tensor(searcher.target.split.held_out(*fold))
    taken = held.clone()
    taken[(whole if with_probe else searcher.sample(HEAD_IMAGES, HEAD_EACH_CLASS)).places] = True
    return whole.judged_by(held, taken), fold


def borrowed_calibration(probe: Joined) -> Calibration:
    calibration = probe.cross_validated(RIDGE, STRENGTH).fitting.calibration
    return calibration._replace(scale=SHARPER * calibration.scale)


def combined(
    searcher: Searcher,
    probe: Finalist | None,
    tuned: list[FrozenSource],
    folds: Folds,
    calibration: Calibration | None,
) -> Finalist:
    """`calibration` serves where the networks have learnt from all the images."""
    frozen = probe.joined.blocks if probe else []
    blocks = [block._replace(share=PROBE_SHARE / len(frozen)) for block in frozen]
    for source in tuned:
        share = (1 - PROBE_SHARE) / len(tuned) / len(source.taps)
        blocks += [Block(source, tap, share) for tap in source.taps]
    joined = Joined(blocks, folds)
    if calibration:
        return Finalist(joined, Fitting(RIDGE, STRENGTH, calibration), None)
    return Finalist.of(joined, joined.best(CHOOSING * searcher.clock.whole))


def pruned(searcher: Searcher, finalist: Finalist) -> Finalist:
    """Drops each network that adds next to nothing, the slowest first."""
    if (whole := finalist.held_out) is None:
        return finalist
    for source in sorted(finalist.sources, key=lambda each: -each.seconds_each):
        others = [each for each in finalist.sources if each is not source]
        if others and searcher.clock.left > searcher.to_end(finalist.sources):
            fewer = finalist.only(others)
            assert fewer.held_out is not None
            if fewer.held_out.cv_loss <= WORTHWHILE * whole.cv_loss:
                searcher.note(f"the same without {source.title}", fewer.held_out, "kept", others)
                finalist = fewer
    return finalist


def with_unlabelled(searcher: Searcher, finalist: Finalist) -> Finalist:
    """Its head also learns from as many of the unlabelled images as there is time for."""
    if not len(searcher.unlabelled):
        return finalist
    sources, joined = finalist.sources, finalist.joined
    seconds = searcher.clock.left - searcher.to_test(sources)
    in_time = int(seconds / sum(source.seconds_each for source in sources))
    room = MOST_SELF_TRAINED - len(searcher.target.train)
    count = min(len(searcher.unlabelled), in_time, room)
    if count < 1:
        cause = "there was no time" if room > 0 else "so many have labels that they add nothing"
        searcher.notes.append(f"The model learnt from none of them, since {cause}.")
        return finalist
    searcher.notes.append(f"The model learnt from {count:,} of them.")
    if finalist.fitting.kind != RIDGE:
        finalist = Finalist.of(joined, joined.best(0))
    return finalist._replace(unlabelled=joined.features_of(searcher.unlabelled[[*range(count)]]))
