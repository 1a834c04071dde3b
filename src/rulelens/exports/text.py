"""The rules as plain text, which holds all that is needed to decide any row by hand."""

from collections.abc import Iterable

from rulelens.exports.notes import context_notes, missing_value_notes, notes
from rulelens.exports.printout.content import content_of
from rulelens.exports.printout.layout import Density, Layout
from rulelens.exports.printout.spans import Spans, plain_text
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.model import RuleModel
from rulelens.rules.size import length

# The text should stay in proportion to the rules' length. It takes the first density with which the rules fit in so
# many characters for each unit of length, plus the allowance.
_DENSITIES: tuple[Density, ...] = ("aligned", "narrow", "compact", "bare")
_CHARACTERS_PER_UNIT = 55
_CHARACTER_ALLOWANCE = 400
# Rules over words list many items in one condition, so they are wrapped. Any other rule takes one row.
_WIDTH_FOR_WORDS = 100

_BARE_NOTE = "Each rule's coverage and agreement are in to_frame()."


def to_text(rules: RuleModel, limit: int) -> str:
    """Return at most ``limit`` rules, then the curve, and then the notes that are needed to apply the rules."""
    writer = ConditionWriter(rules.schema, marked=True)
    content = content_of(rules, writer, limit)
    most_characters = _CHARACTERS_PER_UNIT * length(rules.graph) + _CHARACTER_ALLOWANCE
    has_words = any(rules.schema[index].kind == "word" for index in rules.graph.features)
    for density in _DENSITIES:
        layout = Layout(rules, _WIDTH_FOR_WORDS if has_words else None, density)
        body = _plain(layout.body(content))
        if len(body) <= most_characters:
            break

    sentences = [*missing_value_notes(rules, writer.has_marks), *notes(rules), *context_notes(rules)]
    if density == "bare" and rules.support.is_known:
        sentences.append(_BARE_NOTE)
    paragraphs = [body, _plain(layout.curve()), _plain(layout.sentences(sentences))]
    return "\n\n".join(filter(None, paragraphs))


def _plain(lines: Iterable[Spans]) -> str:
    return "\n".join(map(plain_text, lines))
