"""The rules as plain text: a list as IF / ELSE IF, and a tree or DAG as its paths."""

from typing import Any

from rulelens.exports.limits import MAX_LISTED_RULES
from rulelens.exports.notes import notes
from rulelens.exports.table import to_frame
from rulelens.exports.wording import value_text
from rulelens.rules.model import RuleModel


def to_text(rules: RuleModel, limit: int) -> str:
    """Return a line for each of the first ``limit`` rules, and then the notes that are needed to apply them."""
    table = to_frame(rules, min(limit, MAX_LISTED_RULES))
    number_width = len(str(len(table)))
    lines = []
    for number, row in enumerate(table.to_dict("records"), start=1):
        follows_another = rules.graph.shape == "list" and number > 1
        line = f"{number:{number_width}}. {_premise(row, follows_another)} {value_text(row['label'])}"
        if rules.support.is_known:
            line += f"  ({_training_figures(row)})"
        lines.append(line)
    if len(table) < rules.graph.rule_count:
        lines.append(f"... cut short: these are the first {len(table):,} of {rules.graph.rule_count:,} rules.")

    sentences = notes(rules)
    if sentences:
        lines += ["", *sentences]
    return "\n".join(lines)


def _premise(row: dict[Any, Any], follows_another: bool) -> str:
    """Write all that stands before the class, for a row of `to_frame`."""
    if row["conditions"] == 0:
        return "ELSE" if follows_another else "ALWAYS"
    keyword = "ELSE IF" if follows_another else "IF"
    return f"{keyword} {row['rule']} THEN"


def _training_figures(row: dict[Any, Any]) -> str:
    if row["coverage"] > 0:
        figures = f"covers {row['coverage']:.1%}, agrees {row['confidence']:.1%}"
    else:
        figures = "covers no training row"
    if "proven" in row:
        figures += ", proven" if row["proven"] else ", estimated"
    return figures
