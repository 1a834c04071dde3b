"""What a whole document means for a schema and some classes."""

from typing import NamedTuple

from rulelens._core.matrix import Array
from rulelens.parsing.grammar.syntax import Document
from rulelens.parsing.meaning.features import Features
from rulelens.parsing.meaning.graphs import ResolvedLine, graph_of, looked_up
from rulelens.parsing.meaning.literals import LiteralMaker
from rulelens.parsing.meaning.names import Names
from rulelens.parsing.meaning.scores import score_of
from rulelens.rules.conditions import WeightedSum
from rulelens.rules.graph import Graph
from rulelens.schema import Schema

_CLASSES_ADVICE = "; to give the classes other names, use classes= (--classes)"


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


def reading_of(document: Document, schema: Schema, classes: Array) -> Reading:
    """Return the rules of a document, for a schema that has all its words."""
    features = Features(schema)
    maker = LiteralMaker(Features(features.with_fills(document.fills, {})), document.marks_missing)
    class_names = Names(classes.tolist(), "class of the model", _CLASSES_ADVICE)
    parts = [looked_up(part.lines, maker, class_names) for part in document.parts]
    answers: list[ResolvedLine] = []
    if document.totals:
        graph = Graph.from_score(score_of(document.totals, maker, class_names))
    else:
        graph, answers = graph_of(document.parts, parts)
    return Reading(graph, features.with_fills(document.fills, _other_fills(document, graph, schema)), parts, answers)


def _other_fills(document: Document, graph: Graph, schema: Schema) -> dict[int, float]:
    """Return what the numbers in sums count as where they are missing, if a note gives one value for "the rest"."""
    if document.other_fill is None:
        return {}
    sums = {condition.sum for condition in graph.conditions if isinstance(condition, WeightedSum)}
    numbers = {item for total in sums for item in total.inputs if isinstance(item, int)}
    return {index: document.other_fill for index in numbers if schema[index].kind != "word"}
