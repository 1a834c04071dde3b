"""What an analysis compares, and how."""

from dataclasses import dataclass, field

from rulelens._core.validation import require, require_choice
from rulelens.experiment.analysis.measures import MEASURES
from rulelens.experiment.config.job_settings import Tracking


@dataclass
class AnalysisConfig:
    """The keys of ``conf/analyse.yaml``, which describes them; an empty list means everything."""

    blocks: str = "dataset"
    alpha: float = 0.05
    missing: str = "drop"
    measures: list[str] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    out: str | None = None
    tracking: Tracking = field(default_factory=Tracking)

    def __post_init__(self) -> None:
        require_choice("blocks", self.blocks, ("dataset", "fold"))
        require_choice("missing", self.missing, ("drop", "error"))
        for measure in self.measures:
            require_choice("measures", measure, [name for name in MEASURES if MEASURES[name].depends_on_method])
        require(0 < self.alpha < 1, "alpha", self.alpha, "between 0 and 1")
