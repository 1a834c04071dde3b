"""Public data sets by name, through scikit-learn's fetchers and their cache."""

import warnings
from http.client import HTTPException

import pandas as pd

from rulelens.data.catalogue.builtin import LABEL
from rulelens.errors import InputError

# OpenML's ids, which unlike its names always mean the same version.
_OPENML = {"mnist": 554, "magic": 1120, "letter": 6, "adult": 1590, "spambase": 44}
PUBLIC = ("20newsgroups", *_OPENML)


def fetch(name: str) -> pd.DataFrame:
    """Return the data set, with its class in the column ``label``."""
    from sklearn import datasets

    try:
        with warnings.catch_warnings(action="ignore"):  # Each retry warns.
            if name in _OPENML:
                bunch = datasets.fetch_openml(data_id=_OPENML[name], as_frame=True, n_retries=1)
                return bunch.data.assign(**{LABEL: bunch.target})
            # Headers, signatures and quotes give the group away without saying anything about the topic.
            bunch = datasets.fetch_20newsgroups(subset="all", remove=("headers", "footers", "quotes"), n_retries=1)
    except (OSError, HTTPException) as error:
        raise InputError(
            f"cannot download {name!r} ({error}); point at a local copy with --data FILE --target COLUMN, "
            "or set SCIKIT_LEARN_DATA to a copy of scikit-learn's cache folder"
        ) from error
    posts = pd.DataFrame({"text": bunch.data, LABEL: [bunch.target_names[index] for index in bunch.target]})
    return posts[posts["text"].str.strip() != ""]
