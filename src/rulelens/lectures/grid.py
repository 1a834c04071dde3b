"""Compare video frames on a coarse grid of cells.

A frame is first shrunk to a *thumbnail* of fixed size. A *mask* has a boolean for each cell of the grid, and a
`CellBox` is a rectangle of cells.
"""

from collections.abc import Iterable

import numpy as np
from PIL import Image
from scipy import ndimage

# The grid has the proportions 16:9, and each cell is a square of the thumbnail's pixels.
GRID_ROWS = 45
GRID_COLUMNS = 80
_CELL_PIXELS = 8
THUMBNAIL_SHAPE = (GRID_ROWS * _CELL_PIXELS, GRID_COLUMNS * _CELL_PIXELS)

# A cell is marked if at least this many of its pixels are.
_MIN_MARKED_PIXELS = 4
# Compression alone can change a pixel by this many grey levels.
_NOISE_LEVELS = 20
# Neighbouring pixels differ by more than this at the edge of a letter or line.
_EDGE_LEVELS = 40
# An edge is gone if less than this is left of it. Dimmed text keeps more.
_ERASED_EDGE_LEVELS = 5
# A mouse pointer or a page number is at most this many cells across.
_POINTER_CELLS = 3

# The rows and the columns of the grid that a rectangle covers.
CellBox = tuple[slice, slice]


def make_thumbnail(grey: np.ndarray) -> np.ndarray:
    """Shrink a grey frame to `THUMBNAIL_SHAPE`, as signed integers so that thumbnails can be subtracted."""
    height, width = THUMBNAIL_SHAPE
    picture = Image.fromarray(grey).resize((width, height), Image.Resampling.BOX, reducing_gap=1)
    return np.asarray(picture).astype(np.int16)


def empty_mask() -> np.ndarray:
    """Return a mask with no cell marked."""
    return np.zeros((GRID_ROWS, GRID_COLUMNS), bool)


def mask_of_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return the cells in which several of a thumbnail's pixels are marked."""
    by_cell_row = pixels.view(np.uint8).reshape(GRID_ROWS, _CELL_PIXELS, -1).sum(axis=1, dtype=np.uint8)
    counts = by_cell_row.reshape(GRID_ROWS, GRID_COLUMNS, _CELL_PIXELS).sum(axis=2)
    return np.asarray(counts >= _MIN_MARKED_PIXELS)


def mask_of_boxes(boxes: Iterable[CellBox]) -> np.ndarray:
    """Return the cells that lie in these boxes."""
    mask = empty_mask()
    for box in boxes:
        mask[box] = True
    return mask


def dilate(mask: np.ndarray, distance: int = 1) -> np.ndarray:
    """Return the cells that are at most ``distance`` cells from a marked one."""
    return np.asarray(ndimage.maximum_filter(mask, 2 * distance + 1, mode="constant"))


def cluster_boxes(mask: np.ndarray) -> list[CellBox]:
    """Return the bounding box of each cluster of marked cells that is larger than a mouse pointer."""
    if not mask.any():
        return []
    # Dilation joins cells that nearly touch into one cluster, but does not count towards its size.
    labels, _ = ndimage.label(dilate(mask))
    boxes = ndimage.find_objects(labels * mask)
    return [box for box in boxes if max(mask[box].shape) > _POINTER_CELLS]


def changed_pixels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the pixels in which two thumbnails differ by more than noise."""
    return np.abs(first - second) > _NOISE_LEVELS


def changed_cells(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cells in which two thumbnails differ by more than noise."""
    return mask_of_pixels(changed_pixels(first, second))


def erased_cells(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the cells that lost edges between two thumbnails. Adding, dimming or recolouring erases nothing."""
    erased = np.zeros(before.shape, bool)
    for old_slope, new_slope in zip(_slopes(before), _slopes(after), strict=True):
        was_edge = np.abs(old_slope) > _EDGE_LEVELS
        remaining_slope = new_slope * np.sign(old_slope)
        erased |= was_edge & (remaining_slope < _ERASED_EDGE_LEVELS)
    return mask_of_pixels(erased)


def cells_with_edges(thumbnail: np.ndarray) -> np.ndarray:
    """Return the cells that hold edges, as text and drawings do and a plain background does not."""
    return erased_cells(thumbnail, np.zeros_like(thumbnail))


def _slopes(thumbnail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's difference from the pixel below it, and from the pixel to its right."""
    vertical = np.diff(thumbnail, axis=0, append=thumbnail[-1:])
    horizontal = np.diff(thumbnail, axis=1, append=thumbnail[:, -1:])
    return vertical, horizontal
