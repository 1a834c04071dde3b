"""The analysis job: compare the methods in the tracked runs, and track the report."""

from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.job import analyse

__all__ = ["AnalysisConfig", "analyse"]
