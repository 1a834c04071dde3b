"""Time each step from raw text to a fold's features, beside scikit-learn's vectoriser."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from rulelens.data.data_settings import DataSettings, SelectionSettings, TextSettings
from rulelens.data.load import load
from rulelens.data.preparation.feature_selection import select
from rulelens.data.preparation.fold_features import fit_features
from rulelens.data.preparation.folds import folds


def timed(step: str, work: Callable[[], Any], shape: Callable[[Any], tuple[int, int]]) -> Any:
    """Print one row of the table, and return the work's result."""
    start = time.perf_counter()
    result = work()
    seconds, (rows, features) = time.perf_counter() - start, shape(result)
    print(f"| {step} | {rows:,} | {features:,} | {seconds:.2f} |", flush=True)
    return result


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds 20newsgroups.csv.gz")
    settings = DataSettings(path=str(parser.parse_args().data / "20newsgroups.csv.gz"), target="label")
    print("| Step | Rows | Features | Seconds |\n|---|--:|--:|--:|")
    news = timed("Read 20 newsgroups", lambda: load(settings), lambda dataset: dataset.X.shape)
    first, second = (train for train, _ in folds(news.y, 5, 0)[:2])
    timed("`audio` features, first fold", lambda: fit_features(news, first)[1], np.shape)
    timed("`audio` features, each further fold", lambda: fit_features(news, second)[1], np.shape)
    texts = news.rows(second)["text"].tolist()
    timed("`TfidfVectorizer`, no stemming, each fold", lambda: TfidfVectorizer(min_df=3).fit_transform(texts), np.shape)

    # Without stemming, the whole set has the size of the paper's audio data.
    words = load(replace(settings, text=TextSettings(stem=False)))
    schema, matrix = fit_features(words, np.arange(len(words)))
    select(schema, matrix[:50], words.y[:50], SelectionSettings("fsdt", 0))  # Loads the compiled kernels.
    for selection in (SelectionSettings("fsen", 1000), SelectionSettings("fsdt", 0)):
        timed(
            f"`{selection.name}` of {len(schema):,} words",
            partial(select, schema, matrix, words.y, selection),
            lambda keep: (len(words), len(keep)),
        )


if __name__ == "__main__":
    main()
