"""How far two sets of rules are made of the same tests, whatever their forms."""

from collections import defaultdict
from typing import TypeAlias

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.rules.conditions import Atom, Sum, feature_of, terms_of
from rulelens.rules.evaluator import sum_values
from rulelens.rules.graph import Graph
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema

# A test on one feature, or a numeric feature that is weighted in a sum, a score or a formula.
_Term: TypeAlias = Atom | int

# Terms whose values correlate this well are alike. A threshold at the median may then move past a tenth of the rows.
_MIN_CORRELATION = 0.8
# A large tree has thousands of terms, and each needs a value for each row. This many rows suffice.
_MAX_ROWS = 5_000


def overlap(one: RuleModel, other: RuleModel, rows: Matrix) -> float:
    """Return the share of two rule sets' distinct terms that have a counterpart in the other set.

    A term is a test on one feature, or a weighted feature. Its counterpart is a term on the same feature whose values
    on the rows have a correlation of at least 0.8 with its own, or with their negation. So a slightly different
    threshold costs nothing, and neither do the order of the rules, their form, or their weights.

    Parameters
    ----------
    one, other : RuleModel
        Rules with the same schema.
    rows : Matrix
        Rows that are encoded by that schema.

    Returns
    -------
    float
        From 0 for rules that have nothing in common to 1 for the same rules.

    Examples
    --------
    >>> import pandas as pd, rulelens
    >>> X = pd.DataFrame({"age": range(100), "debt": [0, 5] * 50})
    >>> one = rulelens.extract(lambda rows: rows["age"] > 50, X, "cart")
    >>> other = rulelens.extract(lambda rows: (rows["age"] > 52) & (rows["debt"] > 0), X, "cart")
    >>> round(overlap(one, other, one.encode(X)), 2)
    0.67
    """
    first_terms = _terms_by_feature(one.graph)
    second_terms = _terms_by_feature(other.graph)
    term_count = sum(map(len, first_terms.values())) + sum(map(len, second_terms.values()))
    if term_count == 0:
        return 1.0
    if rows.shape[0] > _MAX_ROWS:
        rows = rows[np.linspace(0, rows.shape[0] - 1, _MAX_ROWS).astype(int)]

    matched_count = 0
    for feature in first_terms.keys() & second_terms.keys():
        matched_count += _count_matched(first_terms[feature], second_terms[feature], rows, one.schema)
    return matched_count / term_count


def _terms_by_feature(graph: Graph) -> dict[int, set[_Term]]:
    terms: set[_Term] = set()
    if graph.score is not None:
        terms.update(line.input for line in graph.score.all_lines())
    for formula in graph.formulas.values():
        terms.update(formula.sum.inputs)
    for condition in graph.conditions:
        terms.update(terms_of(condition))

    terms_by_feature = defaultdict(set)
    for term in terms:
        terms_by_feature[feature_of(term)].add(term)
    return terms_by_feature


def _count_matched(first: set[_Term], second: set[_Term], rows: Matrix, schema: Schema) -> int:
    """Return how many terms of two sets, all on one feature, have a counterpart in the other set."""
    if first == second:  # Hyperplanes over a vocabulary have thousands of such features, which need no values.
        return len(first) + len(second)
    first_terms = list(first)
    second_terms = list(second)
    correlations = _standard_values(first_terms, rows, schema) @ _standard_values(second_terms, rows, schema).T
    # A term that never varies correlates with nothing, but is still its own counterpart.
    is_same = np.array([[term == candidate for candidate in second_terms] for term in first_terms])
    is_alike = is_same | (np.abs(correlations) >= _MIN_CORRELATION)
    return int(is_alike.any(axis=1).sum() + is_alike.any(axis=0).sum())


def _standard_values(terms: list[_Term], rows: Matrix, schema: Schema) -> Array:
    """Return a row of values for each term, centred and scaled so that the product of two is their correlation."""
    values = np.array([sum_values(Sum((term,), (1.0,)), rows, schema) for term in terms])
    centred = values - values.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.divide(centred, norms, out=np.zeros_like(centred), where=norms > 0)
