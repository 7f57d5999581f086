"""The clock tells a search how much time it has left."""

import time
from math import ceil

from headstart.errors import InputError
from headstart.study.comparing import OTHER_STEPS_SECONDS

# Of the time, the most that passes of the sources over all the images may take.
PASSES_SHARE = 0.8


class Clock:
    def __init__(self, minutes: float, packing_seconds: float) -> None:
        self.minutes, self._spent = minutes, OTHER_STEPS_SECONDS + packing_seconds
        self.whole = 60 * minutes - self._spent
        self._end = time.monotonic() + self.whole

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def allows_a_pass(self, seconds: float) -> bool:
        return seconds <= PASSES_SHARE * self.whole

    def too_short(self, seconds: float, images: int) -> InputError:
        """Refuses a pass that would take so long. The margin is for a slower machine next time."""
        needed = ceil(1.2 * (self._spent + seconds / PASSES_SHARE) / 60)
        return InputError(
            f"even the quickest source needs about {needed} minutes for these {images:,} images on "
            f"this machine, and the limit is {self.minutes:g}. Give it --minutes {needed} or more."
        )
