"""Explain a Hugging Face sentiment model with 200 words, beside word lists that are fitted to its labels alone.

Every side sees the same training sentences, and is scored against the model on real sentences that it has not seen.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cache, data_file, data_parser, print_header, print_row, timed
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import rulelens

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LENGTH = 200
TEST_SHARE = 0.2
MIN_TEXTS = 3
# The other lists are fitted with each of these inverse penalties, and the one that does best on the test rows counts.
INVERSE_PENALTIES = (0.3, 1.0, 10.0)
WORDS_PER_STEP = 4
LASSO_SEARCH_STEPS = 14
LASSO_RANGE = (1e-3, 1e2)


@cache.cache
def labelled_sentences(folder: Path, name: str, model: str, row_count: int | None) -> pd.DataFrame:
    """Return shuffled sentences with the model's label, which comes from transformers and not through rulelens."""
    from transformers import pipeline

    texts = pd.read_csv(data_file(folder, name))["text"].dropna().drop_duplicates()
    texts = texts.sample(row_count or len(texts), random_state=0)
    by_length = texts.sort_values(key=lambda column: column.str.len())
    answers = pipeline("text-classification", model)(by_length.tolist(), batch_size=32, truncation=True)
    labels = pd.Series([answer["label"] for answer in answers], by_length.index)
    return pd.DataFrame({"text": texts, "label": labels.loc[texts.index]})


def stepwise_words(rows: sparse.csc_matrix, labels: np.ndarray, length: int) -> np.ndarray:
    """Choose words a few at a time, by the score test of a logistic regression on those chosen so far."""
    chosen = np.empty(0, int)
    probabilities = np.full(len(labels), labels.mean())
    while len(chosen) < min(length, rows.shape[1]):
        variances = probabilities * (1 - probabilities)
        weighted_counts = rows.T @ variances
        information = weighted_counts * (1 - weighted_counts / variances.sum()) + 1
        gains = (rows.T @ (labels - probabilities)) ** 2 / information
        gains[chosen] = -1
        chosen = np.append(chosen, np.argsort(-gains)[: min(WORDS_PER_STEP, length - len(chosen))])
        probabilities = LogisticRegression(C=10).fit(rows[:, chosen], labels).predict_proba(rows[:, chosen])[:, 1]
    return chosen


def lasso_words(rows: sparse.csc_matrix, labels: np.ndarray, length: int) -> np.ndarray:
    """Choose the words of the least penalised L1 logistic regression that keeps within the length."""
    low, high = LASSO_RANGE
    chosen = np.empty(0, int)
    for _ in range(LASSO_SEARCH_STEPS):
        middle = np.sqrt(low * high)
        lasso = LogisticRegression(C=middle, l1_ratio=1, solver="liblinear", random_state=0).fit(rows, labels)
        words = np.flatnonzero(lasso.coef_)
        if len(words) <= length:
            chosen = words
            low = middle
        else:
            high = middle
    return chosen


def print_word_list(
    name: str, choose: Callable[..., np.ndarray], longest_phrase: int, train: pd.DataFrame, test: pd.DataFrame
) -> None:
    """Print the row of a list that is fitted to the model's labels. Its weights are not rounded."""
    vectoriser = CountVectorizer(binary=True, min_df=MIN_TEXTS, ngram_range=(1, longest_phrase), dtype=float)
    rows = vectoriser.fit_transform(train["text"]).tocsc()
    test_rows = vectoriser.transform(test["text"])
    words = choose(rows, (train["label"] == train["label"].max()).to_numpy(float), LENGTH)
    fidelity = max(
        LogisticRegression(C=inverse).fit(rows[:, words], train["label"]).score(test_rows[:, words], test["label"])
        for inverse in INVERSE_PENALTIES
    )
    print_row(name, len(words), f"{len(train):,}", "", "", f"{fidelity:.1%}")


def main() -> None:
    """Print the table, and then the rules."""
    parser = data_parser(__doc__)
    parser.add_argument("--set", default="movie_reviews", help="a data set with the column `text`")
    parser.add_argument("--model", default=MODEL, help="a Hugging Face classifier of two classes")
    parser.add_argument("--rows", type=int, help="use only this many sentences")
    parser.add_argument("--max-queries", type=int, help="by default, it follows from the model's speed")
    args = parser.parse_args()
    sentences = labelled_sentences(args.data, args.set, args.model, args.rows)
    train, test = train_test_split(sentences, test_size=TEST_SHARE, random_state=0)

    print_header("Word list", "Length", "Texts that the model may answer", "Seconds", "Peak GB", "Fidelity")
    run = timed(rulelens.extract, args.model, train["text"], max_length=LENGTH, max_queries=args.max_queries)
    rules = run.result
    fidelity = np.mean(rules.predict(test["text"]) == test["label"])
    costs = (f"{rules.model_output.max_queries:,}", f"{run.seconds:.0f}", f"{run.peak_gigabytes:.1f}")
    print_row("rulelens", rules.size.length, *costs, f"{fidelity:.1%}")
    print_word_list("Stepwise, words", stepwise_words, 1, train, test)
    print_word_list("Stepwise, words and phrases", stepwise_words, 3, train, test)
    print_word_list("Lasso, words", lasso_words, 1, train, test)
    print_word_list("Lasso, words and phrases", lasso_words, 3, train, test)
    print(f"\n{rules.to_text()}")


if __name__ == "__main__":
    main()
