"""Where the frames of a video differ, on a coarse grid, and which of the differences are lasting motion."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat

import numpy as np
from PIL import Image
from scipy import ndimage

from rulelens.lectures.recording import FRAME_RATE

ROWS, COLUMNS, CELL = 45, 80, 8
NOISE = 20  # Grey levels by which compression alone may move a pixel.
EDGE = 40  # Grey levels between the neighbouring pixels of a stroke.
POINTER = 3  # Cells across that a mouse pointer or a page number covers.
REACH = 6  # Cells that a speaker may travel between two samples.
MOTION_STEPS = 4 * FRAME_RATE  # No transition between slides lasts this long.

Box = tuple[slice, slice]


@dataclass
class Frame:
    """One sample of the video; the masks have an entry for each cell of the grid."""

    time: float
    grey: np.ndarray
    small: np.ndarray
    changed: list[Box]  # Since the sample before.
    stirred: np.ndarray  # Within reach of the changes that look like movement.
    moving: np.ndarray  # Part of a speaker's inset, an animation or a film.
    settled: bool = False  # Apart from the moving cells, it stays as it is for a second.

    @property
    def off_slide(self) -> bool:
        """Whether most of the picture moves, as when the camera is on the speaker or the hall."""
        return bool(self.moving.mean() > 0.7)


def no_cells() -> np.ndarray:
    """Return an empty mask."""
    return np.zeros((ROWS, COLUMNS), bool)


def grown(mask: np.ndarray, by: int = 1) -> np.ndarray:
    """Add the cells that lie near those of the mask."""
    return np.asarray(ndimage.maximum_filter(mask, 2 * by + 1, mode="constant"))


def patches(mask: np.ndarray) -> list[Box]:
    """Return the bounding box of each cluster of cells that is larger than a mouse pointer."""
    if not mask.any():
        return []
    boxes = ndimage.find_objects(ndimage.label(grown(mask))[0] * mask)
    return [box for box in boxes if max(mask[box].shape) > POINTER]


def filled(boxes: Iterable[Box]) -> np.ndarray:
    """Return the mask of the cells in these boxes."""
    mask = no_cells()
    for box in boxes:
        mask[box] = True
    return mask


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cells in which two small frames differ."""
    return _cells(np.abs(first - second) > NOISE)


def erased(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the cells that have lost strokes. Adding, dimming or recolouring something erases nothing."""
    pixels = np.zeros(before.shape, bool)
    for old, new in zip(_slopes(before), _slopes(after), strict=True):
        pixels |= (np.abs(old) > EDGE) & (new * np.sign(old) < EDGE // 8)
    return _cells(pixels)


def inked(small: np.ndarray) -> np.ndarray:
    """Return the cells that hold strokes."""
    return erased(small, np.zeros_like(small))


def watch(greys: Iterable[np.ndarray]) -> Iterator[Frame]:
    """Describe each frame in the light of the few seconds around it, which are all that is held in memory."""
    window: deque[Frame | None] = deque([None] * (2 * MOTION_STEPS), maxlen=2 * MOTION_STEPS + 1)
    for newest in chain(_frames(greys), repeat(None, MOTION_STEPS)):
        window.append(newest)
        if frame := window[MOTION_STEPS]:
            frame.moving = _lasting(window)
            ahead = [later for later in islice(window, MOTION_STEPS + 1, MOTION_STEPS + 1 + FRAME_RATE) if later]
            changes = (patches(differences(frame.small, later.small) & ~frame.moving) for later in ahead)
            frame.settled = len(ahead) == FRAME_RATE and not frame.off_slide and not any(changes)
            yield frame


def _frames(greys: Iterable[np.ndarray]) -> Iterator[Frame]:
    previous = None
    recent = deque([np.zeros((ROWS * CELL, COLUMNS * CELL), bool)] * 2, maxlen=2)
    for index, grey in enumerate(greys):
        picture = Image.fromarray(grey).resize((COLUMNS * CELL, ROWS * CELL), Image.Resampling.BOX, reducing_gap=1)
        small = np.asarray(picture).astype(np.int16)
        pixels = np.abs(small - (small if previous is None else previous)) > NOISE
        changed = patches(_cells(pixels))
        # What moves changes the same pixels again, which lines that appear one by one do not.
        again = _cells(pixels & (recent[0] | recent[1]))
        stirred = filled(box for box in changed if again[box].any())
        yield Frame(index / FRAME_RATE, grey, small, changed, grown(stirred, REACH), no_cells())
        previous = small
        recent.append(pixels)


def _lasting(window: Sequence[Frame | None]) -> np.ndarray:
    """Return the areas that change for ``MOTION_STEPS`` on end, single pauses apart, around the middle frame."""
    stirred = np.array([frame.stirred if frame else no_cells() for frame in window])
    stirred[1:-1] |= stirred[:-2] & stirred[2:]
    runs = [stirred[start : start + MOTION_STEPS].all(axis=0) for start in range(1, MOTION_STEPS + 2)]
    restless = np.any(runs, axis=0)
    # Text that changes beside an inset reaches out of the restless area, so it is not taken for part of it.
    inside = [box for frame in window if frame for box in frame.changed if restless[box].mean() > 0.7]
    return filled(patches(filled(inside)))


def _slopes(small: np.ndarray) -> list[np.ndarray]:
    return [np.diff(small, axis=0, append=small[-1:]), np.diff(small, axis=1, append=small[:, -1:])]


def _cells(pixels: np.ndarray) -> np.ndarray:
    counts = pixels.view(np.uint8).reshape(ROWS, CELL, -1).sum(axis=1, dtype=np.uint8)
    return np.asarray(counts.reshape(ROWS, COLUMNS, CELL).sum(axis=2) >= 4)
