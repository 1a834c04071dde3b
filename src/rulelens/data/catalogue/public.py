"""Public data sets, which scikit-learn downloads and keeps in its cache."""

import warnings
from http.client import HTTPException

import pandas as pd

from rulelens.data.catalogue.builtin import LABEL
from rulelens.errors import InputError

# OpenML's ids, which unlike its names always mean the same version.
_OPENML_IDS = {"mnist": 554, "magic": 1120, "letter": 6, "adult": 1590, "spambase": 44}
PUBLIC = ("20newsgroups", *_OPENML_IDS)


def download(name: str) -> pd.DataFrame:
    """Return one of the `PUBLIC` data sets, with its class in the column `LABEL`."""
    try:
        # scikit-learn warns of each retry, and the error below says the same once.
        with warnings.catch_warnings(action="ignore"):
            if name in _OPENML_IDS:
                return _download_from_openml(_OPENML_IDS[name])
            return _download_newsgroups()
    except (OSError, HTTPException) as error:
        raise InputError(
            f"cannot download {name!r} ({error}); point at a local copy with --data FILE --target COLUMN, "
            "or set SCIKIT_LEARN_DATA to a copy of scikit-learn's cache folder"
        ) from error


def _download_from_openml(data_id: int) -> pd.DataFrame:
    from sklearn.datasets import fetch_openml

    bunch = fetch_openml(data_id=data_id, as_frame=True, n_retries=1)
    return bunch.data.assign(**{LABEL: bunch.target})


def _download_newsgroups() -> pd.DataFrame:
    from sklearn.datasets import fetch_20newsgroups

    # Headers, signatures and quotes give the group away without saying anything about the topic.
    bunch = fetch_20newsgroups(subset="all", remove=("headers", "footers", "quotes"), n_retries=1)
    labels = [bunch.target_names[index] for index in bunch.target]
    posts = pd.DataFrame({"text": bunch.data, LABEL: labels})
    has_text = posts["text"].str.strip() != ""
    return posts[has_text]
