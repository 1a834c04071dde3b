"""Tell lasting motion in a video, such as a speaker's inset or a film, from changes to the slide itself."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat

import numpy as np

from rulelens.lectures import grid
from rulelens.lectures.grid import CellBox
from rulelens.lectures.recording import FRAME_RATE

# Change that goes on for this many frames is motion. No transition between slides lasts four seconds.
_MOTION_FRAMES = 4 * FRAME_RATE
# A speaker can travel this many cells between two frames.
_REACH_CELLS = 6
# A pixel that changed within this many earlier frames, and changes again, suggests movement.
_RECENT_FRAMES = 2
# A change belongs to a moving area if more than this share of its box lies in the area.
_MIN_SHARE_INSIDE = 0.7
# If more than this share of the picture moves, it shows no slide.
_MAX_MOVING_SHARE = 0.7


@dataclass
class VideoFrame:
    """One sampled frame of a video, and what changes in it.

    Attributes
    ----------
    time
        The seconds since the start.
    grey, thumbnail
        The picture, at full size and shrunk for the grid.
    changes
        The areas that have changed since the frame before.
    near_movement
        A mask of the cells within a speaker's reach of the changes that look like movement.
    moving
        A mask of the cells in lasting motion: a speaker's inset, an animation or a film.
    is_stable
        Whether the picture stays as it is for the next second, apart from the moving cells.
    """

    time: float
    grey: np.ndarray
    thumbnail: np.ndarray
    changes: list[CellBox]
    near_movement: np.ndarray
    moving: np.ndarray = field(default_factory=grid.empty_mask)
    is_stable: bool = False

    @property
    def is_off_slide(self) -> bool:
        """Whether most of the picture moves, as when the camera is on the speaker or the hall."""
        return bool(self.moving.mean() > _MAX_MOVING_SHARE)


def analyse_motion(greys: Iterable[np.ndarray]) -> Iterator[VideoFrame]:
    """Yield a `VideoFrame` for each grey picture of a video.

    Each is judged in a sliding window of a few seconds on either side, and only that window is held in memory.
    """
    # None stands for the time before the start of the video and after its end.
    middle = _MOTION_FRAMES
    window: deque[VideoFrame | None] = deque(repeat(None, 2 * middle), maxlen=2 * middle + 1)
    for newest in chain(_frames_with_changes(greys), repeat(None, middle)):
        window.append(newest)
        frame = window[middle]
        if frame is None:
            continue
        frame.moving = _lasting_motion(window)
        next_second = islice(window, middle + 1, middle + 1 + FRAME_RATE)
        frame.is_stable = not frame.is_off_slide and all(_is_unchanged(frame, later) for later in next_second)
        yield frame


def _frames_with_changes(greys: Iterable[np.ndarray]) -> Iterator[VideoFrame]:
    """Compare each frame with those just before it."""
    previous = None
    recently_changed: deque[np.ndarray] = deque(maxlen=_RECENT_FRAMES)
    for index, grey in enumerate(greys):
        thumbnail = grid.make_thumbnail(grey)
        if previous is None:
            previous = thumbnail
        changed = grid.changed_pixels(thumbnail, previous)
        changes = grid.cluster_boxes(grid.mask_of_pixels(changed))

        # What moves changes the same pixels again, which lines that appear one by one do not.
        changed_before = np.zeros(grid.THUMBNAIL_SHAPE, bool)
        for earlier in recently_changed:
            changed_before |= earlier
        changed_again = grid.mask_of_pixels(changed & changed_before)
        movement = grid.mask_of_boxes(box for box in changes if changed_again[box].any())

        yield VideoFrame(index / FRAME_RATE, grey, thumbnail, changes, grid.dilate(movement, _REACH_CELLS))
        previous = thumbnail
        recently_changed.append(changed)


def _lasting_motion(window: Sequence[VideoFrame | None]) -> np.ndarray:
    """Return the cells that are in lasting motion at the middle frame of the window."""
    near_movement = np.array([grid.empty_mask() if frame is None else frame.near_movement for frame in window])
    # A pause of one frame does not end a motion.
    near_movement[1:-1] |= near_movement[:-2] & near_movement[2:]

    # These runs of frames include the middle one, or start just after it.
    always_near = grid.empty_mask()
    for start in range(1, _MOTION_FRAMES + 2):
        always_near |= near_movement[start : start + _MOTION_FRAMES].all(axis=0)

    # Text that changes beside an inset reaches out of that area, and so is not taken for part of the inset.
    changes_inside = []
    for frame in window:
        if frame is not None:
            changes_inside += [box for box in frame.changes if always_near[box].mean() > _MIN_SHARE_INSIDE]
    moving_areas = grid.cluster_boxes(grid.mask_of_boxes(changes_inside))
    return grid.mask_of_boxes(moving_areas)


def _is_unchanged(frame: VideoFrame, later: VideoFrame | None) -> bool:
    """Return whether the video goes on to a later frame that is the same outside the moving cells."""
    if later is None:
        return False
    changed = grid.changed_cells(frame.thumbnail, later.thumbnail) & ~frame.moving
    return not grid.cluster_boxes(changed)
