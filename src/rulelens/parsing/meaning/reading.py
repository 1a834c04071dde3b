"""What a whole document means for a schema, and a model's classes or number."""

from typing import NamedTuple

from rulelens._core.matrix import Array
from rulelens.parsing.grammar.syntax import Document
from rulelens.parsing.meaning.answers import Answers, ClassAnswers, NumberAnswers
from rulelens.parsing.meaning.features import Features
from rulelens.parsing.meaning.graphs import ResolvedLine, graph_of, looked_up
from rulelens.parsing.meaning.literals import LiteralMaker
from rulelens.rules.formula import Bounds
from rulelens.rules.graph import Graph
from rulelens.schema import Schema


class Reading(NamedTuple):
    """The rules of a document, before they are counted.

    Attributes
    ----------
    graph : Graph
        The rules.
    schema : Schema
        Their features, in which a missing number counts as the document says.
    parts : list of list of ResolvedLine
        The lines of each part. A score has none.
    answers : list of ResolvedLine
        The line of each rule, as `graph_of` gives them.
    """

    graph: Graph
    schema: Schema
    parts: list[list[ResolvedLine]]
    answers: list[ResolvedLine]


def reading_of(document: Document, schema: Schema, classes: Array, bounds: Bounds | None = None) -> Reading:
    """Return the rules of a document, for a schema that has all its words.

    If the model gives a number and not one of the ``classes``, ``bounds`` are its range.
    """
    features = Features(schema)
    filled = features.with_fills(document.fills, _other_fills(document, features))
    maker = LiteralMaker(Features(filled), document.marks_missing)
    answers: Answers = (
        ClassAnswers(document, maker, classes) if bounds is None else NumberAnswers(document, maker, bounds)
    )
    if not document.parts:
        return Reading(Graph.from_score(answers.score()).with_bounds(answers.bounds), filled, [], [])
    parts = [looked_up(part.lines, maker, answers) for part in document.parts]
    graph, answer_lines = graph_of(document.parts, parts, gives_number=bounds is not None)
    return Reading(graph.with_bounds(answers.bounds), filled, parts, answer_lines)


def _other_fills(document: Document, features: Features) -> dict[int, float]:
    """Return what weighted numbers count as where they are missing, if a note gives one value for "the rest"."""
    if document.other_fill is None:
        return {}
    numbers = map(features.number_index, document.weighted)
    return {index: document.other_fill for index in numbers if features.schema[index].kind != "word"}
