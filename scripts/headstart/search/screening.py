"""A search's first half: which sources and layers its probe is to have."""

from pathlib import Path

from headstart.errors import InputError
from headstart.jobs.records import JOB_FILE, Finished, Tried
from headstart.jobs.specs import Context, Search
from headstart.search.clock import Clock
from headstart.search.heldout import Folds, HeldOut
from headstart.search.probes import Block, Screen
from headstart.search.views import View, affordable_view
from headstart.study.card import POOLED
from headstart.study.recipe import Recipe
from headstart.transfer.target import Images

# Shares of the whole time.
SCREENING, CHOOSING, KEPT_FOR_BASELINE = 0.2, 0.06, 0.12
MOST_SCREENED = 1500


class Searcher:
    def __init__(self, job: Search, context: Context, folder: Path) -> None:
        self.job, self.context, self.folder = job, context, folder
        packed = Finished.read(context.workspace.folder(job.pack) / JOB_FILE)
        self.clock = Clock(job.minutes, packed.seconds)
        recipe = Recipe(flip=job.flip, balance=job.balance)
        self.target = Images(job.pack, job.split, recipe, job.image_size, context)
        self.tests = len(self.target.split.scored.rows)
        self.folds = Folds.of(self.target.split, balance=job.balance)
        self.tried: list[Tried] = []

    def note(self, what: str, result: HeldOut | None = None, remark: str = "") -> None:
        accuracy, images = (result.accuracy, len(result.labels)) if result else (None, 0)
        self.tried.append(Tried(what=what, accuracy=accuracy, images=images, remark=remark))
        score = [f"{accuracy:.1f}% of {images:,} held-out images"] if result else []
        print(f"{what[0].upper()}{what[1:]}: {', '.join([*score, *filter(None, [remark])])}.")

    def views(self) -> list[View]:
        views, quickest, limit = [], float("inf"), self.job.max_parameters
        for name, source in self.job.sources.items():
            folder = self.context.workspace.folder(source)
            view, seconds = affordable_view(
                name, folder, self.target, self.clock, self.folder, self.context.save_minutes
            )
            quickest = min(quickest, seconds)
            if view is None:
                self.note(f"a probe on {name}", remark="too slow for the time")
            elif limit and sum(p.numel() for p in view.network.backbone.parameters()) > limit * 1e6:
                self.note(f"a probe on {name}", remark=f"over {limit:g} million parameters")
            else:
                views.append(view)
        if not views and self.clock.allows_a_pass(quickest):
            raise InputError(
                f"every source that is quick enough has over {limit:g} million parameters."
            )
        if not views:
            raise self.clock.too_short(quickest, len(self.target.train) + self.tests)
        return views

    def screen(self, views: list[View]) -> tuple[list[View], list[Block]]:
        """The views from best to worst, and the blocks to go on with."""
        clock, each = self.clock, sum(view.seconds_each for view in views)
        most = min(MOST_SCREENED, int(SCREENING * clock.whole / each))
        sample = Folds.of(self.target.split, most, balance=self.job.balance)
        screen = Screen(views, sample)
        alone = {view: screen.at_best_strength([Block(view, POOLED)])[0] for view in views}
        for view, result in alone.items():
            self.note(f"a probe on {view.title}", result)
        until = clock.left - CHOOSING * clock.whole
        spare = until - (CHOOSING + KEPT_FOR_BASELINE) * clock.whole

        def seconds(chosen: set[View]) -> float:
            return sum((view.unseen + self.tests) * view.seconds_each for view in chosen)

        ranked = sorted(views, key=lambda view: alone[view].loss)
        # The best source may take the baseline's time, if it needs it.
        possible = [view for view in ranked if seconds({view}) <= until]
        possible = possible or [min(views, key=lambda view: seconds({view}))]
        spare = max(spare, seconds({possible[0]}))
        return ranked, screen.combine(
            possible, lambda own: seconds(own) <= spare, lambda: clock.left > until
        )
