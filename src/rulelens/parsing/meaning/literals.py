"""The literals that a written test stands for."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rulelens._core.decimals import exactly
from rulelens.exports.missing_categories import substitute_code, treats_unseen_as_missing
from rulelens.exports.words import word_at
from rulelens.parsing.grammar import syntax
from rulelens.parsing.grammar.syntax import Term, Test, WrittenBound
from rulelens.parsing.grammar.tokens import Token
from rulelens.parsing.grammar.values import as_number
from rulelens.parsing.meaning.features import Features
from rulelens.parsing.meaning.ranges import codes_within
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum, is_missing, mentions
from rulelens.rules.formula import Formula

Literals = tuple[Literal, ...]


class LiteralMaker:
    """Turns written tests into literals that must all be met.

    Parameters
    ----------
    features : Features
        The schema, which has all the words of the tests.
    marks_missing : bool
        Whether a missing value meets only the tests that say so. Otherwise it is treated as in extracted rules.
    """

    def __init__(self, features: Features, marks_missing: bool) -> None:
        self.features = features
        self._schema = features.schema
        self._marks_missing = marks_missing

    def literals(self, test: Test) -> Literals:
        """Return the literals of a test."""
        match test:
            case syntax.AllOf():
                return tuple(literal for member in test.tests for literal in self.literals(member))
            case syntax.AnyOf():
                return self._any_of([self._atom(member, "beside OR") for member in test.tests])
            case syntax.AtLeast():
                return (Literal(MofN(test.least, tuple(self._atom(member, "in braces") for member in test.tests))),)
            case syntax.Not():
                return self._opposite(self.literals(test.test), test.token)
            case syntax.OnMissing():
                return self._on_missing(test)
            case syntax.SumTest():
                return (self._sum(test),)
            case syntax.Contains():
                return (Literal(Threshold(self.features.word_index(test.word), 0.0)),)
            case syntax.IsMissing():
                index = self.features.index(test.quantity)
                return self._meeting_missing((Literal(self._never(index)),), is_met=True)
            case syntax.Never():
                return (Literal(self._never(0)),)
            case syntax.WrittenComparison():
                return self._comparison(test)
            case syntax.Membership():
                return self._membership(test)

    def bound(self, index: int, bound: WrittenBound) -> Literal:
        """Return the literal for a bound on a number. A missing one meets it if the column's typical value does."""
        feature = self._schema[index]
        limit = as_number(bound.limit) * self.unit(index)
        threshold, holds = _as_threshold(bound, limit)
        missing = not holds if feature.has_missing else feature.fill > threshold
        return Literal(Threshold(index, threshold, missing), holds)

    def formula(self, terms: Sequence[Term], constant: float, token: Token) -> Formula:
        """Return the formula of some terms and a constant, which start at a token."""
        inputs: list[int | Atom] = []
        weights = []
        for weight, item, reference in terms:
            if isinstance(item, syntax.Value | syntax.WrittenMeasure):
                index = self.features.number_index(item)
                inputs.append(index)
                weights.append(finite(weight / self.unit(index), token))
                if reference:
                    # Decimals give back exactly the constant from which the offset was printed.
                    constant = float(exactly(finite(constant, token)) - exactly(weight) * exactly(reference))
                continue
            atom, holds = self._atom(item, "in square brackets")
            assert isinstance(atom, Atom)
            inputs.append(atom)
            # The opposite of a test counts 1 minus the test, and that 1 moves to the constant.
            weights.append(weight if holds else -weight)
            constant += 0.0 if holds else weight
        return Formula(finite(constant, token), Sum(tuple(inputs), tuple(weights)))

    def unit(self, index: int) -> float:
        """Return a feature's value for each unit in which it is printed, which is 1 except for TF-IDF."""
        return word_at(self._schema, index).weight if self._schema[index].kind == "word" else 1.0

    def _never(self, index: int) -> Atom:
        return InSet(index, ()) if self._schema.is_category[index] else replace(is_missing(index), missing=False)

    def _comparison(self, test: syntax.WrittenComparison) -> Literals:
        index = self.features.index(test.quantity)
        if self._schema.is_category[index]:
            return (Literal(InSet(index, codes_within(test, index, self.features))),)
        return self._unmarked(tuple(self.bound(index, bound) for bound in test.bounds))

    def _membership(self, test: syntax.Membership) -> Literals:
        index = self.features.index(test.quantity)
        if self._schema.is_category[index]:
            codes = sorted({self.features.code(index, value) for value in test.values})
            return self._unmarked((Literal(InSet(index, tuple(codes)), test.holds),))
        if test.holds and len(test.values) > 1:
            raise test.token.error("this column holds numbers; write a range such as 1 <= x <= 3, or a rule for each")
        literals: list[Literal] = []
        for value in test.values:
            operators = (">=", "<=") if test.holds else ("<", ">")
            sides = [self.bound(index, WrittenBound(operator, value)) for operator in operators]
            if test.holds:
                literals += self._unmarked(tuple(sides))
            else:
                literals += self._any_of([literal for side in sides for literal in self._unmarked((side,))])
        return tuple(literals)

    def _unmarked(self, literals: Literals) -> Literals:
        """Return the literals of a comparison that does not mention missing values."""
        index = mentions(literals[0].condition)[0]
        never_sees_missing = self._schema[index].kind == "word" or substitute_code(self._schema, index) is not None
        return self._meeting_missing(literals, False) if self._marks_missing and not never_sees_missing else literals

    def _on_missing(self, test: syntax.OnMissing) -> Literals:
        literals = self.literals(test.test)
        condition, holds = literals[0]
        indices = {index for literal in literals for index in mentions(literal.condition)}
        if len(indices) > 1 or not all(isinstance(literal.condition, Atom) for literal in literals):
            raise test.token.error("only a comparison of one column can say what happens to a missing value")
        if test.is_mark and isinstance(condition, InSet):
            feature = self._schema[condition.feature]
            if substitute_code(self._schema, condition.feature) is not None:
                # The mark only repeats that the category which a missing value counts as is in the set.
                return literals
            is_range = feature.ordered and isinstance(test.test, syntax.WrittenComparison | syntax.AnyOf)
            if is_range and holds and treats_unseen_as_missing(self._schema, condition.feature):
                # A marked range holds unseen categories too, so it is the opposite of the other categories.
                others = sorted(set(range(len(feature.categories))) - set(condition.codes))
                return (Literal(InSet(condition.feature, tuple(others)), False),)
        return self._meeting_missing(literals, test.is_met)

    def _meeting_missing(self, literals: Literals, is_met: bool) -> Literals:
        """Return literals on one feature such that a missing value meets them all, or does not."""
        changed = []
        meets_all = True
        for atom, holds in literals:
            assert isinstance(atom, Atom)
            outcome = is_met == holds
            substitute = substitute_code(self._schema, atom.feature)
            if isinstance(atom, InSet) and substitute is not None:
                meets_all &= (substitute in atom.codes) == holds
                codes = {*atom.codes, substitute} if outcome else set(atom.codes) - {substitute}
                changed.append(Literal(InSet(atom.feature, tuple(sorted(codes))), holds))
            else:
                meets_all &= atom.missing == holds
                changed.append(Literal(replace(atom, missing=outcome), holds))
        return literals if meets_all == is_met else tuple(changed)

    def _atom(self, test: Test, place: str) -> Literal:
        """Return the literal of a test that stands where only one comparison of one column can."""
        first, *others = self.literals(test)
        if others or not isinstance(first.condition, Atom):
            raise test.token.error(
                f"a test {place} must be one bound on a number, one set of categories or one word; "
                "write a rule of its own for this one"
            )
        return first

    def _any_of(self, literals: Sequence[Literal]) -> Literals:
        sets = [atom for atom, holds in literals if holds and isinstance(atom, InSet)]
        if len(sets) < len(literals) or len({each.feature for each in sets}) > 1:
            return (Literal(MofN(1, tuple(literals))),)
        codes = sorted({code for each in sets for code in each.codes})
        return (Literal(InSet(sets[0].feature, tuple(codes), any(each.missing for each in sets))),)

    def _opposite(self, literals: Literals, token: Token) -> Literals:
        if len(literals) == 1:
            return (literals[0].negated(),)
        if not all(isinstance(literal.condition, Atom) for literal in literals):
            raise token.error("NOT can join only comparisons of single columns; write a rule for each of these tests")
        return self._any_of([literal.negated() for literal in literals])

    def _sum(self, test: syntax.SumTest) -> Literal:
        over_limit = self.formula(test.terms, -as_number(test.bound.limit), test.token)
        threshold, holds = _as_threshold(test.bound, 0.0 - over_limit.constant)
        return Literal(WeightedSum(over_limit.sum, threshold), holds)


def _as_threshold(bound: WrittenBound, limit: float) -> tuple[float, bool]:
    """Return a threshold, and whether a number must exceed it. ``x >= 40`` exceeds the float just below 40."""
    if bound.operator in (">=", "<"):
        limit = math.nextafter(limit, -math.inf)
    return finite(limit, bound.limit.token), bound.operator in (">", ">=")


def finite(number: float, token: Token) -> float:
    """Return a number that was worked out from those at a token, unless it has overflowed."""
    if not math.isfinite(number):
        raise token.error("the numbers here are too large")
    return number
