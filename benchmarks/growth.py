"""How each method's time and memory grow with rows, features and classes, and how well it keeps a time limit."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from harness import (
    HIDDEN_LAYERS,
    Task,
    Timed,
    generated_table_task,
    generated_task,
    new_parser,
    print_header,
    print_row,
    timed,
)
from scipy import sparse
from sklearn.neural_network import MLPClassifier

from rulelens.extractors import METHODS
from rulelens.extractors.distill.extractor import FORMS

VOCABULARY_SIZE = 35_000
TOPIC_COUNT = 20
# Each document draws this many words, of which about 80 are distinct.
WORDS_PER_DOCUMENT = 100
# A few of them come from its topic's own range of the vocabulary, which overlaps the next topic's.
TOPIC_WORDS_PER_DOCUMENT = 6
FIRST_TOPIC_WORD = 200
TOPIC_RANGE_STEP = 100
TOPIC_RANGE_WIDTH = 150
TEST_DOCUMENTS = 2000
NETWORK_DOCUMENTS = 8000
# distill is timed on a list of this many rules, or of two for each class if that is more.
DISTILL_RULES = 16


def generated_text_task(document_count: int) -> Task:
    """Return a network on documents whose words follow Zipf's law, apart from a few that tell the topic."""
    rng = np.random.default_rng(0)
    row_count = document_count + TEST_DOCUMENTS
    topics = rng.integers(TOPIC_COUNT, size=row_count)
    # A uniform exponent gives the word of rank r a probability in proportion to 1 / r.
    ranks = VOCABULARY_SIZE ** rng.random((row_count, WORDS_PER_DOCUMENT))
    words = ranks.astype(np.int32) - 1
    range_starts = FIRST_TOPIC_WORD + TOPIC_RANGE_STEP * topics[:, None]
    offsets = rng.integers(TOPIC_RANGE_WIDTH, size=(row_count, TOPIC_WORDS_PER_DOCUMENT))
    words[:, :TOPIC_WORDS_PER_DOCUMENT] = range_starts + offsets

    values = np.full(words.size, 0.1)
    row_starts = WORDS_PER_DOCUMENT * np.arange(row_count + 1, dtype=np.int32)
    X = sparse.csr_matrix((values, words.ravel(), row_starts), (row_count, VOCABULARY_SIZE))
    X.sum_duplicates()

    network = MLPClassifier(HIDDEN_LAYERS, learning_rate_init=0.01, max_iter=2, random_state=0)
    network.fit(X[:NETWORK_DOCUMENTS], topics[:NETWORK_DOCUMENTS])
    names = [f"w{index}" for index in range(VOCABULARY_SIZE)]
    return Task(network, train=X[TEST_DOCUMENTS:], test=X[:TEST_DOCUMENTS], words=names)


class Case(NamedTuple):
    """A row of the table."""

    label: str
    make_task: Callable[[], Task]
    time_limit: float | None = None


CASES = (
    Case("3,000 x 20, 2 classes", partial(generated_task, 3000, 20, 2)),
    Case("10x rows", partial(generated_task, 30_000, 20, 2)),
    Case("10x features", partial(generated_task, 3000, 200, 2)),
    Case("10x classes", partial(generated_task, 3000, 20, 20)),
    Case("1,000,000 x 50", partial(generated_task, 1_000_000, 50, 2)),
    Case("200,000 documents", partial(generated_text_task, 200_000)),
    Case("100,000 x 50, `time_limit=2`", partial(generated_task, 100_000, 50, 10), time_limit=2),
)

# The rows, columns and classes of the tables for each form. One class means a number.
TABLE_SHAPES = (
    ("3,000 x 20, 3 classes", 3000, 20, 3),
    ("10x rows", 30_000, 20, 3),
    ("100x rows", 300_000, 20, 3),
    ("10x features", 3000, 200, 3),
    ("10x classes", 3000, 20, 30),
    ("3,000 x 20", 3000, 20, 1),
    ("10x rows", 30_000, 20, 1),
    ("100x rows", 300_000, 20, 1),
    ("10x features", 3000, 200, 1),
)


def extract(task: Task, method: str, time_limit: float | None = None) -> Timed:
    """Time one method on a task."""
    settings = {}
    if method == "distill":
        settings["max_rules"] = max(DISTILL_RULES, 2 * task.class_count)
    return timed(task.extract, method, time_limit=time_limit, **settings)


def print_forms() -> None:
    """Print how the default method grows, for each form of rules and each task."""
    for class_count in (1, 3):  # Loads the kernels, so that no time includes that.
        generated_table_task(300, 10, class_count).extract("distill")
    print_header("Seconds, peak GB", "Task", *FORMS)
    for label, *shape in TABLE_SHAPES:
        task = generated_table_task(*shape)
        runs = [timed(task.extract, "distill", form=form) for form in FORMS]
        print_row(label, "number" if shape[-1] == 1 else "classes", *map(_cell, runs))


def _cell(run: Timed) -> str:
    return f"{run.seconds:.3g}, {run.peak_gigabytes:.1f}"


def main() -> None:
    """Print the tables."""
    parser = new_parser(__doc__)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    methods = parser.parse_args().methods
    print_forms()
    if methods:
        print_methods(methods)


def print_methods(methods: list[str]) -> None:
    """Print how each of some methods grows."""
    # Loads the kernels, so that no time includes that.
    small_task = generated_task(300, 20, 2)
    for method in methods:
        extract(small_task, method)

    print_header("Seconds, peak GB", *methods)
    for case in CASES:
        task = case.make_task()
        print_row(case.label, *(_cell(extract(task, method, case.time_limit)) for method in methods))


if __name__ == "__main__":
    main()
