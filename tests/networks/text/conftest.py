import numpy as np
import pytest

FILLERS = [
    "the",
    "plot",
    "cast",
    "was",
    "and",
    "very",
    "rather",
    "long",
    "slow",
    "score",
    "set",
    "in",
    "it",
    "is",
    "not",
]
VERDICTS = ["good", "not good", "bad", "fine"]


@pytest.fixture(scope="session")
def reviews():
    """Distinct texts, each with one verdict and one word of its own."""
    rng = np.random.default_rng(0)
    return [
        " ".join([*rng.choice(FILLERS, 3), VERDICTS[index % 4], *rng.choice(FILLERS, 3), f"name{index}"])
        for index in range(200)
    ]
