"""The rules file: versioned JSON, whose keys are described in docs/rules.md.

A file may have been edited or damaged. The kernels that run a graph check no bounds, so reading checks every index.
"""

import hashlib
import json
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, get_args

import numpy as np

from rulelens._core.gaps import Gaps
from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.rules.conditions import Atom, Condition, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.effect import DIRECTIONS, Effect
from rulelens.rules.exclusion import ExclusionCost
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Branch, Form, Graph, Leaf, Node, Shape
from rulelens.rules.grid import Grid
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.record import CurvePoint, RuleRecord
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.support import Support, Weighting
from rulelens.schema import Schema

FORMAT = "rulelens-rules"
VERSION = 5

JsonObject: TypeAlias = dict[str, Any]

# The rules and the figures that were measured for them. A change to any of these makes the figures stale.
_CHECKSUM_KEYS = (
    "classes",
    "shape",
    "nodes",
    "sums",
    "score",
    "support",
    "curve",
    "schema",
    "effects",
    "steering",
    "bounds",
)
_FIRST_VERSION_WITH_CHECKSUM = 2
# Before this version, a point of the curve had only its first three fields, and described a list.
_FIRST_VERSION_WITH_LENGTHS = 3
_OLDER_CURVE_FIELDS = 3
# Older files lack the key "seeks_proofs". Of the methods that wrote them, only this one proves rules.
_OLDER_METHOD_WITH_PROOFS = "bdt"
# What Python raises on JSON of the wrong structure.
SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


def dumps(record: RuleRecord) -> str:
    """Return the text of a rules file."""
    document = _to_document(record)
    document["checksum"] = _checksum(document)
    return json.dumps(document, allow_nan=False, default=np.generic.item) + "\n"


def read(path: str | os.PathLike[str]) -> RuleRecord:
    """Read and check a rules file. Rules that were edited come back without what was measured or promised of them.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, of another kind or of a newer version.
    """
    document = _read_document(path)
    try:
        record = _from_document(document)
        if _support_fits(record) and not _is_edited(document, record):
            return record
        return _without_measurements(record)
    except SIGNS_OF_DAMAGE as error:
        raise InputError(f"the rules file {path} is damaged: {error!r}") from error


def checked_graph(graph: Graph, schema: Schema, classes: Array) -> Graph:
    """Return a graph as it would be read from a file. Raises one of `SIGNS_OF_DAMAGE` if it could not be run."""
    record = RuleRecord(graph=graph, schema=schema, classes=classes, support=Support.unknown(len(classes)))
    text = json.dumps(_to_document(record), default=np.generic.item)
    return _GraphReader(json.loads(text), schema, len(classes)).graph()


def class_array(labels: Sequence[Any]) -> Array:
    """Return class labels as an array that keeps each one's type."""
    has_one_type = len({type(label) for label in labels}) == 1
    if has_one_type and not isinstance(labels[0], str):
        return np.array(labels)
    return np.array(labels, dtype=object)


def _checksum(document: JsonObject) -> str:
    checked = [document[key] for key in _CHECKSUM_KEYS if key in document]
    return hashlib.sha256(json.dumps(checked, default=np.generic.item).encode()).hexdigest()


def _to_document(record: RuleRecord) -> JsonObject:
    """Return all that a file holds but its checksum."""
    sum_numbers: dict[Sum, int] = {}
    score = record.graph.score
    # A score's leaves follow from its totals.
    nodes = [_node_to_json(node, sum_numbers) for node in record.graph.nodes] if score is None else []
    document = {
        "format": FORMAT,
        "version": VERSION,
        "method": record.method,
        "classes": record.classes.tolist(),
        "shape": record.graph.shape,
        "nodes": nodes,
        "sums": [_sum_to_json(total) for total in sum_numbers],
        "support": _support_to_json(record.support),
        "curve": [_curve_point(point) for point in record.curve],
        "model_output": None if record.model_output is None else record.model_output._asdict(),
        "schema": record.schema.to_dict(),
    }
    if score is not None:
        document["score"] = [_total_to_json(total) for total in score.totals]
    if record.graph.bounds is not None:
        document["bounds"] = list(map(float, record.graph.bounds))
    if record.seeks_proofs:
        document["seeks_proofs"] = True
    if record.effects:
        document["effects"] = [[feature, float(share), favours] for feature, share, favours in record.effects]
    if record.excluded or record.monotone:
        document["steering"] = _steering_to_json(record)
    return document


def _support_to_json(support: Support) -> JsonObject:
    stored = {"rules": support.positions.tolist(), "counts": support.counts.tolist()}
    if support.weighting is not None:
        stored["weighting"] = support.weighting._asdict()
    if support.gaps is not None:
        stored["gaps"] = support.gaps.tolist()
    if support.overall is not None:
        stored["overall"] = list(support.overall)
    if support.grid is not None:
        stored["grid"] = [list(support.grid.span), support.grid.counts.tolist()]
    return stored


def _steering_to_json(record: RuleRecord) -> JsonObject:
    cost = record.exclusion_cost
    return {
        "excluded": list(record.excluded),
        "exclusion_cost": None if cost is None else cost._asdict(),
        # Sorted, so that sorting the file's keys does not change its checksum.
        "monotone": dict(sorted(record.monotone.items())),
    }


def _node_to_json(node: Node, sum_numbers: dict[Sum, int]) -> JsonObject:
    """Return a node as JSON. A sum is stored apart, under the number that it has or gets in ``sum_numbers``."""
    if isinstance(node, Leaf):
        if node.formula is None:
            return {"label": node.label, "proven": node.proven}
        sum_number = sum_numbers.setdefault(node.formula.sum, len(sum_numbers))
        return {"sum": sum_number, "constant": float(node.formula.constant)}
    condition = node.condition
    test: JsonObject
    if isinstance(condition, WeightedSum):
        test = {"sum": sum_numbers.setdefault(condition.sum, len(sum_numbers)), "above": float(condition.value)}
    elif isinstance(condition, MofN):
        test = {"at_least": condition.m, "of": [[_atom_to_json(atom), holds] for atom, holds in condition.literals]}
    else:
        test = _atom_to_json(condition)
    return {"test": test, "true": node.if_true, "false": node.if_false}


def _atom_to_json(atom: Condition) -> JsonObject:
    assert isinstance(atom, Atom)
    if isinstance(atom, InSet):
        return {"feature": atom.feature, "in": atom.codes, "missing": atom.missing}
    threshold = None if atom.value == math.inf else float(atom.value)  # JSON has no infinity.
    return {"feature": atom.feature, "above": threshold, "missing": atom.missing}


def _sum_to_json(total: Sum) -> JsonObject:
    inputs = [_atom_to_json(item) if isinstance(item, Atom) else item for item in total.inputs]
    return {"inputs": inputs, "weights": list(map(float, total.weights))}


def _total_to_json(total: ClassScore) -> JsonObject:
    return {"label": total.label, "base": float(total.base), "lines": list(map(_line_to_json, total.lines))}


def _line_to_json(line: ScoreLine) -> JsonObject:
    if not isinstance(line.item, Literal):
        return {"feature": line.item, "points": float(line.points)}
    return {
        "test": _atom_to_json(line.item.condition),
        "holds": bool(line.item.holds),
        "points": float(line.points),
        "inner": list(map(_line_to_json, line.inner)),
    }


def _curve_point(fields: Sequence[Any]) -> CurvePoint:
    """Return a point of the curve with the types that a file holds, so that it has the same checksum once read."""
    rule_count, term_count, fidelity, length, form = fields
    if form not in get_args(Form):
        raise ValueError(f"{form!r} is not a form of rules")
    return CurvePoint(int(rule_count), int(term_count), float(fidelity), int(length), form)


def _read_document(path: str | os.PathLike[str]) -> JsonObject:
    """Return a file's JSON, if it is a rules file of a known version."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the rules file {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or not a JSON rules file: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a rulelens rules file")
    version = document.get("version")
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has format version {version!r}, and this rulelens reads up to {VERSION}; "
            "a newer file needs a newer rulelens"
        )
    return document


def _from_document(document: JsonObject) -> RuleRecord:
    schema = Schema.from_dict(document["schema"])
    classes = class_array(document["classes"])
    graph = _GraphReader(document, schema, len(classes)).graph()
    steering = document.get("steering", {})
    stored_curve = document["curve"]
    if document["version"] < _FIRST_VERSION_WITH_LENGTHS:
        stored_curve = [(rules, terms, fidelity, terms, "list") for rules, terms, fidelity in stored_curve]
    stored_output = document.get("model_output")
    method = str(document["method"])
    favoured_count = len(DIRECTIONS if graph.gives_number else classes)
    return RuleRecord(
        graph=graph,
        schema=schema,
        classes=classes,
        support=_read_support(document["support"], graph),
        method=method,
        curve=tuple(map(_curve_point, stored_curve)),
        model_output=ModelOutput.from_dict(stored_output) if stored_output else None,
        seeks_proofs=bool(document.get("seeks_proofs", method == _OLDER_METHOD_WITH_PROOFS)),
        effects=tuple(_read_effect(stored, schema, favoured_count) for stored in document.get("effects", ())),
        excluded=tuple(map(str, steering.get("excluded", ()))),
        exclusion_cost=_read_cost(steering.get("exclusion_cost")),
        monotone={column: _direction(stored) for column, stored in steering.get("monotone", {}).items()},
    )


def _read_support(stored: JsonObject, graph: Graph) -> Support:
    positions: Array = np.array(stored["rules"], graph.position_type)
    weighting = None
    if "weighting" in stored:
        weighting = Weighting(int(stored["weighting"]["row_count"]), _finite(stored["weighting"]["effective_count"]))
    count_type = np.int64 if weighting is None else np.float64
    support = Support(positions, np.array(stored["counts"], count_type), weighting)
    if "gaps" not in stored:
        return support
    span, grid_counts = stored["grid"]
    return replace(
        support,
        gaps=np.array(list(map(_finite, stored["gaps"]))),
        overall=Gaps(*map(_finite, stored["overall"])),
        grid=Grid(Bounds(*map(_finite, span)), np.array(grid_counts, count_type)),
    )


def _read_bounds(stored: Sequence[Any] | None) -> Bounds | None:
    if stored is None:
        return None
    bounds = Bounds(*map(_finite, stored))
    if bounds.low > bounds.high:
        raise ValueError(f"the lower bound {bounds.low} is above the upper bound {bounds.high}")
    return bounds


def _read_effect(stored: Sequence[Any], schema: Schema, favoured_count: int) -> Effect:
    feature, share, favours = stored
    if favours is not None:
        _checked_index("class", favours, range(favoured_count))
    return Effect(_checked_index("feature", feature, range(len(schema))), _finite(share), favours)


def _read_cost(stored: JsonObject | None) -> ExclusionCost | None:
    if stored is None:
        return None
    return ExclusionCost(
        fidelity=_finite(stored["fidelity"]),
        unrestricted_fidelity=_finite(stored["unrestricted_fidelity"]),
        low=_finite(stored["low"]),
        high=_finite(stored["high"]),
        row_count=int(stored["row_count"]),
    )


def _direction(stored: Any) -> int:
    if stored not in (1, -1):
        raise ValueError(f"{stored!r} is not the direction 1 or -1")
    return int(stored)


class _GraphReader:
    """Reads the graph of a document, and raises ValueError on an index or number that it could not run with."""

    def __init__(self, document: JsonObject, schema: Schema, class_count: int) -> None:
        self._schema = schema
        self._class_count = class_count
        self._shape = document["shape"]
        self._stored_nodes = document["nodes"]
        self._stored_score: Any = document.get("score")
        self._sums = [self._sum(stored) for stored in document["sums"]]
        self._bounds = _read_bounds(document.get("bounds"))

    def graph(self) -> Graph:
        if self._bounds is not None and (self._class_count != 1 or self._shape == "dag"):
            raise ValueError("rules that give a number have its name as their only class, and are no DAG")
        return self._unbounded_graph().with_bounds(self._bounds)

    def _unbounded_graph(self) -> Graph:
        if self._shape == "score":
            if self._stored_nodes:
                raise ValueError("a score has no nodes")
            return Graph.from_score(Score(tuple(map(self._total, self._stored_score))))
        if self._stored_score is not None:
            raise ValueError(f"rules of the shape {self._shape!r} have no score")
        nodes = tuple(self._node(index, stored) for index, stored in enumerate(self._stored_nodes))
        graph = Graph(nodes, self._shape)
        if not nodes or graph.shape not in get_args(Shape) or not _has_its_shape(graph):
            raise ValueError(f"the nodes do not have the shape {graph.shape!r}")
        return graph

    def _node(self, index: int, stored: JsonObject) -> Node:
        if "test" not in stored:
            return self._leaf(stored)
        later_nodes = range(index + 1, len(self._stored_nodes))
        return Branch(
            self._condition(stored["test"]),
            if_true=_checked_index("node", stored["true"], later_nodes),
            if_false=_checked_index("node", stored["false"], later_nodes),
        )

    def _leaf(self, stored: JsonObject) -> Leaf:
        if self._bounds is not None:
            return Leaf(0, formula=Formula(_finite(stored["constant"]), self._numbered_sum(stored["sum"])))
        label = _checked_index("class", stored["label"], range(self._class_count))
        return Leaf(label, bool(stored["proven"]))

    def _numbered_sum(self, number: Any) -> Sum:
        return self._sums[_checked_index("sum", number, range(len(self._sums)))]

    def _total(self, stored: JsonObject) -> ClassScore:
        label = _checked_index("class", stored["label"], range(self._class_count))
        return ClassScore(label, _finite(stored["base"]), tuple(map(self._line, stored["lines"])))

    def _line(self, stored: JsonObject) -> ScoreLine:
        item: Literal | int
        if "test" in stored:
            item = Literal(self._atom(stored["test"]), bool(stored["holds"]))
        else:
            item = self._numeric_feature(stored["feature"])
        return ScoreLine(item, _finite(stored["points"]), tuple(map(self._line, stored.get("inner", ()))))

    def _condition(self, stored: JsonObject) -> Condition:
        if "sum" in stored:
            return WeightedSum(self._numbered_sum(stored["sum"]), _finite(stored["above"]))
        if "at_least" in stored:
            literals = tuple(Literal(self._atom(atom), bool(holds)) for atom, holds in stored["of"])
            return MofN(int(stored["at_least"]), literals)
        return self._atom(stored)

    def _sum(self, stored: JsonObject) -> Sum:
        inputs = tuple(map(self._sum_input, stored["inputs"]))
        weights = tuple(map(_finite, stored["weights"]))
        if len(inputs) != len(weights):
            raise ValueError(f"a sum has {len(inputs)} inputs and {len(weights)} weights")
        return Sum(inputs, weights)

    def _sum_input(self, stored: JsonObject | int) -> Atom | int:
        return self._atom(stored) if isinstance(stored, dict) else self._numeric_feature(stored)

    def _atom(self, stored: JsonObject) -> Atom:
        missing = bool(stored["missing"])
        if "in" in stored:
            feature = self._feature(stored["feature"])
            known_codes = range(len(self._schema[feature].categories))
            codes = {_checked_index("category", code, known_codes) for code in stored["in"]}
            return InSet(feature, tuple(sorted(codes)), missing)
        threshold = math.inf if stored["above"] is None else _finite(stored["above"])
        return Threshold(self._numeric_feature(stored["feature"]), threshold, missing)

    def _feature(self, stored: Any) -> int:
        return _checked_index("feature", stored, range(len(self._schema)))

    def _numeric_feature(self, stored: Any) -> int:
        """Refuse a categorical feature, for which the rules would print its name and compute with its codes."""
        feature = self._feature(stored)
        if self._schema[feature].kind == "category":
            raise ValueError(f"feature {feature} holds categories, but is used as a number")
        return feature


def _checked_index(kind: str, value: Any, allowed: range) -> int:
    if type(value) is not int or value not in allowed:
        raise ValueError(f"{kind} {value!r} is out of range")
    return value


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    return float(value)


def _has_its_shape(graph: Graph) -> bool:
    """Check the node order that printing relies on, so that an edited file cannot print one thing and run another."""
    if graph.shape == "dag":
        return True
    if graph.is_ordered:
        return Graph.from_steps(graph.steps()) == graph
    for index, node in graph.branches():
        nodes_on_true_side = 2 * graph.path_counts[index + 1] - 1
        if node.if_true != index + 1 or node.if_false != index + 1 + nodes_on_true_side:
            return False
    return len(graph.nodes) == 2 * graph.rule_count - 1


def _support_fits(record: RuleRecord) -> bool:
    """Return whether the counts could be those of this graph and these classes."""
    positions = record.support.positions
    counts = record.support.counts
    if not record.support.is_known or counts.shape != (len(positions), len(record.classes)):
        return False
    if record.support.gaps is not None and len(record.support.gaps) != len(positions):
        return False
    are_rules = positions[0] >= 0 and positions[-1] < record.graph.rule_count
    are_ascending = (np.diff(positions) > 0).all()
    return bool(are_rules and are_ascending and (counts >= 0).all())


def _is_edited(document: JsonObject, record: RuleRecord) -> bool:
    """Return whether the checksum shows that a file was changed after it was written."""
    if document["version"] < _FIRST_VERSION_WITH_CHECKSUM:
        return False
    # The record is written afresh, so that sorted keys or another indentation do not count as an edit.
    rewritten = _to_document(record)
    if document["version"] < _FIRST_VERSION_WITH_LENGTHS:
        rewritten["curve"] = [point[:_OLDER_CURVE_FIELDS] for point in rewritten["curve"]]
    return document.get("checksum") != _checksum(rewritten)


def _without_measurements(record: RuleRecord) -> RuleRecord:
    """Return edited rules without the measurements, proofs and steering, which were those of other rules."""
    nodes = tuple(replace(node, proven=False) if isinstance(node, Leaf) else node for node in record.graph.nodes)
    unproven = replace(record.graph, nodes=nodes)
    support = Support.unknown(len(record.classes))
    return replace(
        record, graph=unproven, support=support, curve=(), effects=(), excluded=(), exclusion_cost=None, monotone={}
    )
