"""The facts by which the program turns a row's cells into values, as `Schema.encode` does."""

from collections.abc import Callable, Iterator

from rulelens.exports.prolog.syntax import atom, constants, listed, number
from rulelens.exports.spellings import ASCII_TO_LOWER, PADDING, cells_that_mean, usual_spellings
from rulelens.exports.words import tests_and_formulas
from rulelens.rules.conditions import Threshold, atoms
from rulelens.rules.model import RuleModel
from rulelens.schema import Feature, Spelling
from rulelens.schema.columns import CategoryColumn
from rulelens.schema.matching import NOT_A_CATEGORY, NOT_A_NUMBER, CategoryMatcher, folded, trimmed

_STAYS_MISSING = "missing"


def _without_padding(text: str) -> str:
    return text.strip(PADDING)


def _in_lower_case(text: str) -> str:
    """Lower only ASCII letters, since what SWI-Prolog makes of the others depends on the locale."""
    return _without_padding(text).translate(ASCII_TO_LOWER)


# For each function with which a `CategoryMatcher` normalises text: the program's name for it, and what it surely does.
_MATCHING: dict[Callable[[str], str], tuple[str, Callable[[str], str]]] = {
    folded: ("any_case", _in_lower_case),
    trimmed: ("any_padding", _without_padding),
    str: ("exact", str),
}


def filled_features(rules: RuleModel) -> set[int]:
    """Return the numeric features whose every test treats a missing value like the typical one.

    The program fills those in as it reads the row, so that their tests are plain comparisons.
    """
    schema = rules.schema
    filled = {index for index in rules.graph.features if schema[index].kind != "category"}
    for condition in tests_and_formulas(rules.graph):
        for test in atoms(condition):
            if isinstance(test, Threshold) and test.missing != (schema[test.feature].fill > test.value):
                filled.discard(test.feature)
    return filled


def column_term(feature: Feature, spelling: Spelling, is_filled: bool) -> str:
    """Write ``column(Name, Kind, IfMissing)``, which the program's comments explain."""
    if_missing = _STAYS_MISSING
    if feature.kind != "category":
        kind = "number"
        if is_filled:
            if_missing = number(feature.fill)
    elif feature.levels:
        kind = _dummies_term(feature)
    else:
        matcher = CategoryColumn(feature, spelling).matcher
        matching, _ = _MATCHING[matcher.normalise]
        kind = f"category({listed(constants(feature.categories))}, {matching}, {listed(_aliases(feature, matcher))})"
        if matcher.missing is not None:
            if_missing = atom(matcher.missing)
    return f"column({atom(feature.name)}, {kind}, {if_missing})"


def marker_facts(spelling: Spelling) -> list[str]:
    """Write the cells that mark a missing number, and those that mark a missing category."""
    own = [_in_lower_case(cell) for marker in spelling.missing for cell in usual_spellings(marker)]
    facts = []
    for kind, standard in ("number", ("", *NOT_A_NUMBER)), ("category", NOT_A_CATEGORY):
        markers = [*map(atom, dict.fromkeys([*standard, *own])), *map(number, spelling.missing_numbers)]
        facts.append(f"missing_markers({kind}, {listed(markers)}).")
    return facts


def _dummies_term(feature: Feature) -> str:
    pairs = zip(feature.levels, constants(feature.categories), strict=True)
    levels = listed(f"{atom(column)} = {category}" for column, category in pairs)
    return f"dummies({levels}, {listed([atom(feature.missing_level)] if feature.missing_level else [])})"


def _aliases(feature: Feature, matcher: CategoryMatcher) -> Iterator[str]:
    """Yield ``Text = Category`` for each usual spelling that the program would not match by itself, such as '1.0'."""
    _, normalise = _MATCHING[matcher.normalise]
    for category, term in zip(feature.categories, constants(feature.categories), strict=True):
        texts = dict.fromkeys(map(normalise, cells_that_mean(category, matcher)))
        texts.pop(normalise(category) if isinstance(category, str) else term, None)
        yield from (f"{atom(text)} = {term}" for text in texts)
