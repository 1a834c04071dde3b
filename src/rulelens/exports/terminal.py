"""The rules for a terminal: aligned, wrapped to its width, and lightly styled."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from rulelens.exports.notes import context_notes, gap_notes, notes
from rulelens.exports.printout.content import content_of
from rulelens.exports.printout.layout import Layout
from rulelens.exports.printout.lines import RuleLines
from rulelens.exports.printout.scorecard import Scorecard
from rulelens.exports.printout.spans import Role, paragraphs_joined
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.model import RuleModel

_STYLES: dict[Role, str] = {"plain": "", "keyword": "cyan", "strong": "bold", "quiet": "dim"}


def terminal_view(rules: RuleModel, limit: int = 200) -> RenderableType:
    """Return the rules and their curve for a `rich.console.Console` to print.

    Unlike `RuleSet.to_text`, this leaves out what happens to a missing value in a column that had none in training.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    limit : int
        The most rules to show. A score is always shown whole.
    """
    return _TerminalView(rules, content_of(rules, ConditionWriter(rules.schema), limit))


@dataclass(frozen=True)
class _TerminalView:
    """Lays the rules out only when they are printed, since that is when the width is known."""

    rules: RuleModel
    content: RuleLines | Scorecard

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        layout = Layout(self.rules, options.max_width)
        sentences = layout.sentences([*gap_notes(self.rules), *notes(self.rules), *context_notes(self.rules)])
        for line in paragraphs_joined([layout.body(self.content), layout.curve(), sentences]):
            # A `Text` is never searched for markup or emoji codes, so the user's names are shown as they are.
            text = Text.assemble(*((span.text, _STYLES[span.role]) for span in line), overflow="fold")
            text.rstrip()
            yield text
