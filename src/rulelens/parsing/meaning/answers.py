"""What the answers of a text stand for: a model's classes, or its number. A text of the other kind is refused."""

from typing import TypeAlias

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some, warn
from rulelens.exports.notes import BOUNDS_OPENING
from rulelens.exports.wording import amount_text
from rulelens.parsing.grammar.syntax import Document, Term, Value, WrittenFormula
from rulelens.parsing.grammar.tokens import Token
from rulelens.parsing.grammar.values import as_number
from rulelens.parsing.meaning.literals import LiteralMaker
from rulelens.parsing.meaning.names import Names
from rulelens.parsing.meaning.scores import number_score_of, score_of
from rulelens.rules.formula import Bounds
from rulelens.rules.graph import Leaf
from rulelens.rules.score import Score

_CLASSES_ADVICE = "; to give the classes other names, use classes= (--classes)"
_AS_NUMBER = (
    "To count the rules against its number or probability, give output='number' (--output number) and no threshold"
)
_AS_CLASSES = (
    "For rules that give classes, give a classifier without output='number', "
    "or cut the number with output='number' and threshold= (--output number --threshold)"
)


class ClassAnswers:
    """Looks up the answers of a document among a model's classes."""

    bounds = None

    def __init__(self, document: Document, maker: LiteralMaker, classes: Array) -> None:
        self._document = document
        self._maker = maker
        self._classes = classes.tolist()
        self._names = Names(self._classes, "class of the model", _CLASSES_ADVICE)
        if document.target is not None:
            raise self._number_error(document.target.token, "these rules give a number")
        if document.bounds is not None:
            raise self._number_error(document.bounds[0].token, "only a number has bounds")

    def leaf(self, answer: Value | WrittenFormula) -> Leaf:
        """Return the leaf of a rule."""
        if isinstance(answer, WrittenFormula):
            raise self._number_error(answer.token, "this is a formula, which gives a number")
        return Leaf(self._names.position(answer))

    def score(self) -> Score:
        """Return the score of a document that has no rules."""
        if self._document.amounts is not None:
            problem = "without lines such as 'Above 6: yes' and 'Otherwise: no', these points give a number"
            raise self._number_error(self._document.amounts.label.token, problem)
        return score_of(self._document.totals, self._maker, self._names)

    def _number_error(self, token: Token, problem: str) -> InputError:
        return token.error(f"{problem}, but the model gives the classes {quote_some(self._classes)}. {_AS_NUMBER}")


class NumberAnswers:
    """Reads the answers of a document as numbers.

    Attributes
    ----------
    bounds : Bounds
        Those that the document states, or else the ``model_bounds``.
    """

    def __init__(self, document: Document, maker: LiteralMaker, model_bounds: Bounds) -> None:
        self._document = document
        self._maker = maker
        self.bounds = model_bounds if document.bounds is None else Bounds(*map(as_number, document.bounds))
        if document.agreement_heading is not None:
            raise _class_error(document.agreement_heading, "these rules give classes")

    def leaf(self, answer: Value | WrittenFormula) -> Leaf:
        """Return the leaf of a rule."""
        written = self._as_formula(answer) if isinstance(answer, Value) else answer
        formula = self._maker.formula(written.terms, written.constant, written.token)
        if not written.terms and not self.bounds.low <= formula.constant <= self.bounds.high:
            low, high = map(amount_text, self.bounds)
            warn(
                f"{written.token.place}: this lies outside the bounds, so the rule gives the nearer of {low} and "
                f"{high}; to allow it, set others with a line '{BOUNDS_OPENING} ... and ...'"
            )
        return Leaf(0, formula=formula)

    def score(self) -> Score:
        """Return the score of a document that has no rules."""
        if self._document.amounts is None:
            first = min((total.label.token for total in self._document.totals), key=lambda token: token.line)
            raise _class_error(first, "this score chooses a class")
        return number_score_of(self._document.amounts, self._maker)

    def _as_formula(self, answer: Value) -> WrittenFormula:
        if answer.token.kind == "number":
            return WrittenFormula(answer.token, (), as_number(answer))
        if not self._maker.features.has_column(answer):
            raise _class_error(answer.token, "this is no number, column or formula such as 0.5*age + 1200")
        return WrittenFormula(answer.token, (Term(1.0, answer),), 0.0)


Answers: TypeAlias = ClassAnswers | NumberAnswers


def _class_error(token: Token, problem: str) -> InputError:
    return token.error(f"{problem}, but the model gives a number. {_AS_CLASSES}")
