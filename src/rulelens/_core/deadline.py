"""Time limits for searches."""

import math
import time
from collections.abc import Callable


class Deadline:
    """The moment at which a search must hand over what it has; ``None`` seconds means never."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.perf_counter() + seconds

    @property
    def remaining(self) -> float:
        """Seconds left, which are infinite without a limit."""
        return max(self._end - time.perf_counter(), 0.0)

    @property
    def passed(self) -> bool:
        """Whether the time is up."""
        return time.perf_counter() >= self._end

    def share(self, fraction: float) -> "Deadline":
        """Return an earlier deadline that uses this fraction of the time left."""
        return Deadline(self.remaining * fraction)

    def progress(self) -> Callable[[float], float]:
        """Return a function from the share of a job that is done to its progress, hurried along to end in time."""
        seconds = self.remaining

        def hurried(done: float) -> float:
            used = 0.0 if seconds == math.inf else 1.0 if self.passed else 1 - self.remaining / seconds
            # The clock counts only once the job lags well behind it, so a generous limit changes nothing.
            return max(done, (used - 0.25) / 0.75)

        return hurried
