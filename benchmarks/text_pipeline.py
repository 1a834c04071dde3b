"""Time each step from the raw text of 20 newsgroups to a fold's features, beside scikit-learn's vectoriser."""

from dataclasses import replace

import numpy as np
from harness import data_file, data_parser, print_header, print_row, timed
from sklearn.feature_extraction.text import TfidfVectorizer

from rulelens.data.data_settings import DataSettings, SelectionSettings, TextSettings
from rulelens.data.load import load
from rulelens.data.preparation.feature_selection import select
from rulelens.data.preparation.fold_features import fit_features
from rulelens.data.preparation.folds import folds

WARM_UP_ROWS = 50


def print_step(step: str, shape: tuple[int, int], seconds: float) -> None:
    """Print one row of the table."""
    row_count, feature_count = shape
    print_row(step, f"{row_count:,}", f"{feature_count:,}", f"{seconds:.2f}")


def time_features(settings: DataSettings) -> None:
    """Print the rows for reading the texts and turning them into features."""
    news, seconds, _ = timed(load, settings)
    print_step("Read 20 newsgroups", news.X.shape, seconds)

    (first_rows, _), (second_rows, _), *_ = folds(news.y, 5, 0)
    for step, rows in (("first fold", first_rows), ("each further fold", second_rows)):
        run = timed(fit_features, news, rows)
        _, matrix = run.result
        print_step(f"`stems` features, {step}", matrix.shape, run.seconds)

    texts = news.rows(second_rows)["text"].tolist()
    matrix, seconds, _ = timed(TfidfVectorizer(min_df=3).fit_transform, texts)
    print_step("`TfidfVectorizer`, no stemming, each fold", matrix.shape, seconds)


def time_selection(settings: DataSettings) -> None:
    """Print the rows for feature selection."""
    # Without stemming, the whole set has as many words as the speech data of the paper in docs/paper.md.
    news = load(replace(settings, text=TextSettings(stem=False)))
    schema, matrix = fit_features(news, np.arange(len(news)))
    # Loads the kernels, so that no time includes that.
    select(schema, matrix[:WARM_UP_ROWS], news.y[:WARM_UP_ROWS], SelectionSettings("fsdt", 0))
    for selection in (SelectionSettings("fsen", 1000), SelectionSettings("fsdt", 0)):
        kept, seconds, _ = timed(select, schema, matrix, news.y, selection)
        print_step(f"`{selection.name}` of {len(schema):,} words", (len(news), len(kept)), seconds)


def main() -> None:
    """Print the table."""
    args = data_parser(__doc__).parse_args()
    settings = DataSettings(path=str(data_file(args.data, "20newsgroups")), target="label")
    print_header("Step", "Rows", "Features", "Seconds")
    time_features(settings)
    time_selection(settings)


if __name__ == "__main__":
    main()
