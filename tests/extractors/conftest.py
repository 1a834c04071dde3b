"""Models for the contract suite."""

from types import SimpleNamespace

import numpy as np
import pytest

from rulelens.testing import samples


@pytest.fixture(scope="session")
def people():
    return samples.people()


@pytest.fixture(scope="session")
def posts():
    return samples.posts(word_count=3000)


@pytest.fixture(scope="session")
def reviews():
    """Short texts, and a function that likes those with one of two words."""
    rng = np.random.default_rng(0)
    words = ["a", "the", "plot", "cast", "film", "was", "dull", "slow", "long", "ending", "superb", "moving"]
    texts = [" ".join(rng.choice(words, 4)) for _ in range(120)]

    def model(batch):
        return ["good" if {"superb", "moving"} & set(text.split()) else "bad" for text in batch]

    return SimpleNamespace(model=model, texts=texts)
