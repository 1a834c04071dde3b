"""How one condition reads in the user's names, units and values."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

from rulelens._core.decimals import number_text
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.schema import Schema

_BARE = re.compile(r"[^\W\d][\w./-]*")
_KEYWORDS = frozenset(
    [
        "if",
        "and",
        "or",
        "not",
        "else",
        "then",
        "in",
        "is",
        "of",
        "missing",
        "contains",
        "mentions",
        "does",
        "at",
        "fewer",
        "otherwise",
        "true",
        "false",
    ]
)


def quoted(text: str) -> str:
    """Quote text so that it stays on one line and shows every character."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def value_text(value: Any) -> str:
    """Write a name, category or label, quoted wherever it could be mistaken for something else."""
    if not isinstance(value, str):
        return number_text(value) if isinstance(value, float) else str(value)
    return value if _BARE.fullmatch(value) and value.lower() not in _KEYWORDS else quoted(value)


def feature_text(schema: Schema, index: int) -> str:
    """Name a feature. A word is always quoted, and names its text column if there are several."""
    feature = schema[index]
    if feature.kind != "word":
        return value_text(feature.name)
    return (f"{value_text(feature.source)}:" if len(schema.vocabularies) > 1 else "") + quoted(feature.word)


def rule_text(literals: Iterable[Literal], schema: Schema) -> str:
    """Write a conjunction."""
    return " AND ".join(literal_text(literal, schema) for literal in literals) or "otherwise"


def literal_text(literal: Literal, schema: Schema) -> str:
    """Write one condition with the outcome asked of it."""
    condition, holds = literal
    if isinstance(condition, WeightedSum):
        return f"{sum_text(condition.sum, schema)} {'>' if holds else '<='} {number_text(condition.value)}"
    if isinstance(condition, MofN):
        return _m_of_n(condition, holds, schema)
    feature, name = schema[condition.feature], feature_text(schema, condition.feature)
    if isinstance(condition, InSet):
        values = [value_text(feature.categories[code]) for code in condition.codes]
        body, usual = f"{'in' if holds else 'not in'} {{{', '.join(values)}}}" if values else "", not holds
        if len(values) == 1:
            body = f"{'=' if holds else '!='} {values[0]}"
    else:
        body = f"{'>' if holds else '<='} {number_text(condition.value)}" if condition.value < math.inf else ""
        usual = (feature.fill > condition.value) == holds
    if not body:
        return f"{name} is {'missing' if holds else 'not missing'}"
    if _is_presence(literal, schema):
        return f"{_subject(feature.source)}{'contains' if holds else 'does not contain'} {quoted(feature.word)}"
    admitted = condition.missing == holds
    if admitted == (usual and not feature.has_missing):
        return f"{name} {body}"
    return f"({name} {body} {'or missing' if admitted else 'and not missing'})"


def sum_text(total: Sum, schema: Schema) -> str:
    """Write a weighted sum; a test in square brackets counts 1 where it holds and 0 elsewhere."""
    parts = []
    for item, weight in zip(total.inputs, total.weights, strict=True):
        factor = "" if abs(weight) == 1 else f"{number_text(abs(weight))}*"
        parts.append(f"{'-' if weight < 0 else '+'} {factor}{_input_text(item, schema)}")
    text = " ".join(parts)
    return ("-" if text.startswith("-") else "") + text[2:]


def _input_text(item: int | Atom, schema: Schema) -> str:
    if isinstance(item, Threshold | InSet):
        return f"[{literal_text(Literal(item), schema)}]"
    name = feature_text(schema, item)
    return f"({name}, {number_text(schema[item].fill)} if missing)" if schema[item].has_missing else name


def _is_presence(literal: Literal, schema: Schema) -> bool:
    test = literal.condition
    return isinstance(test, Threshold) and test.value == 0 and schema[test.feature].kind == "word" and not test.missing


def _subject(source: str) -> str:
    return f"{value_text(source)} " if source else ""


def _m_of_n(condition: MofN, holds: bool, schema: Schema) -> str:
    count = f"{'at least' if holds else 'fewer than'} {condition.m} of"
    words = [
        schema[literal.condition.feature]
        for literal in condition.literals
        if literal.holds and isinstance(literal.condition, Threshold) and _is_presence(literal, schema)
    ]
    if len(words) < len(condition.literals) or len({word.source for word in words}) > 1:
        return f"{count} {{{', '.join(literal_text(literal, schema) for literal in condition.literals)}}}"
    if condition.m == 1:
        count = "any of" if holds else "none of"
    return f"{_subject(words[0].source)}mentions {count} {{{', '.join(quoted(word.word) for word in words)}}}"


def percent(share: float) -> str:
    """Write a share, never rounding it to none or all."""
    if share != share:
        return "–"
    share = round(share, 12)
    return (
        "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}".replace("100.0", "100")
    )
