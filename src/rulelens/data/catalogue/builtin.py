"""Data sets that need no download: those that ship with scikit-learn, and generated ones."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

# The column that holds the class in the data sets of the catalogue.
LABEL = "label"

# A tic-tac-toe board is a string with a character for each of these squares.
_SQUARES = (
    *("top_left", "top_middle", "top_right"),
    *("middle_left", "middle_middle", "middle_right"),
    *("bottom_left", "bottom_middle", "bottom_right"),
)
_BLANK = "b"
_TURNS = "xoxoxoxox"
_WINNING_LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))

# The MONK's problems (Thrun et al., 1991) classify robots that have these attributes.
_ROBOT_ATTRIBUTES = {
    "head_shape": ("round", "square", "octagon"),
    "body_shape": ("round", "square", "octagon"),
    "is_smiling": ("yes", "no"),
    "holding": ("sword", "balloon", "flag"),
    "jacket_color": ("red", "yellow", "green", "blue"),
    "has_tie": ("yes", "no"),
}

_XOR_ROWS = 1000
_XOR_FEATURES = 10
_XOR_SEED = 0

_FRIEDMAN_ROWS = 2000
_FRIEDMAN_SEED = 0


def _from_scikit_learn(name: str) -> pd.DataFrame:
    from sklearn import datasets

    loader = getattr(datasets, f"load_{name}")
    bunch = loader(as_frame=True)
    class_names = np.asarray(bunch.target_names)
    return bunch.data.assign(**{LABEL: class_names[bunch.target]})


def _with_binary_label(features: pd.DataFrame, is_positive: pd.Series) -> pd.DataFrame:
    return features.assign(**{LABEL: np.where(is_positive, "positive", "negative")})


def _tic_tac_toe() -> pd.DataFrame:
    """Return every board on which a game that x began can end. It is positive if x has won (Aha, 1991)."""
    open_boards = {_BLANK * len(_SQUARES)}
    won_boards: set[str] = set()
    for player in _TURNS:
        boards = _after_one_move(open_boards, player)
        won_boards |= {board for board in boards if _has_won(board, player)}
        open_boards = boards - won_boards

    # The boards that are still open after the last turn are draws.
    final_boards = sorted(won_boards | open_boards)
    features = pd.DataFrame([list(board) for board in final_boards], columns=_SQUARES)
    x_has_won = pd.Series([_has_won(board, "x") for board in final_boards])
    return _with_binary_label(features, x_has_won)


def _after_one_move(boards: set[str], player: str) -> set[str]:
    following = set()
    for board in boards:
        for square, content in enumerate(board):
            if content == _BLANK:
                following.add(board[:square] + player + board[square + 1 :])
    return following


def _has_won(board: str, player: str) -> bool:
    return any(board[first] == board[second] == board[third] == player for first, second, third in _WINNING_LINES)


def _all_robots() -> pd.DataFrame:
    return pd.DataFrame(product(*_ROBOT_ATTRIBUTES.values()), columns=list(_ROBOT_ATTRIBUTES))


def _monks1() -> pd.DataFrame:
    robots = _all_robots()
    shapes_match = robots["head_shape"] == robots["body_shape"]
    has_red_jacket = robots["jacket_color"] == "red"
    return _with_binary_label(robots, shapes_match | has_red_jacket)


def _monks2() -> pd.DataFrame:
    robots = _all_robots()
    first_values = [values[0] for values in _ROBOT_ATTRIBUTES.values()]
    first_value_count = (robots == first_values).sum(axis=1)
    return _with_binary_label(robots, first_value_count == 2)


def _monks3() -> pd.DataFrame:
    """Return the third problem, without the label noise of its published training set."""
    robots = _all_robots()
    is_green_with_sword = (robots["jacket_color"] == "green") & (robots["holding"] == "sword")
    is_neither_blue_nor_octagon = (robots["jacket_color"] != "blue") & (robots["body_shape"] != "octagon")
    return _with_binary_label(robots, is_green_with_sword | is_neither_blue_nor_octagon)


def _xor() -> pd.DataFrame:
    """Return uniform features, of which the first two decide the class."""
    values = np.random.default_rng(_XOR_SEED).random((_XOR_ROWS, _XOR_FEATURES))
    features = pd.DataFrame(values).add_prefix("x")
    return _with_binary_label(features, (features["x0"] > 0.5) ^ (features["x1"] > 0.5))


def _diabetes() -> pd.DataFrame:
    """Return the patients of Efron et al. (2004), in the units in which they were measured."""
    from sklearn.datasets import load_diabetes

    bunch = load_diabetes(as_frame=True, scaled=False)
    return bunch.data.assign(progression=bunch.target)


def _friedman(problem: int, noise: float) -> pd.DataFrame:
    """Return one of the problems of Friedman (1991), with normal noise of this standard deviation."""
    from sklearn import datasets

    generate = getattr(datasets, f"make_friedman{problem}")
    values, numbers = generate(_FRIEDMAN_ROWS, noise=noise, random_state=_FRIEDMAN_SEED)
    return pd.DataFrame(values).add_prefix("x").assign(y=numbers)


BUILT_IN: dict[str, Callable[[], pd.DataFrame]] = {
    "iris": partial(_from_scikit_learn, "iris"),
    "wine": partial(_from_scikit_learn, "wine"),
    "breast_cancer": partial(_from_scikit_learn, "breast_cancer"),
    "digits": partial(_from_scikit_learn, "digits"),
    "tic_tac_toe": _tic_tac_toe,
    "monks1": _monks1,
    "monks2": _monks2,
    "monks3": _monks3,
    "xor": _xor,
}
# The sets whose target is a number to predict. It is their last column, and names the rules' answer.
BUILT_IN_NUMBERS: dict[str, Callable[[], pd.DataFrame]] = {
    "diabetes": _diabetes,
    "friedman1": partial(_friedman, 1, noise=1),
    # In these two, the noise has about a third of the signal's standard deviation.
    "friedman2": partial(_friedman, 2, noise=125),
    "friedman3": partial(_friedman, 3, noise=0.1),
}
