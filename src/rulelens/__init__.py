"""Turn trained neural networks into rules that people can read.

`extract` makes the rules, and `select` also chooses the method. `load` reads saved rules, and `parse` edited or
hand-written ones. `evaluate` and `audit` measure how closely rules follow the model, and `reliance` what both
depend on. `reasons`, `explain` and `counterfactual` account for single decisions. `compare` finds where two models
differ. `results` gives the tracked runs of the commands as a DataFrame.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulelens.errors import InputError, NotApplicableError, RulesWarning

if TYPE_CHECKING:
    from rulelens.api import extract
    from rulelens.auditing.auditor import audit
    from rulelens.comparison.comparer import compare
    from rulelens.evaluation.metrics import evaluate
    from rulelens.evaluation.reliance import reliance
    from rulelens.experiment.analysis.results import results
    from rulelens.explanations.reasons import reasons
    from rulelens.explanations.verified import counterfactual, explain
    from rulelens.method_selection.selector import select
    from rulelens.parsing.parser import parse
    from rulelens.ruleset import RuleSet, load

__version__ = "0.6.0"
__all__ = [
    "InputError",
    "NotApplicableError",
    "RuleSet",
    "RulesWarning",
    "audit",
    "compare",
    "counterfactual",
    "evaluate",
    "explain",
    "extract",
    "load",
    "parse",
    "reasons",
    "reliance",
    "results",
    "select",
]

# The module of each public name. It is imported on first use, so that `rulelens --help` does not wait for NumPy.
_MODULE_OF = {
    "RuleSet": "ruleset",
    "audit": "auditing.auditor",
    "compare": "comparison.comparer",
    "counterfactual": "explanations.verified",
    "evaluate": "evaluation.metrics",
    "explain": "explanations.verified",
    "extract": "api",
    "load": "ruleset",
    "parse": "parsing.parser",
    "reasons": "explanations.reasons",
    "reliance": "evaluation.reliance",
    "results": "experiment.analysis.results",
    "select": "method_selection.selector",
}
# These work as attributes without an import of their own, as in ``rulelens.extractors.Cart``.
_PACKAGES = ("experiment", "extractors", "testing")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"rulelens.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'rulelens' has no attribute {name!r}")
    module = import_module(f"rulelens.{_MODULE_OF[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
