"""Time limits for searches."""

import math
import time
from collections.abc import Callable

# The share of the time that may pass before the clock starts to count as progress. A job that keeps ahead of the
# clock is thus never hurried, so a generous time limit gives the same result as none.
_GRACE_SHARE = 0.25


class Deadline:
    """The moment at which a search must return the best that it has found.

    Parameters
    ----------
    seconds : float, optional
        The time from now. Without it, the deadline never passes.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.perf_counter() + seconds

    @property
    def remaining(self) -> float:
        """The seconds left, or infinity if there is no limit."""
        return max(self._end - time.perf_counter(), 0.0)

    @property
    def passed(self) -> bool:
        """Whether the time is up."""
        return time.perf_counter() >= self._end

    def share(self, fraction: float) -> "Deadline":
        """Return the deadline for one step of the work, which may use this fraction of the time left."""
        return Deadline(self.remaining * fraction)

    def progress(self) -> Callable[[float], float]:
        """Start timing a job that follows a schedule, such as a falling temperature.

        Returns
        -------
        callable
            Takes the share of the job's steps that are done, and returns how far along its schedule the job should
            be, from 0 to 1. That is the same share, unless the job must skip ahead to end by the deadline.
        """
        total_seconds = self.remaining

        def position_in_schedule(share_done: float) -> float:
            time_used = self._share_used(total_seconds)
            position_by_clock = (time_used - _GRACE_SHARE) / (1 - _GRACE_SHARE)
            return max(share_done, position_by_clock)

        return position_in_schedule

    def _share_used(self, total_seconds: float) -> float:
        """Return the share that has passed of the last ``total_seconds`` before the deadline."""
        if total_seconds == math.inf:
            return 0.0
        if self.passed:
            return 1.0
        return 1 - self.remaining / total_seconds
