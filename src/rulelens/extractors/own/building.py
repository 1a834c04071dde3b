"""Rules in the user's own column names, as a method of your own builds them.

Each test holds the syntax that `rulelens.parse` makes of the same test in a text, so that both mean the same.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NoReturn

from rulelens.errors import InputError
from rulelens.exports.wording import value_text
from rulelens.parsing.grammar import syntax
from rulelens.parsing.grammar.tokens import Token
from rulelens.schema import plain


class _Mention(Token):
    """A token that stands in no text, so that an error names only the token itself."""

    __slots__ = ()

    @property
    def place(self) -> str:
        return f"the method's rules have {self.text}"


def mention(text: str) -> Token:
    """Return a token for a part of the rules, which errors call by this text."""
    return _Mention("word", text, "", 0, 0)


def named(value: Any) -> syntax.Value:
    """Return a column, category, class or number as the parser would have read it."""
    value = plain(value)
    if isinstance(value, str):
        return syntax.Value(mention(repr(value))._replace(kind="quoted"), value)
    text = value_text(value)
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return syntax.Value(mention(text)._replace(kind="number" if is_number else "word"), text)


class _Summand:
    """What can be weighted and added up: a column, a test, or a sum of those."""

    # This makes NumPy's numbers leave ``weight * summand`` to the methods below.
    __array_ufunc__ = None

    def __mul__(self, factor: float) -> Sum:
        total = as_sum(self)
        factor = _finite(factor)
        return Sum(tuple((weight * factor, item) for weight, item in total.terms), total.constant * factor)

    def __add__(self, other: Any) -> Sum:
        first = as_sum(self)
        second = as_sum(other)
        return Sum(first.terms + second.terms, first.constant + second.constant)

    __rmul__ = __mul__
    __radd__ = __add__

    def __neg__(self) -> Sum:
        return self * -1

    def __sub__(self, other: Any) -> Sum:
        return self + -as_sum(other)

    def __rsub__(self, other: Any) -> Sum:
        return -self + other


class _Quantity(_Summand):
    """What can be compared with a limit: a column or a sum."""

    def _bounded(self, operator: str, limit: Any) -> Condition:
        raise NotImplementedError

    def __gt__(self, limit: Any) -> Condition:
        return self._bounded(">", limit)

    def __ge__(self, limit: Any) -> Condition:
        return self._bounded(">=", limit)

    def __lt__(self, limit: Any) -> Condition:
        return self._bounded("<", limit)

    def __le__(self, limit: Any) -> Condition:
        return self._bounded("<=", limit)


@dataclass(frozen=True, repr=False)
class Condition(_Summand):
    """A test of a row, which comparing a `Column` makes. Join tests with ``&`` and ``|``, and negate one with ``~``.

    In a sum, a test counts 1 where it holds and 0 elsewhere.
    """

    test: syntax.Test

    def __repr__(self) -> str:
        return self.test.token.text

    def __and__(self, other: Condition) -> Condition:
        return Condition(syntax.AllOf(mention(f"({self}) & ({other})"), (self.test, as_condition(other).test)))

    def __or__(self, other: Condition) -> Condition:
        sides = (self.test, as_condition(other).test)
        members = [member for side in sides for member in (side.tests if isinstance(side, syntax.AnyOf) else [side])]
        return Condition(syntax.AnyOf(mention(f"({self}) | ({other})"), tuple(members)))

    def __invert__(self) -> Condition:
        return Condition(syntax.Not(mention(f"~({self})"), self.test))

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"the test {self} is neither true nor false by itself; write (a) & (b) for 'and', (a) | (b) for 'or', "
            "~(a) for 'not', and a range as two tests"
        )


@dataclass(frozen=True, eq=False)
class Column(_Quantity):
    """A column of the rows, by its name. Compare it to make a test, or multiply it to make a term of a sum.

    Parameters
    ----------
    name : str
        The column's name in the table that the method gets.

    Examples
    --------
    >>> (Column("age") > 40) & Column("job").isin(["nurse", "pilot"])
    (age > 40) & (job in {nurse, pilot})
    >>> 3 * Column("age") - 2 * (Column("job") == "nurse") > 12
    3*age + -2*[job = nurse] > 12
    """

    name: str

    def __repr__(self) -> str:
        return value_text(self.name)

    def _bounded(self, operator: str, limit: Any) -> Condition:
        if not isinstance(limit, str):
            limit = _finite(limit, f"what {self} is compared with")
        bound = syntax.WrittenBound(operator, named(limit))
        token = mention(f"{self} {operator} {value_text(limit)}")
        return Condition(syntax.WrittenComparison(token, named(self.name), (bound,)))

    def __eq__(self, value: object) -> Condition:  # type: ignore[override]
        return self._among([value], f"{self} = {value_text(value)}")

    def __ne__(self, value: object) -> Condition:  # type: ignore[override]
        return ~(self == value)

    def isin(self, categories: Iterable[Any]) -> Condition:
        """Return the test that the column holds one of these categories."""
        listed = [categories] if isinstance(categories, str) else list(categories)
        return self._among(listed, f"{self} in {{{', '.join(map(value_text, listed))}}}")

    def isna(self) -> Condition:
        """Return the test that the column's value is missing."""
        return Condition(syntax.IsMissing(mention(f"{self} is missing"), named(self.name)))

    def _among(self, values: list[Any], text: str) -> Condition:
        if any(value is None or (isinstance(value, float) and math.isnan(value)) for value in values):
            raise InputError(f"the test {text} names a missing value; write Column({self.name!r}).isna()")
        if not values:
            return Condition(syntax.Never(mention(text)))
        return Condition(syntax.Membership(mention(text), named(self.name), tuple(map(named, values)), holds=True))


@dataclass(frozen=True, eq=False, repr=False)
class Sum(_Quantity):
    """Weighted columns and tests, and a constant. Arithmetic on columns and tests makes one."""

    terms: tuple[tuple[float, Column | Condition], ...]
    constant: float

    def __repr__(self) -> str:
        parts = []
        for weight, item in self.terms:
            parts.append(f"{value_text(weight)}*" + (f"[{item}]" if isinstance(item, Condition) else f"{item}"))
        if self.constant or not parts:
            parts.append(value_text(self.constant))
        return " + ".join(parts)

    def written_terms(self) -> list[syntax.Term]:
        """Return the terms whose weight is not 0, as the parser would have read them."""
        return [
            syntax.Term(weight, item.test if isinstance(item, Condition) else named(item.name))
            for weight, item in self.terms
            if weight != 0
        ]

    def _bounded(self, operator: str, limit: Any) -> Condition:
        limit = _finite(limit, f"what {self} is compared with")
        terms = tuple(self.written_terms())
        if not terms:
            raise InputError(f"the sum {self} has no weight other than 0, so it cannot tell rows apart")
        bound = syntax.WrittenBound(operator, named(limit - self.constant))
        return Condition(syntax.SumTest(mention(f"{self} {operator} {value_text(limit)}"), terms, bound))


def at_least(count: int, tests: Iterable[Condition]) -> Condition:
    """Return the test that at least ``count`` of some tests hold, each of which is about one column.

    Examples
    --------
    >>> at_least(2, [Column("age") > 40, Column("job") == "nurse", Column("debt") <= 0])
    at least 2 of {age > 40, job = nurse, debt <= 0}
    """
    members = list(map(as_condition, tests))
    if not isinstance(count, Integral) or not 1 <= int(count) <= len(members):
        raise InputError(f"at_least needs a whole number from 1 to that of its tests, {len(members)}, not {count!r}")
    token = mention(f"at least {count} of {{{', '.join(map(repr, members))}}}")
    return Condition(syntax.AtLeast(token, int(count), tuple(member.test for member in members)))


@dataclass(frozen=True, eq=False)
class If:
    """A rule, which applies to the rows that meet its test and that no rule before it has decided.

    Parameters
    ----------
    test : Condition
        Such as ``Column("age") > 40``.
    then : object
        A class, or for a model that predicts a number, a number or a sum. It may also be a list of further rules for
        these rows. A row that none of those decides goes on to the rules after this one.
    """

    test: Condition
    then: Any


@dataclass(frozen=True, eq=False)
class Else:
    """The last rule of a list, which applies to all the rows that are left.

    Parameters
    ----------
    then : object
        As for `If`.
    """

    then: Any


def as_condition(test: Any) -> Condition:
    """Return a test as it is, and refuse anything else, such as a mask of rows."""
    if not isinstance(test, Condition):
        raise InputError(f"expected a test such as Column('age') > 40, but got {type(test).__name__}")
    return test


def as_sum(value: Any) -> Sum:
    """Return a number, a column, a test or a sum as a sum."""
    if isinstance(value, Sum):
        return value
    if isinstance(value, Column | Condition):
        return Sum(((1.0, value),), 0.0)
    return Sum((), _finite(value))


def _finite(number: Any, role: str = "a number in the rules") -> float:
    if not isinstance(number, Real) or not math.isfinite(number):
        raise InputError(f"{role} must be a finite number, but is {number!r}")
    return float(number)
