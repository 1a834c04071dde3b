"""The analysis job: compare the methods in the tracked runs, and track the report."""

from rulelens.experiment.analysis.job import analyse
from rulelens.experiment.analysis.settings import AnalysisConfig

__all__ = ["AnalysisConfig", "analyse"]
