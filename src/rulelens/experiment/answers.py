"""Each row's answer with the rule or the totals that decided it, for ``rulelens predict`` and the served model."""

import pandas as pd

from rulelens._core.matrix import Matrix
from rulelens.explanations.points import totals_by_class
from rulelens.exports.wording import ConditionWriter, has_one_total
from rulelens.ruleset import RuleSet


def explained_answers(rules: RuleSet, matrix: Matrix) -> pd.DataFrame:
    """Return a flat table of answers, which CSV and JSON can hold.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    matrix : ndarray or sparse matrix
        The rows, encoded.

    Returns
    -------
    pandas.DataFrame
        Each row's ``label``, and the ``number`` and text of its ``rule``. A score also has its ``total``, or a
        ``total_CLASS`` for each class if it is printed with several. Rules that give a number have each row's
        ``prediction`` and, unless they are points to add up, its ``rule_number``, ``rule`` and ``formula``.
    """
    score = rules.graph.score
    if rules.gives_number and score is not None:
        return pd.DataFrame({"prediction": rules.numbers(matrix)})

    rule_of_row, positions = pd.factorize(rules.evaluator.positions(matrix))
    used = [rules.graph.rule(position) for position in positions.tolist()]
    writer = ConditionWriter(rules.schema)
    # Each rule is put into words once, and its rows share that string.
    texts = pd.Series([writer.rule_text(rule, rules.graph) for rule in used], dtype=object)
    if rules.gives_number:
        formulas = pd.Series([writer.answer_text(rule.leaf, rules.record.classes) for rule in used], dtype=object)
        of_rules = pd.DataFrame({"rule_number": positions + 1, "rule": texts, "formula": formulas})
        answers = of_rules.take(rule_of_row).reset_index(drop=True)
        answers.insert(0, "prediction", rules.numbers(matrix))
        return answers

    labels = rules.classes_[[rule.leaf.label for rule in used]]
    of_rules = pd.DataFrame({"label": labels, "number": positions + 1, "rule": texts})
    answers = of_rules.take(rule_of_row).reset_index(drop=True)
    if score is None:
        return answers
    totals = pd.DataFrame(totals_by_class(rules, score, matrix).tolist())
    if has_one_total(score):
        return answers.assign(total=totals.iloc[:, -1])
    return answers.join(totals.add_prefix("total_"))
