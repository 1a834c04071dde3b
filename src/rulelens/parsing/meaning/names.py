"""Which column, category or class a name in the text means."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from rulelens.errors import InputError
from rulelens.exports.wording import value_text
from rulelens.parsing.grammar.syntax import Value
from rulelens.parsing.grammar.tokens import closest
from rulelens.schema.matching import CategoryMatcher

_MOST_LISTED = 12
STRAIGHT_QUOTES = str.maketrans("‘’“”„", '\'\'"""')


class Names:
    """Finds a name as it is printed, or else as a cell of the data would be matched: in any letter case, for instance.

    Parameters
    ----------
    values : sequence
        The columns, categories or classes.
    kind : str
        What one of them is, such as "category of job".
    advice : str
        What to do about a name that is right but unknown.
    """

    def __init__(self, values: Sequence[Any], kind: str, advice: str = "") -> None:
        self._values = values
        self._kind = kind
        self._advice = advice
        self._position_of_text = {value_text(value): position for position, value in enumerate(values)}

    @cached_property
    def _matcher(self) -> CategoryMatcher:
        return CategoryMatcher(self._values, markers=(), has_missing=True)

    def find(self, name: Value) -> int | None:
        """Return the position of the value that a name means, or None."""
        printed = value_text(name.text) if name.token.kind == "quoted" else name.text
        if printed in self._position_of_text:
            return self._position_of_text[printed]
        for text in name.text, name.text.translate(STRAIGHT_QUOTES):
            match = self._matcher.match(text)
            if match is not None and value_text(match) in self._position_of_text:
                return self._position_of_text[value_text(match)]
        return None

    def position(self, name: Value) -> int:
        """Return the position of the value that a name must mean."""
        position = self.find(name)
        if position is None:
            raise self._unknown(name)
        return position

    def _unknown(self, name: Value) -> InputError:
        printed = {str(value): value_text(value) for value in self._values}
        problem = f"there is no such {self._kind}"
        suggestion = closest(name.text, printed) if name.token.kind != "number" else None
        if suggestion is not None:
            return name.token.error(f"{problem}; did you mean {printed[suggestion]}?")
        listed = ", ".join(list(printed.values())[:_MOST_LISTED]) + (", ..." if len(printed) > _MOST_LISTED else "")
        return name.token.error(f"{problem}; expected one of {listed}{self._advice}")
