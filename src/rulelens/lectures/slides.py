"""Cut a video at its slide changes.

A slide ends when something on it is erased. A line that is added, a pointer, a speaker's inset and a film that
plays on the slide erase nothing, so they never end one.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from PIL import Image

from rulelens.errors import InputError
from rulelens.lectures import grid
from rulelens.lectures.grid import GRID_COLUMNS, GRID_ROWS, CellBox
from rulelens.lectures.motion import VideoFrame, analyse_motion
from rulelens.lectures.ocr import PrintedWord, as_text, read_words
from rulelens.lectures.recording import FRAME_RATE

# Captions, clocks and progress bars change in the bottom 15% of the picture, which starts at this row of the grid.
_FOOTER_ROW = GRID_ROWS * 85 // 100
# An empty template has nothing here: in the middle third, between the title and the footer.
_CENTRE = (slice(GRID_ROWS // 5, _FOOTER_ROW), slice(GRID_COLUMNS // 3, -GRID_COLUMNS // 3))
# A speaker's inset lies within this share of the width, from the left or from the right.
_SIDE_SHARE = 0.4
# A word is surely text, and no texture of a picture, if its confidence and its length are above these.
_CLEAR_WORD_CONFIDENCE = 70
_SHORT_WORD_LENGTH = 2
# A word is affected by a change that covers more than this share of it.
_MIN_WORD_OVERLAP = 0.2
# A frame is part of a cut or fade if it changes more than this share of the cells that the strongest frame changes.
_BURST_SHARE = 0.3


class Slide(NamedTuple):
    """The second at which a slide appears, and its text."""

    start: float
    text: str


class _SlideChange(Enum):
    """What has become of a slide between two stable frames."""

    NONE = auto()
    EXTENDED = auto()
    REPLACED = auto()


class _FrameActivity(NamedTuple):
    """The time of a frame, and how many of its cells have changed outside the moving areas."""

    time: float
    changed_cell_count: int


class _StableFrame:
    """A frame in which the slide stands still. OCR is slow, so its words are read only if they are asked for."""

    def __init__(self, frame: VideoFrame, language: str) -> None:
        self.frame = frame
        self._language = language

    @cached_property
    def words(self) -> list[PrintedWord]:
        """The words outside the moving areas."""
        height, width = self.frame.grey.shape
        moving_pixels = np.asarray(Image.fromarray(self.frame.moving).resize((width, height)))
        background = np.uint8(np.median(self.frame.thumbnail))
        return read_words(np.where(moving_pixels, background, self.frame.grey), self._language)

    @cached_property
    def is_blank(self) -> bool:
        """Whether it shows no more than a background or an empty template."""
        content = grid.cells_with_edges(self.frame.thumbnail) & ~self.frame.moving
        return not grid.cluster_boxes(content[_CENTRE]) and not self.words

    def has_words_in(self, mask: np.ndarray) -> bool:
        """Return whether the marked cells cover part of a clearly printed word."""
        for word in self.words:
            is_clear = word.confidence > _CLEAR_WORD_CONFIDENCE and len(word.text) > _SHORT_WORD_LENGTH
            if is_clear and mask[_cells_of(word)].mean() > _MIN_WORD_OVERLAP:
                return True
        return False


def find_slides(greys: Iterable[np.ndarray], language: str) -> Iterator[Slide]:
    """Yield the slides of a video, each read in its most complete state.

    Parameters
    ----------
    greys
        The video's grey frames, `FRAME_RATE` for each second.
    language
        Tesseract's language packs.
    """
    # The slide on show: its most complete state, when it appeared, and the cells that have been in motion on it.
    shown: _StableFrame | None = None
    start = 0.0
    ever_moving = grid.empty_mask()
    # The frames since the last stable one.
    transition: list[_FrameActivity] = []

    for frame in analyse_motion(greys):
        if frame.is_off_slide:
            transition.clear()
        changed = grid.mask_of_boxes(frame.changes) & ~frame.moving
        transition.append(_FrameActivity(frame.time, int(changed.sum())))
        if not frame.is_stable:
            continue

        ever_moving |= frame.moving
        current = _StableFrame(frame, language)
        if shown is None:
            shown = current
        change = _classify_change(shown, current, ever_moving)
        if change is _SlideChange.REPLACED:
            yield Slide(start, as_text(shown.words))
            start = _change_time(transition)
            ever_moving = frame.moving.copy()
        if change is not _SlideChange.NONE:
            shown = current
        transition.clear()

    if shown is None:
        raise InputError("the video shows no slide: the picture never stands still for a second")
    yield Slide(start, as_text(shown.words))


def _classify_change(shown: _StableFrame, current: _StableFrame, ever_moving: np.ndarray) -> _SlideChange:
    changed = grid.changed_cells(shown.frame.thumbnail, current.frame.thumbnail) & ~current.frame.moving
    changed_boxes = grid.cluster_boxes(changed[:_FOOTER_ROW])
    if not changed_boxes:
        return _SlideChange.NONE
    erased = grid.erased_cells(shown.frame.thumbnail, current.frame.thumbnail) & changed
    if _has_lost_content(shown, erased, ever_moving):
        return _SlideChange.REPLACED
    # If each small movement of a speaker counted as new content, the slide would be read again every time.
    if all(_may_be_speaker(box, erased, shown.frame) for box in changed_boxes):
        return _SlideChange.NONE
    # A blank slide is a slide of its own, and not the first state of the next one.
    if shown.is_blank and not current.is_blank:
        return _SlideChange.REPLACED
    return _SlideChange.EXTENDED


def _has_lost_content(shown: _StableFrame, erased: np.ndarray, ever_moving: np.ndarray) -> bool:
    """Return whether a picture or words were erased from the slide."""
    erased_where_still = (erased & ~ever_moving)[:_FOOTER_ROW]
    if not all(_is_at_side(box) for box in grid.cluster_boxes(erased_where_still)):
        return True
    # What is left could be a speaker or a film, so it counts only if there were words.
    erased_boxes = grid.cluster_boxes(erased[:_FOOTER_ROW])
    return bool(erased_boxes) and shown.has_words_in(grid.mask_of_boxes(erased_boxes))


def _may_be_speaker(box: CellBox, erased: np.ndarray, shown: VideoFrame) -> bool:
    """Return whether a change looks like a speaker who has shifted: it lies at a side, and erases something.

    A change to an area that was in motion does not count, because that area was hidden from the OCR.
    """
    return _is_at_side(box) and bool(erased[box].any()) and not shown.moving[box].any()


def _is_at_side(box: CellBox) -> bool:
    _, columns = box
    is_left = columns.stop <= _SIDE_SHARE * GRID_COLUMNS
    is_right = columns.start >= (1 - _SIDE_SHARE) * GRID_COLUMNS
    return bool(is_left or is_right)


def _cells_of(word: PrintedWord) -> CellBox:
    left, top, right, bottom = word.box
    rows = slice(int(top * GRID_ROWS), int(bottom * GRID_ROWS) + 1)
    columns = slice(int(left * GRID_COLUMNS), int(right * GRID_COLUMNS) + 1)
    return rows, columns


def _change_time(transition: list[_FrameActivity]) -> float:
    """Return the middle of the first burst of change. That is the cut or fade, and later bursts build the slide up."""
    threshold = _BURST_SHARE * max(frame.changed_cell_count for frame in transition)
    burst = transition[-1:]
    for is_strong, frames in groupby(transition, key=lambda frame: frame.changed_cell_count > threshold):
        if is_strong:
            burst = list(frames)
            break
    # A change happens between the frame that shows it and the frame before.
    burst_start = burst[0].time - 1 / FRAME_RATE
    return (burst_start + burst[-1].time) / 2
