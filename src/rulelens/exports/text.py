"""The rules as plain text, which holds all that is needed to decide any row by hand."""

from collections.abc import Iterable, Iterator

from rulelens.exports.notes import context_notes, gap_notes, missing_value_notes, notes
from rulelens.exports.printout.content import content_of
from rulelens.exports.printout.figures import figures_of
from rulelens.exports.printout.layout import Density, Layout
from rulelens.exports.printout.lines import RuleLines
from rulelens.exports.printout.scorecard import Scorecard
from rulelens.exports.printout.spans import Spans, plain_text
from rulelens.exports.wording import ConditionWriter, has_terms
from rulelens.rules.model import RuleModel
from rulelens.rules.size import length

# The text should stay in proportion to the rules' length. It takes the first density with which the rules fit in so
# many characters for each unit of length, plus the allowance.
_DENSITIES: tuple[Density, ...] = ("aligned", "narrow", "compact", "bare")
_CHARACTERS_PER_UNIT = 55
_CHARACTER_ALLOWANCE = 400
# For a number, the limit is on the whole text, since its name, bounds and gaps take sentences of their own.
_WHOLE_CHARACTERS_PER_UNIT = 60
_WHOLE_CHARACTER_ALLOWANCE = 800
# Rules over words list many items in one condition, and formulas in one answer, so both are wrapped. Any other rule
# takes one row.
_WIDTH_FOR_WORDS = 100
_WIDTH_FOR_FORMULAS = 120


def to_text(rules: RuleModel, limit: int) -> str:
    """Return at most ``limit`` rules, then the curve, and then the notes that are needed to apply the rules."""
    texts = []
    for body, text in _printouts(rules, limit):
        if _is_in_proportion(rules, body, text):
            return text
        texts.append(text)
    return min(texts, key=len) if rules.gives_number else texts[-1]


def _printouts(rules: RuleModel, limit: int) -> Iterator[tuple[str, str]]:
    """Yield the rules alone and the whole text, in each layout from the most readable to the densest."""
    wordings = [_worded(rules, limit, states_fills=False)]
    if rules.gives_number:
        # The note on missing values repeats each column's name, which takes more room if those are long.
        wordings.append(_worded(rules, limit, states_fills=True))
    width = _wrapping_width(rules)
    for density in _DENSITIES:
        layout = Layout(rules, width, density)
        curve = "" if rules.gives_number and density == "bare" else _plain(layout.curve())
        for content, sentences in wordings:
            body = _plain(layout.body(content))
            all_sentences = layout.sentences([*sentences, *_about_the_figures(rules, density)])
            yield body, "\n\n".join(filter(None, [body, curve, _plain(all_sentences)]))


def _worded(rules: RuleModel, limit: int, states_fills: bool) -> tuple[RuleLines | Scorecard, list[str]]:
    """Return what there is to lay out: the rules, and their notes."""
    writer = ConditionWriter(rules.schema, marked=True, states_fills=states_fills)
    content = content_of(rules, writer, limit)
    return content, [*missing_value_notes(rules, writer.has_marks, states_fills), *notes(rules), *context_notes(rules)]


def _wrapping_width(rules: RuleModel) -> int | None:
    if any(rules.schema[index].kind == "word" for index in rules.graph.features):
        return _WIDTH_FOR_WORDS
    return _WIDTH_FOR_FORMULAS if has_terms(rules.graph) else None


def _about_the_figures(rules: RuleModel, density: Density) -> list[str]:
    has_one_gap = rules.gives_number and rules.graph.score is not None
    if density == "bare" and rules.support.is_known and not has_one_gap:
        return [f"Each rule's coverage and {figures_of(rules).noun} are in to_frame()."]
    return gap_notes(rules)


def _is_in_proportion(rules: RuleModel, body: str, text: str) -> bool:
    units = length(rules.graph)
    if rules.gives_number:
        return len(text) < _WHOLE_CHARACTERS_PER_UNIT * units + _WHOLE_CHARACTER_ALLOWANCE
    return len(body) <= _CHARACTERS_PER_UNIT * units + _CHARACTER_ALLOWANCE


def _plain(lines: Iterable[Spans]) -> str:
    return "\n".join(map(plain_text, lines))
