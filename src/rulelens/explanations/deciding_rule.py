"""Which rule decided each row, and on which values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.explanations.counterfactual import Counterfactual
from rulelens.exports.wording import literal_text
from rulelens.rules.conditions import mentions
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows


def explain(rules: RuleModel, rows: UserRows) -> pd.DataFrame:
    """Return each row's rule, worded once per rule and not once per row."""
    codes, positions = pd.factorize(rules.evaluator.positions(rows.matrix))
    order = np.argsort(codes.astype(np.min_scalar_type(len(positions))), kind="stable")  # A radix sort, if short.
    ends = np.cumsum(np.bincount(codes, minlength=len(positions))).tolist()
    worded = cache(lambda literal: literal_text(literal, rules.schema))
    texts, labels, values = [], [], np.empty(len(codes), object)
    for position, (start, stop) in zip(positions.tolist(), pairwise([0, *ends]), strict=True):
        literals, leaf = rules.graph.rule(position)
        texts.append(" AND ".join(map(worded, literals)) or "otherwise")
        labels.append(leaf.label)
        features = list(dict.fromkeys(index for literal in literals for index in mentions(literal.condition)))
        values[order[start:stop]] = _values(rows, order[start:stop], features)
    columns = {
        "number": (positions + 1)[codes],
        # As objects, the rows of a rule share one string.
        "rule": pd.Series(np.array(texts, object)[codes], dtype=object, copy=False),
        "label": rules.classes_[np.array(labels, int)][codes],
        "values": values,
    }
    return pd.DataFrame(columns, copy=False).set_axis(rows.index)


def with_change(explained: pd.DataFrame, found: Counterfactual | None) -> pd.DataFrame:
    """Add a change to the explanation of one row."""
    return explained.assign(change=[found and found.change], new_label=[found and found.label])


def _values(rows: UserRows, chosen: Array, features: Sequence[int]) -> Array:
    """Return a dict for each chosen row, without the words that it lacks."""
    schema = rows.schema
    words = [index for index in features if schema[index].kind == "word"]
    others = [index for index in features if schema[index].kind != "word"]
    block = dense(_block(rows.matrix, chosen, others))
    columns = [rows.own_values(index, chosen, block[:, place]) for place, index in enumerate(others)]
    cells = zip(*columns, strict=True) if others else repeat((), len(chosen))
    found: Any = np.fromiter(map(dict, map(zip, repeat([schema[i].name for i in others]), cells)), object, len(chosen))
    if words:
        block = _block(rows.matrix, chosen, words)
        where = block.nonzero()
        weights = block[where].tolist() if len(where[0]) else []
        for row, place, weight in zip(where[0].tolist(), where[1].tolist(), weights, strict=True):
            found[row][schema[words[place]].name] = weight
    return found


def _block(matrix: Matrix, rows: Array, columns: Sequence[int]) -> Any:
    picked = np.array(columns, np.intp)
    return matrix[np.ix_(rows, picked)] if isinstance(matrix, np.ndarray) else matrix[rows][:, picked]


def feature_values(rules: RuleModel, rows: UserRows) -> pd.DataFrame:
    """Return the features that the rules mention as columns, with categories as the user gave them."""
    features, everyone = rules.graph.features, np.arange(len(rows.index))
    block = dense(_block(rows.matrix, everyone, features))
    columns = {
        rules.schema[index].name: rows.column(index).array if rules.schema[index].kind == "category" else values
        for index, values in zip(features, block.T, strict=True)
    }
    return pd.DataFrame(columns, index=rows.index, copy=False)
