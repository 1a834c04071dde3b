"""The settings with which a reviewer steers and questions a job: ``--exclude``, ``--monotone`` and ``--sensitive``."""

import math
from collections.abc import Iterable

import numpy as np

from rulelens.data.preparation.fold_features import fit_features
from rulelens.evaluation.reliance import Reliance, check_sensitive, measure_reliance
from rulelens.experiment.jobs.context import JobContext
from rulelens.extractors.base import Extractor
from rulelens.networks.base import MLPNetwork
from rulelens.networks.oracle import Oracle
from rulelens.networks.problem import Problem
from rulelens.ruleset import RuleSet
from rulelens.schema.user_rows import UserRows

# Of the queries for all rows, the share that fits the rules. The rest measures what the model relies on.
_FITTING_SHARE = 0.85


def check_named_columns(context: JobContext, extractors: Iterable[Extractor]) -> None:
    """Refuse a column that the job names and the data lacks, before any network is trained or any rule is fitted."""
    job = context.job
    if not job.steering and not job.sensitive:
        return
    dataset = context.dataset
    if context.given is None:
        schema, _ = fit_features(dataset, np.arange(len(dataset)))
    else:
        schema = context.given.whole.schema
    for extractor in extractors:
        extractor.check_columns(schema)
    file_columns = getattr(dataset.X, "columns", ())
    check_sensitive(job.sensitive, dict.fromkeys([*schema.names[: schema.tabular_count], *file_columns]))


def for_fitting(all_rows: Problem) -> Problem:
    """Return the problem of all rows, with some of its queries kept back for `find_reliance`."""
    return all_rows.with_queries(_FITTING_SHARE * all_rows.queries_left)


def find_reliance(context: JobContext, rules: RuleSet, all_rows: Problem) -> Reliance:
    """Measure what the decisions of the network of all rows depend on, with the queries that it has left."""
    queries_left = all_rows.queries_left
    oracle = None
    if queries_left >= 1:
        oracle = Oracle(rules, all_rows.network, max_queries=None if math.isinf(queries_left) else int(queries_left))
    X = context.dataset.X
    # A sparse matrix has no names by which the selected features could be found in it.
    rows = UserRows(X if context.dataset.feature_names is None else all_rows.rows, rules.schema, all_rows.rows)
    job = context.job
    return measure_reliance(
        rules,
        oracle,
        rows,
        all_rows.decisions,
        sensitive=job.sensitive,
        weights=all_rows.weights,
        seed=job.seed,
        takes_features=context.given is None or isinstance(all_rows.network, MLPNetwork),
    )
