"""Rewriting an ordered list so that it states where the decision changes, and not where it stays."""

from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.region import Region

_UNCHANGED = Leaf(0)
_CHANGED = Leaf(1)


def changes_first(graph: Graph) -> Graph:
    """Return a list that decides alike and is no longer, with fewer rules for unchanged rows if that can be done.

    The class 0 is ``unchanged``, and 1 is ``changed``. Other shapes are returned as they are.
    """
    if graph.shape != "list":
        return graph
    rules = list(graph.rules())
    if rules[-1].leaf == _UNCHANGED:
        rules.pop()
    if not rules or rules[-1].leaf != _CHANGED or graph.rule_count == 1:
        return graph

    # "If a: unchanged; else if b: changed" is "if not a and b: changed".
    literals: list[Literal] = list(rules.pop().literals)
    while rules and rules[-1].leaf == _UNCHANGED and len(rules[-1].literals) == 1:
        literals.insert(0, rules.pop().literals[0].negated())
    if literals:
        rules.append(Rule(Region(literals).literals, _CHANGED))
    elif rules[-1].leaf == _UNCHANGED:
        # "If a and b: unchanged; else changed" is "if not a: changed; else if not b: changed".
        exception = rules.pop()
        rules += [Rule((literal.negated(),), _CHANGED) for literal in exception.literals]
    else:
        return graph
    return Graph.from_list([*rules, Rule((), _UNCHANGED)])
