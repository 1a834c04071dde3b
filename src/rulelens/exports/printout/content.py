"""Choosing between the two kinds of printout."""

from rulelens.exports.limits import MAX_LISTED_RULES, check_limit
from rulelens.exports.printout.lines import RuleLines
from rulelens.exports.printout.scorecard import Scorecard, scorecard
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.model import RuleModel


def content_of(rules: RuleModel, writer: ConditionWriter, limit: int) -> RuleLines | Scorecard:
    """Return the lines of at most ``limit`` rules. A score comes whole, because no part of it decides a row."""
    check_limit(limit)
    if rules.graph.score is not None:
        return scorecard(rules, writer)
    return RuleLines(rules, writer, min(limit, MAX_LISTED_RULES))
