"""What an analysis compares, and how."""

from dataclasses import dataclass, field

from rulelens._core.validation import require, require_choice
from rulelens.experiment.analysis.measures import COMPARED_MEASURES
from rulelens.experiment.config.job_settings import Tracking


@dataclass
class AnalysisConfig:
    """The settings of ``rulelens analyse``, which are the keys of ``conf/analyse.yaml``.

    Attributes
    ----------
    blocks : {"dataset", "fold"}
        What counts as one observation in the tests.
    alpha : float
        The significance level.
    missing : {"drop", "error"}
        Whether to test a complete part of a table that has gaps, or to refuse the table.
    measures, datasets, methods : list of str
        What to compare. An empty list stands for all that the runs have.
    lengths : list of int
        The lengths at which to compare the methods. The area is taken from the least of them to the greatest. By
        default they follow from the runs' ``max_length``.
    by : list of str
        Run parameters. Runs that differ in one of them are compared separately.
    out : str or None
        A folder for a copy of the report.
    tracking : Tracking
        Where the runs are stored.
    """

    blocks: str = "dataset"
    alpha: float = 0.05
    missing: str = "drop"
    measures: list[str] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    out: str | None = None
    tracking: Tracking = field(default_factory=Tracking)

    def __post_init__(self) -> None:
        require_choice("blocks", self.blocks, ("dataset", "fold"))
        require_choice("missing", self.missing, ("drop", "error"))
        for measure in self.measures:
            require_choice("measures", measure, COMPARED_MEASURES)
        require(all(length >= 1 for length in self.lengths), "lengths", self.lengths, "whole numbers of 1 or more")
        require(0 < self.alpha < 1, "alpha", self.alpha, "between 0 and 1")
