"""Data sets that need no network: four that ship with scikit-learn, and five that are generated."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

LABEL = "label"

_SQUARES = [f"{row}_{column}" for row in ("top", "middle", "bottom") for column in ("left", "middle", "right")]
_LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))

# The robots of the MONK's problems (Thrun et al., 1991).
_ROBOT = {
    "head_shape": ("round", "square", "octagon"),
    "body_shape": ("round", "square", "octagon"),
    "is_smiling": ("yes", "no"),
    "holding": ("sword", "balloon", "flag"),
    "jacket_color": ("red", "yellow", "green", "blue"),
    "has_tie": ("yes", "no"),
}


def _bundled(name: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return bunch.data.assign(**{LABEL: np.asarray(bunch.target_names)[bunch.target]})


def _tic_tac_toe() -> pd.DataFrame:
    """Every board on which a game that x began can end; it is positive if x has won."""
    boards, endings = {"b" * 9}, dict[str, str]()
    for mark in "xoxoxoxox":
        boards = {board[:i] + mark + board[i + 1 :] for board in boards for i in range(9) if board[i] == "b"}
        won = {board for board in boards if any(board[a] == board[b] == board[c] == mark for a, b, c in _LINES)}
        endings |= dict.fromkeys(won, "positive" if mark == "x" else "negative")
        boards -= won
    endings |= dict.fromkeys(boards, "negative")
    return pd.DataFrame([(*board, label) for board, label in sorted(endings.items())], columns=[*_SQUARES, LABEL])


def _monks(problem: int) -> pd.DataFrame:
    """All 432 robots, labelled without noise."""
    robots = pd.DataFrame(product(*_ROBOT.values()), columns=list(_ROBOT))
    head, body, _, holding, jacket, _ = (robots[name] for name in _ROBOT)
    concepts = {
        1: (head == body) | (jacket == "red"),
        2: (robots == [values[0] for values in _ROBOT.values()]).sum(axis=1) == 2,
        3: ((jacket == "green") & (holding == "sword")) | ((jacket != "blue") & (body != "octagon")),
    }
    return robots.assign(**{LABEL: np.where(concepts[problem], "positive", "negative")})


def _xor() -> pd.DataFrame:
    """Ten uniform features, of which the first two decide the class."""
    values = np.random.default_rng(0).random((1000, 10))
    labels = np.where((values[:, 0] > 0.5) != (values[:, 1] > 0.5), "positive", "negative")
    return pd.DataFrame(values).add_prefix("x").assign(**{LABEL: labels})


BUILT_IN: dict[str, Callable[[], pd.DataFrame]] = {
    **{name: partial(_bundled, name) for name in ("iris", "wine", "breast_cancer", "digits")},
    "tic_tac_toe": _tic_tac_toe,
    **{f"monks{problem}": partial(_monks, problem) for problem in (1, 2, 3)},
    "xor": _xor,
}
