"""What the decisions of a network and of its rules depend on.

``measuring`` has `reliance`. It draws ``trials`` from the rows, and edits them to find the ``effects`` of features,
with a ``probe`` for each, and the dependence on ``sensitive`` columns. ``association`` picks the features that are
worth trying, and finds those that stand in for a column. ``result`` holds the findings, and ``sentences`` words them.
"""

from rulelens.evaluation.reliance.measuring import measure_reliance, reliance, remembered_reliance, with_effects
from rulelens.evaluation.reliance.result import FeatureReliance, Reliance, Sensitivity, StandIn
from rulelens.evaluation.reliance.sensitive import check_sensitive

__all__ = [
    "FeatureReliance",
    "Reliance",
    "Sensitivity",
    "StandIn",
    "check_sensitive",
    "measure_reliance",
    "reliance",
    "remembered_reliance",
    "with_effects",
]
