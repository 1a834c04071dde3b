"""Cut a video at its slide changes.

A slide ends when something on it is taken away. A line that is added, a pointer, a speaker's inset and a film that
plays on the slide take nothing away, so they never end one.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from PIL import Image

from rulelens.errors import InputError
from rulelens.lectures import motion
from rulelens.lectures.motion import COLUMNS, ROWS, Box, Frame
from rulelens.lectures.ocr import PrintedWord, as_text, read_words
from rulelens.lectures.recording import FRAME_RATE

FOOTER = ROWS * 85 // 100  # Captions, clocks and progress bars change below this row.
CENTRE = (slice(ROWS // 5, FOOTER), slice(COLUMNS // 3, -COLUMNS // 3))


class Slide(NamedTuple):
    """When a slide appears, and its text."""

    start: float
    text: str


class Still:
    """A settled frame, which is read only if its words are asked for."""

    def __init__(self, frame: Frame, language: str) -> None:
        self.frame, self.language = frame, language

    @cached_property
    def words(self) -> list[PrintedWord]:
        """The words outside the moving areas."""
        grey = self.frame.grey
        hidden = np.asarray(Image.fromarray(self.frame.moving).resize(grey.shape[::-1]))
        background = np.uint8(np.median(self.frame.small))
        return read_words(np.where(hidden, background, grey), self.language)

    def has_words_in(self, cells: np.ndarray) -> bool:
        """Whether the cells cover much of a clearly printed word."""
        for word in self.words:
            left, top, right, bottom = (np.array(word.box) * [COLUMNS, ROWS, COLUMNS, ROWS]).astype(int)
            if word.confidence > 70 and len(word.text) > 2 and cells[top : bottom + 1, left : right + 1].mean() > 0.2:
                return True
        return False

    @cached_property
    def blank(self) -> bool:
        """Whether it shows no more than a background or an empty template."""
        return not motion.patches((motion.inked(self.frame.small) & ~self.frame.moving)[CENTRE]) and not self.words


def find_slides(greys: Iterable[np.ndarray], language: str) -> Iterator[Slide]:
    """Yield the slides of a stream of frames, each read in its most complete state."""
    shown: Still | None = None
    start = 0.0
    animated = motion.no_cells()
    transition: list[tuple[float, int]] = []
    for frame in motion.watch(greys):
        if frame.off_slide:
            transition.clear()
        transition.append((frame.time, int((motion.filled(frame.changed) & ~frame.moving).sum())))
        if not frame.settled:
            continue
        animated |= frame.moving
        still = Still(frame, language)
        shown = shown or still
        changed = motion.differences(shown.frame.small, frame.small) & ~frame.moving
        if boxes := motion.patches(changed[:FOOTER]):
            lost = motion.erased(shown.frame.small, frame.small) & changed
            # Were a speaker's every stir taken for new content, the slide would be read again each time.
            added = any(not _at_a_side(box) or not lost[box].any() or shown.frame.moving[box].any() for box in boxes)
            if _replaced(shown, lost, animated) or (added and shown.blank and not still.blank):
                yield Slide(start, as_text(shown.words))
                shown, start, animated = still, _moment(transition), frame.moving.copy()
            elif added:
                shown = still
        transition.clear()
    if shown is None:
        raise InputError("the video shows no slide: the picture never stands still for a second")
    yield Slide(start, as_text(shown.words))


def _replaced(shown: Still, lost: np.ndarray, animated: np.ndarray) -> bool:
    """Whether the slide lost a picture or words, which are read only if the loss could be a speaker's or a film's."""
    if not all(map(_at_a_side, motion.patches((lost & ~animated)[:FOOTER]))):
        return True
    boxes = motion.patches(lost[:FOOTER])
    return bool(boxes) and shown.has_words_in(motion.filled(boxes))


def _at_a_side(box: Box) -> bool:
    return bool(box[1].stop <= 0.4 * COLUMNS or box[1].start >= 0.6 * COLUMNS)


def _moment(transition: list[tuple[float, int]]) -> float:
    """Return the middle of the first burst of change, which is the cut or the fade; later ones build the slide up."""
    most = max(cells for _, cells in transition)
    bursts = groupby(transition, lambda step: step[1] > 0.3 * most)
    burst = next((list(steps) for strong, steps in bursts if strong), transition[-1:])
    return (burst[0][0] + burst[-1][0] - 1 / FRAME_RATE) / 2
