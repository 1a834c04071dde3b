"""What a user would run in place of ``rulelens run``: scikit-learn's MLP and a CART of it, on five folds and all rows.

Usage: ``python user_script.py FILE.csv.gz``, where the column ``label`` is the target. The network has the layers
100-30 and otherwise its default settings. The script imports nothing of rulelens, so that its start-up is its own.
"""

import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

HIDDEN_LAYERS = (100, 30)
FOLDS = 5
# A tree with this many leaves has the length of one screen.
LEAVES = 41
# A numeric target with more distinct values is taken for a number.
MOST_CLASSES = 20


def encoder_for(table: pd.DataFrame) -> Any:
    """Return the unfitted step that turns a table, or its column ``text``, into the network's inputs."""
    if "text" in table:
        return make_column_transformer((TfidfVectorizer(min_df=3), "text"))
    numeric = list(table.select_dtypes("number"))
    others = [column for column in table if column not in numeric]
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numeric),
        (OneHotEncoder(handle_unknown="ignore"), others),
        sparse_threshold=0,
    )


def fit(table: pd.DataFrame, target: np.ndarray, is_number: bool) -> tuple[Any, Any, Any]:
    """Return the fitted encoder, the network, and the tree that imitates it."""
    encoder = encoder_for(table)
    inputs = encoder.fit_transform(table)
    if is_number:
        regressor = MLPRegressor(hidden_layer_sizes=HIDDEN_LAYERS, random_state=0)
        network = TransformedTargetRegressor(regressor, transformer=StandardScaler())
        tree = DecisionTreeRegressor(max_leaf_nodes=LEAVES, random_state=0)
    else:
        network = MLPClassifier(HIDDEN_LAYERS, random_state=0)
        tree = DecisionTreeClassifier(max_leaf_nodes=LEAVES, random_state=0)
    network.fit(inputs, target)
    tree.fit(inputs, network.predict(inputs))
    return encoder, network, tree


def main() -> None:
    """Print the tree of all rows, and the folds' mean fidelity."""
    warnings.simplefilter("ignore")
    table = pd.read_csv(sys.argv[1])
    labels = table.pop("label")
    is_number = pd.api.types.is_numeric_dtype(labels) and labels.nunique() > MOST_CLASSES
    target = labels.to_numpy(dtype=float if is_number else str)
    if "text" in table:
        table = table.fillna("")

    fidelities = []
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(table):
        encoder, network, tree = fit(table.iloc[train], target[train], is_number)
        inputs = encoder.transform(table.iloc[test])
        fidelities.append(tree.score(inputs, network.predict(inputs)))
    encoder, _, tree = fit(table, target, is_number)
    print(export_text(tree, feature_names=encoder.get_feature_names_out()))
    print(f"Fidelity {np.mean(fidelities):.3f}")


if __name__ == "__main__":
    main()
