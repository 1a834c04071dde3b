"""The analysis job, which compares the methods in the tracked runs and logs its report as another run.

``job`` leads through the steps:

1. ``fold_table`` puts the ``measures`` of all runs in one table, under the names that ``run_labels`` gives them.
2. ``studies`` decides which runs are compared with which. It applies the significance tests to the area under the
   methods' ``curves``, and to each measure.
3. ``report`` holds the outcome and prints it, and ``report_files`` writes it as HTML, LaTeX and CSV. They take
   sentences from ``verdict``, ``tables``, and pictures from ``diagram``, ``curve_plots`` and ``tradeoff``.

``results`` gives the runs to the user as a DataFrame.
"""

from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.job import analyse

__all__ = ["AnalysisConfig", "analyse"]
