"""The whole Prolog program, which reads a row, applies the rules to it, and keeps any number within its bounds."""

from collections.abc import Iterator, Sequence

from rulelens.exports.limits import check_code_size
from rulelens.exports.notes import WORD_COLUMNS_NOTE, bounds_notes, decision_notes, target_notes
from rulelens.exports.prolog.clauses import ClauseWriter
from rulelens.exports.prolog.columns import column_term, filled_features, marker_facts
from rulelens.exports.prolog.syntax import INDENT, atom, clause, constants, number
from rulelens.exports.templating import template
from rulelens.rules.model import RuleModel
from rulelens.schema import Feature

# The query in the opening comment names up to so many columns.
_MOST_EXAMPLE_COLUMNS = 6


def to_prolog(rules: RuleModel) -> str:
    """Return the source of a program with the predicate ``predict(+Row, -Answer)``.

    The user's names and values appear only as atoms and numbers, which are compared and never called or evaluated.
    """
    check_code_size(rules.graph, "Prolog")
    schema = rules.schema
    features = [schema[index] for index in rules.graph.features]
    filled = filled_features(rules)
    columns = [column_term(schema[index], schema.spelling, index in filled) for index in rules.graph.features]
    sentences = [*target_notes(rules), *bounds_notes(rules), *decision_notes(rules)]
    if any(feature.kind == "word" for feature in features):
        sentences.append(WORD_COLUMNS_NOTE)
    return template("prolog_program.txt").substitute(
        example=_example_row(features),
        notes="".join(f"% {line}\n" for sentence in sentences for line in sentence.splitlines()),
        predict=_predict_clause(rules),
        predicates="\n\n".join(ClauseWriter(rules, filled).predicates()),
        columns=",".join(f"\n{INDENT}{column}" for column in columns),
        markers="\n".join(marker_facts(schema.spelling)),
    )


def _predict_clause(rules: RuleModel) -> str:
    """Bind the answer last, so that a query that already names one cannot skip the rule that decides."""
    result = "Answer = Decision"
    if rules.graph.bounds is not None:
        low, high = map(number, rules.graph.bounds)
        result = f"Answer is float(max({low}, min({high}, Decision)))"
    return clause("predict(Cells, Answer)", ["read_row(Cells, Row)", "decision(Row, Decision)", result])


def _example_row(features: Sequence[Feature]) -> str:
    cells = [cell for feature in features for cell in _example_cells(feature)]
    if len(cells) > _MOST_EXAMPLE_COLUMNS:
        cells[_MOST_EXAMPLE_COLUMNS:] = ["..."]
    return ", ".join(cells)


def _example_cells(feature: Feature) -> Iterator[str]:
    if feature.levels:
        yield from (f"{atom(column)} = {int(place == 0)}" for place, column in enumerate(feature.columns))
    elif feature.kind == "category":
        yield f"{atom(feature.name)} = {next(iter(constants(feature.categories)), '_')}"
    else:
        yield f"{atom(feature.name)} = {number(feature.fill)}"
