"""The rules as a table, from which the CSV export is written."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.decimals import number_text
from rulelens.exports.limits import check_listable
from rulelens.exports.printout.scorecard import ClassCard, scorecard
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.conditions import mentions
from rulelens.rules.graph import Rule
from rulelens.rules.model import RuleModel


def to_frame(rules: RuleModel, limit: int | None) -> pd.DataFrame:
    """Return a row for each rule, numbered from 1.

    Parameters
    ----------
    rules : RuleModel
        The rules to list.
    limit : int or None
        List only this many rules, from the first.

    Returns
    -------
    DataFrame
        The ``rule`` as text, its ``label``, its numbers of ``conditions`` and ``terms``, and its ``coverage`` and
        ``confidence`` on the training rows. If the method sought proofs, there is also the column ``proven``.
        A score has a rule for each class, with a condition and a term for each line, and those lines as ``points``.
        Rules that give a number have a ``formula``, unless they are a score, in place of the label. They have a
        ``mean_gap`` in place of the confidence, and their bounds as ``low`` and ``high``.
    """
    check_listable(rules.graph, limit)
    listed = list(islice(rules.graph.rules(), limit))
    positions = np.arange(len(listed))
    class_indices = np.array([rule.leaf.label for rule in listed], dtype=int)
    coverage, confidence = rules.support.shares(positions, class_indices)
    writer = ConditionWriter(rules.schema)
    answers: dict[str, Any] = {}
    if rules.graph.bounds is None:
        answers["label"] = rules.classes_[class_indices]
        figures = {"confidence": confidence}
    else:
        if rules.graph.formulas:
            answers["formula"] = [writer.answer_text(rule.leaf, rules.record.classes) for rule in listed]
        figures = {"mean_gap": rules.support.mean_gaps(positions), **rules.graph.bounds._asdict()}
    table = pd.DataFrame(
        {
            "rule": [writer.rule_text(rule, rules.graph) for rule in listed],
            **answers,
            "conditions": [len(rule.literals) for rule in listed],
            "terms": [_term_count(rule) for rule in listed],
            "coverage": coverage,
            **figures,
        },
        index=pd.RangeIndex(1, len(listed) + 1, name="number"),
    )
    if rules.graph.score is not None:
        line_counts = [len(list(total.all_lines())) for total in rules.graph.score.totals[:limit]]
        table["conditions"] = line_counts
        table["terms"] = line_counts
        table["points"] = [_points_text(card) for card in scorecard(rules, writer).cards[:limit]]
    if rules.marks_proofs:
        table["proven"] = [rule.leaf.proven for rule in listed]
    return table


def _term_count(rule: Rule) -> int:
    formula = rule.leaf.formula
    in_formula = 0 if formula is None else len(formula.sum.inputs)
    return in_formula + sum(len(mentions(literal.condition)) for literal in rule.literals)


def _points_text(card: ClassCard) -> str:
    """Write a total on one line, such as ``start at 2; win 3, cup 2; +5 if job = nurse; +0.1 per unit of age``."""
    parts = [f"start at {number_text(float(card.base))}"]
    parts += [word_list.text for word_list in card.word_lists]
    outer_tests: list[str] = []
    for line in card.lines:
        tests = [] if line.is_weighted else line.conditions
        if line.is_inner:
            tests = [*outer_tests, *tests]
        else:
            outer_tests = tests
        if line.points:
            amount = f"{line.points} {line.conditions[0]}" if line.is_weighted else line.points
            parts.append(f"{amount} if {' AND '.join(tests)}" if tests else amount)
    return "; ".join(parts)
