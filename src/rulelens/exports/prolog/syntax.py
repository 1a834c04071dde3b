"""Atoms, numbers, variables and lists, written so that SWI-Prolog reads back the same ones."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rulelens._core.decimals import number_text
from rulelens.errors import InputError, quote_some

INDENT = "    "
_LINE_WIDTH = 100

_PLAIN_ATOM = re.compile(r"[a-z][a-zA-Z0-9_]*")
# SWI-Prolog's operators that look like plain atoms. It takes no quoted atom for an operator.
_OPERATORS = frozenset(
    {"as", "div", "divmod", "is", "mod", "rdiv", "rem", "tnot", "xor"}
    | {"discontiguous", "dynamic", "initialization", "meta_predicate", "module_transparent", "multifile", "public"}
    | {"table", "thread_initialization", "thread_local", "volatile"}
)
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n"}
# The variables that the clauses use for their own ends.
_OWN_VARIABLE = re.compile(r"Row|Answer|Total|Sum[0-9]*")


def atom(text: str) -> str:
    r"""Write any text as an atom, on one line.

    Examples
    --------
    >>> print(atom("nurse"), atom("Head nurse"), atom("it's\t"))
    nurse 'Head nurse' 'it\'s\x9\'
    """
    if _PLAIN_ATOM.fullmatch(text) and text not in _OPERATORS:
        return text
    return "'" + "".join(map(_escaped, text)) + "'"


def number(value: float) -> str:
    """Write a finite float for arithmetic, in which a whole one may be an integer.

    Examples
    --------
    >>> number(40.0), number(1e-05)
    ('40', '1.0e-05')
    """
    return _with_fraction_before_exponent(number_text(value))


def constants(values: Sequence[Any]) -> list[str]:
    """Write categories or class labels. Text and booleans become atoms, and numbers keep their type."""
    terms = list(map(_constant, values))
    if len(set(terms)) < len(terms):
        raise InputError(f"Prolog cannot tell a boolean from its name among {quote_some(values)}; rename one of them")
    return terms


def variables(names: Mapping[int, str]) -> dict[int, str]:
    """Return a distinct variable for each feature, which resembles its name.

    Examples
    --------
    >>> variables({0: "floor area", 1: "floor_area", 2: "2nd"})
    {0: 'FloorArea', 1: 'FloorArea_1', 2: 'X2nd'}
    """
    chosen: dict[int, str] = {}
    taken = set()
    for index, name in names.items():
        without_accents = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        variable = "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", without_accents))
        if not variable[:1].isalpha():
            variable = f"X{variable}"
        chosen[index] = f"{variable}_{index}" if variable in taken or _OWN_VARIABLE.fullmatch(variable) else variable
        taken.add(variable)
    return chosen


def listed(items: Iterable[str]) -> str:
    """Write a list. A long one goes on over several lines."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > _LINE_WIDTH - 3 * len(INDENT):
            lines.append("")
        lines[-1] += f"{item}, "
    return "[" + f"\n{INDENT * 2}".join(line.rstrip() for line in lines).removesuffix(",") + "]"


def listed_in_rows(items: Iterable[str]) -> str:
    """Write a list with a line for each item."""
    return "[" + ",".join(f"\n{INDENT * 2}{item}" for item in items) + f"\n{INDENT}]"


def clause(head: str, goals: Sequence[str]) -> str:
    """Write a rule with a line for each goal, or a fact if there are none."""
    if not goals:
        return f"{head}."
    body = ",".join(f"\n{INDENT}{goal}" for goal in goals)
    return f"{head} :-{body}."


def _escaped(character: str) -> str:
    return _ESCAPES.get(character, character if character.isprintable() else f"\\x{ord(character):x}\\")


def _constant(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return _with_fraction_before_exponent(repr(value)).replace("inf", "1.0Inf").replace("nan", "1.5NaN")
    return atom(str(value))


def _with_fraction_before_exponent(digits: str) -> str:
    return digits if "." in digits else digits.replace("e", ".0e")
