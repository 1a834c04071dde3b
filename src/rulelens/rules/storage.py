"""The rules file: versioned JSON, described in docs/rules.md."""

import hashlib
import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.rules.conditions import Condition, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Branch, Graph, Leaf, Shape
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.support import Support
from rulelens.schema import Schema

FORMAT = "rulelens-rules"
VERSION = 2

Point = tuple[int, int, float]


class Contents(NamedTuple):
    """All that a rules file holds."""

    graph: Graph
    schema: Schema
    classes: Array
    support: Support
    method: str
    curve: Sequence[Point]
    model_output: ModelOutput | None
    seeks_proofs: bool


def dumps(contents: Contents) -> str:
    """Return the file's text."""
    document = _document(contents)
    return json.dumps(document | {"checksum": _checksum(document)}, allow_nan=False, default=np.generic.item) + "\n"


def _checksum(document: dict[str, Any]) -> str:
    """Return a hash of the rules and of the figures that were measured for them."""
    measured = [document[key] for key in ("classes", "shape", "nodes", "sums", "support", "curve", "schema")]
    return hashlib.sha256(json.dumps(measured, default=np.generic.item).encode()).hexdigest()


def _document(contents: Contents) -> dict[str, Any]:
    graph, schema, classes, support, method, curve, model_output, seeks_proofs = contents
    sums: dict[Sum, int] = {}

    def stored(test: Condition | int) -> Any:
        match test:
            case Threshold(feature, value, missing):
                return {"feature": feature, "above": None if value == math.inf else value, "missing": missing}
            case InSet(feature, codes, missing):
                return {"feature": feature, "in": codes, "missing": missing}
            case MofN(m, literals):
                return {"at_least": m, "of": [[stored(atom), holds] for atom, holds in literals]}
            case WeightedSum(total, value):
                return {"sum": sums.setdefault(total, len(sums)), "above": value}
        return test

    nodes = [
        {"label": node.label, "proven": node.proven}
        if isinstance(node, Leaf)
        else {"test": stored(node.condition), "true": node.if_true, "false": node.if_false}
        for node in graph.nodes
    ]
    return {
        "format": FORMAT,
        "version": VERSION,
        "method": method,
        "classes": classes.tolist(),
        "shape": graph.shape,
        "nodes": nodes,
        "sums": [{"inputs": [stored(item) for item in total.inputs], "weights": total.weights} for total in sums],
        "support": {"rules": support.positions.tolist(), "counts": support.counts.tolist()},
        "curve": curve,
        "model_output": model_output and model_output._asdict(),
        "schema": schema.to_dict(),
    } | ({"seeks_proofs": True} if seeks_proofs else {})


def read(path: str | os.PathLike[str]) -> Contents:
    """Read and check a rules file."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the rules file {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or not a JSON rules file: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a rulelens rules file")
    if document.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has format version {document.get('version')!r}, and this rulelens reads up to {VERSION}; "
            "a newer file needs a newer rulelens"
        )
    try:
        return _contents(document)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"the rules file {path} is damaged: {error!r}") from error


def class_array(labels: Sequence[Any]) -> Array:
    """Return class labels as an array that keeps each one's type."""
    return np.array(
        labels, dtype=None if len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str) else object
    )


def _index(value: Any, stop: int, what: str, start: int = 0) -> int:
    # The evaluator checks no bounds, so every index in a file is checked here.
    if type(value) is not int or not start <= value < stop:
        raise ValueError(f"{what} {value!r} is out of range")
    return value


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    return float(value)


def _contents(document: dict[str, Any]) -> Contents:
    schema, classes = Schema.from_dict(document["schema"]), class_array(document["classes"])

    def atom(test: dict[str, Any]) -> Threshold | InSet:
        feature = _index(test["feature"], len(schema), "feature")
        if "in" in test:
            codes = {_index(code, len(schema[feature].categories), "category") for code in test["in"]}
            return InSet(feature, tuple(sorted(codes)), bool(test["missing"]))
        return Threshold(feature, math.inf if test["above"] is None else _finite(test["above"]), bool(test["missing"]))

    sums = []
    for total in document["sums"]:
        terms = list(zip(total["inputs"], total["weights"], strict=True))
        inputs = (atom(item) if isinstance(item, dict) else _index(item, len(schema), "feature") for item, _ in terms)
        sums.append(Sum(tuple(inputs), tuple(_finite(weight) for _, weight in terms)))

    def condition(test: dict[str, Any]) -> Condition:
        if "sum" in test:
            return WeightedSum(sums[_index(test["sum"], len(sums), "sum")], _finite(test["above"]))
        if "at_least" in test:
            return MofN(int(test["at_least"]), tuple(Literal(atom(item), bool(holds)) for item, holds in test["of"]))
        return atom(test)

    count = len(document["nodes"])
    nodes = tuple(
        Branch(condition(node["test"]), *(_index(node[side], count, "node", index + 1) for side in ("true", "false")))
        if "test" in node
        else Leaf(_index(node["label"], len(classes), "class"), bool(node["proven"]))
        for index, node in enumerate(document["nodes"])
    )
    graph = Graph(nodes, document["shape"])
    if not nodes or graph.shape not in get_args(Shape) or not _has_its_shape(graph):
        raise ValueError(f"the nodes do not form a {graph.shape}")
    positions = np.array(document["support"]["rules"], np.int64 if graph.rule_count < 2**63 else object)
    counts = np.array(document["support"]["counts"], np.int64)
    curve = [(int(rules), int(terms), float(fidelity)) for rules, terms, fidelity in document["curve"]]
    model_output = ModelOutput.from_dict(document["model_output"]) if document.get("model_output") else None
    # Files written without this key say it through the only method of their release that proves rules.
    seeks_proofs = bool(document.get("seeks_proofs", document["method"] == "bdt"))
    contents = Contents(
        graph, schema, classes, Support(positions, counts), str(document["method"]), curve, model_output, seeks_proofs
    )
    if not _support_fits(contents) or _is_edited(document, contents):
        return _unmeasured(contents)
    return contents


def _support_fits(contents: Contents) -> bool:
    positions, counts = contents.support.positions, contents.support.counts
    if not len(positions) or counts.shape != (len(positions), len(contents.classes)) or (counts < 0).any():
        return False
    return bool(positions[0] >= 0 and positions[-1] < contents.graph.rule_count and (np.diff(positions) > 0).all())


def _is_edited(document: dict[str, Any], contents: Contents) -> bool:
    """Tell whether a file was changed after it was written. Those of format version 1 have no checksum."""
    # Written afresh, the contents are the same even if a tool has sorted the keys.
    return document["version"] > 1 and document.get("checksum") != _checksum(_document(contents))


def _unmeasured(contents: Contents) -> Contents:
    """Return edited rules without the counts, curve and proofs, which were those of other rules."""
    nodes = tuple(Leaf(node.label) if isinstance(node, Leaf) else node for node in contents.graph.nodes)
    graph = Graph(nodes, contents.graph.shape)
    return contents._replace(graph=graph, support=Support.unknown(len(contents.classes)), curve=[])


def _has_its_shape(graph: Graph) -> bool:
    """Check the node order that printing relies on, so that an edited file cannot print one thing and run another."""
    if graph.shape == "list":
        return Graph.from_list(list(graph.rules())) == graph
    return graph.shape == "dag" or all(
        (node.if_true, node.if_false) == (index + 1, index + 2 * graph.path_counts[index + 1])
        for index, node in enumerate(graph.nodes)
        if isinstance(node, Branch)
    )
