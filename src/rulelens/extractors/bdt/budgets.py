"""Pruning a bound decomposition tree to the budgets, while keeping what proofs it can."""

from rulelens.induction.tree import Node, descendants, prune_to, to_graph
from rulelens.rules.budgets import broken_budget
from rulelens.rules.graph import Leaf
from rulelens.rules.region import Region

_PROOF_WORTH = 0.05  # A proof for twenty rows is worth as much as one more row with the network's class.
_RULE_COST = _PROOF_WORTH  # A further rule must prove more than one row.


def fits(root: Node, max_rules: int | None, max_length: int | None) -> bool:
    """Return whether a tree's rules keep both budgets as they are."""
    return broken_budget(to_graph(root), max_rules, None, None, max_length) is None


def prune_to_conditions(root: Node, max_conditions: int) -> None:
    """Undo the splits that give a rule too many conditions."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.children is None:
            continue
        if any(len(Region(child.path).literals) > max_conditions for child in node.children):
            node.children = None
        else:
            pending.extend(node.children)


def prune_to_size(root: Node, max_rules: int | None, max_length: int | None) -> None:
    """Keep the subtree that gives the most rows the network's class, and proves it for the most."""
    for node in reversed(descendants(root)):
        if node.children is None:
            continue
        if len(node.rows):
            gain = sum(_worth_as_leaf(child) for child in node.children) - _worth_as_leaf(node)
            node.saving = (gain - _RULE_COST) / len(root.rows)
        else:
            node.children = None
    prune_to(root, max_rules, max_length)


def _worth_as_leaf(node: Node) -> float:
    leaf = node.leaf or Leaf(node.label)
    worth_per_row = 1 + _PROOF_WORTH if leaf.proven else 1.0
    return node.counts[leaf.label] * worth_per_row
