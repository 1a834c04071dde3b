"""Which rule decided each row, and on which values."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.explanations.points import points_by_line, points_of_number, totals_by_class
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.graph import Graph, Rule
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows


def explain(rules: RuleModel, rows: UserRows) -> pd.DataFrame:
    """Return each row's rule, in the columns that `RuleSet.explain` describes.

    The work is done a rule at a time, so that a rule is put into words once and not once for each of its rows.
    """
    rule_of_row, positions = pd.factorize(rules.evaluator.positions(rows.matrix))
    writer = ConditionWriter(rules.schema)
    reached = [rules.graph.rule(position) for position in positions.tolist()]
    rows_by_rule = _rows_by_rule(rule_of_row, len(positions))
    texts = np.array([writer.rule_text(rule, rules.graph) for rule in reached], object)
    values = np.empty(len(rule_of_row), object)
    for rule, own_rows in zip(reached, rows_by_rule, strict=True):
        values[own_rows] = _value_dicts(rows, own_rows, _features_in(rule, rules.graph))

    columns = {
        "number": (positions + 1)[rule_of_row],
        # As objects, the rows of a rule share one string.
        "rule": pd.Series(texts[rule_of_row], dtype=object, copy=False),
    }
    if rules.gives_number:
        columns["label"] = rules.numbers(rows.matrix)
        parts = _number_parts(rules, rows.matrix, reached, rows_by_rule)
    else:
        columns["label"] = rules.classes_[[rule.leaf.label for rule in reached]][rule_of_row]
        parts = _score_parts(rules, rows.matrix)
    return pd.DataFrame(columns | {"values": values} | parts, copy=False).set_axis(rows.index)


def _score_parts(rules: RuleModel, matrix: Matrix) -> dict[str, Array]:
    """Return the columns that a score of classes adds."""
    score = rules.graph.score
    if score is None:
        return {}
    return {"points": points_by_line(rules, score, matrix), "totals": totals_by_class(rules, score, matrix)}


def _number_parts(
    rules: RuleModel, matrix: Matrix, reached: Sequence[Rule], rows_by_rule: Sequence[Array]
) -> dict[str, Array]:
    """Return the columns that say how each row's number adds up."""
    points = np.empty(matrix.shape[0], object)
    for rule, own_rows in zip(reached, rows_by_rule, strict=True):
        points[own_rows] = points_of_number(rules, rule.leaf, matrix[own_rows])
    return {"points": points, "total": rules.evaluator.unbounded_numbers(matrix)}


def feature_values(rules: RuleModel, rows: UserRows) -> pd.DataFrame:
    """Return the features that the rules mention as columns, with categories and dummies as the user gave them."""
    features = rules.graph.features
    encoded = dense(_submatrix(rows.matrix, np.arange(len(rows.index)), features))
    columns: dict[str, Any] = {}
    for index, values in zip(features, encoded.T, strict=True):
        feature = rules.schema[index]
        if feature.levels:
            columns |= _dummy_columns(rows, index, values)
        else:
            columns[feature.name] = rows.column(index).array if feature.kind == "category" else values
    return pd.DataFrame(columns, index=rows.index, copy=False)


def _dummy_columns(rows: UserRows, index: int, codes: Array) -> dict[str, Any]:
    """Return a category's dummy columns: the user's own if the table has them, and otherwise made from its codes."""
    names = rows.schema[index].columns
    found = rows.schema.find_columns(rows.table) if isinstance(rows.table, pd.DataFrame) else {}
    if found.keys() >= set(names):
        return {name: rows.table.iloc[:, found[name]].array for name in names}
    return dict(zip(names, rows.schema.dummies[index].flags(codes).astype(int).T, strict=True))


def _rows_by_rule(rule_of_row: Array, rule_count: int) -> list[Array]:
    """Return the ascending rows of each rule."""
    # NumPy sorts short integers by radix, in linear time.
    short_keys = rule_of_row.astype(np.min_scalar_type(rule_count))
    order = np.argsort(short_keys, kind="stable")
    ends = np.cumsum(np.bincount(rule_of_row, minlength=rule_count)).tolist()
    return [order[start:stop] for start, stop in pairwise([0, *ends])]


def _features_in(rule: Rule, graph: Graph) -> list[int]:
    """Return a rule's distinct features, in the order of their first mention. A score's rules all read every line."""
    if graph.score is not None:
        return list(dict.fromkeys(line.feature for line in graph.score.all_lines()))
    return rule.features


def _value_dicts(rows: UserRows, chosen: Array, features: Sequence[int]) -> Array:
    """Return for each chosen row a dict of its values for the features, without the words that it lacks."""
    schema = rows.schema
    words = [index for index in features if schema[index].kind == "word"]
    others = [index for index in features if schema[index].kind != "word"]

    encoded = dense(_submatrix(rows.matrix, chosen, others))
    columns = [rows.own_values(index, chosen, values) for index, values in zip(others, encoded.T, strict=True)]
    values_by_row = zip(*columns, strict=True) if others else repeat((), len(chosen))
    names = [schema[index].name for index in others]
    # `map` keeps this loop over all rows out of the interpreter.
    named_values_by_row = map(zip, repeat(names), values_by_row)
    dicts = np.fromiter(map(dict, named_values_by_row), object, len(chosen))
    if words:
        _add_present_words(dicts, rows, chosen, words)
    return dicts


def _add_present_words(dicts: Array, rows: UserRows, chosen: Array, words: Sequence[int]) -> None:
    weights = _submatrix(rows.matrix, chosen, words)
    row_numbers, word_numbers = weights.nonzero()
    if len(row_numbers) == 0:
        return
    present = weights[row_numbers, word_numbers]
    for row, word, weight in zip(row_numbers.tolist(), word_numbers.tolist(), present.tolist(), strict=True):
        dicts[row][rows.schema[words[word]].name] = weight


def _submatrix(matrix: Matrix, rows: Array, features: Sequence[int]) -> Any:
    columns = np.array(features, np.intp)
    if isinstance(matrix, np.ndarray):
        return matrix[np.ix_(rows, columns)]
    return matrix[rows][:, columns]
