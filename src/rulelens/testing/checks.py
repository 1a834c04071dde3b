"""The promises that every method keeps. Each check takes a `Subject`, and raises `AssertionError` with the cause."""

from __future__ import annotations

import os
import pickle
import random
import sqlite3
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partialmethod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from rulelens.api import extract
from rulelens.errors import RulesWarning
from rulelens.extractors.base import Extractor
from rulelens.parsing.parser import parse
from rulelens.rules.conditions import Threshold, mentions
from rulelens.rules.region import Region, merge_key
from rulelens.rules.simplify import simplify
from rulelens.ruleset import RuleSet, load
from rulelens.testing.samples import People, Posts

_NUMBER_TOLERANCE = 1e-9
_NEW_ROWS_ALLOWED = 50
_SPARSE_KINDS = (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix, sparse.coo_array)
_OTHER_PROCESS = """
import pathlib, pickle, sys, rulelens
for number, (model, X, extractor) in enumerate(pickle.loads(pathlib.Path("jobs").read_bytes())):
    rulelens.extract(model, X, extractor).save(str(number))
pathlib.Path("modules").write_text(" ".join(sys.modules))
"""


class Subject:
    """A method under test, with the samples that it is fitted on. Each fit on the table is made only once."""

    def __init__(self, extractor: Extractor, people: People, posts: Posts) -> None:
        self.extractor = extractor
        self.people = people
        self.posts = posts
        self._fits: dict[tuple[Any, ...], RuleSet] = {}

    def rules(self, **settings: Any) -> RuleSet:
        """Return the rules for the table, with some settings changed."""
        key = tuple(sorted(settings.items()))
        if key not in self._fits:
            self._fits[key] = self.extract(self.people.model, self.people.X, **settings)
        return self._fits[key]

    def extract(self, model: Any, X: Any, **settings: Any) -> RuleSet:
        """Extract rules afresh, and check that this changes nothing but the extractor."""
        before = self._state()
        with warnings.catch_warnings(action="ignore", category=RulesWarning):
            rules = extract(model, X, self.extractor, **settings)
        for what, state in self._state().items():
            _require(state == before[what], f"fitting changed {what}")
        return rules

    @cached_property
    def hard_rows(self) -> pd.DataFrame:
        """New rows with gaps and unseen values, and rows on each threshold and one float above it."""
        rules = self.rules()
        parts = [self.people.odd]
        for test in rules.graph.conditions:
            if isinstance(test, Threshold) and np.isfinite(test.value):
                values = [test.value, np.nextafter(test.value, np.inf)] * 2
                rows = self.people.odd.sample(len(values), random_state=len(parts))
                parts.append(rows.assign(**{rules.schema[test.feature].name: values}))
        return pd.concat(parts, ignore_index=True)

    def _state(self) -> dict[str, bytes]:
        advice = "; draw from np.random.default_rng(self.seed)"
        return {
            f"the state of np.random{advice}": pickle.dumps(np.random.get_state()),  # noqa: NPY002
            f"the state of the module random{advice}": pickle.dumps(random.getstate()),
            "the model": pickle.dumps(self.people.model[-1].coefs_),
            "the user's rows": pd.util.hash_pandas_object(self.people.X).to_numpy().tobytes(),
        }


def what_is_printed_is_what_runs(subject: Subject) -> None:
    """The printout, SQL, Python and a saved file decide every row as ``predict`` does."""
    rules = subject.rules()
    rows = subject.hard_rows
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("people", database)
        answers = {"SQL": [answer for (answer,) in database.execute(f"SELECT {rules.to_sql()} FROM people")]}

    module: dict[str, Any] = {}
    exec(rules.to_python(), module)
    # The module warns of the unseen categories.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        answers["Python"] = [module["predict"](row) for row in rows.to_dict("records")]

    with TemporaryDirectory() as folder:
        rules.save(Path(folder, "rules.json"))
        loaded = load(Path(folder, "rules.json"))
    answers["the saved file"] = loaded.predict(rows).tolist()
    is_same = loaded.to_text() == rules.to_text() and loaded.to_json() == rules.to_json()
    _require(is_same, "the rules change when they are saved and loaded")

    answers["the printout"] = parse(rules.to_text(), subject.people.model, subject.people.X).predict(rows).tolist()
    for route, given in answers.items():
        _require(_are_same(given, rules.predict(rows)), f"{route} gives other answers than predict")


def rules_speak_the_users_language(subject: Subject) -> None:
    """Rules have the user's columns, which match by name."""
    rules = subject.rules()
    new = subject.people.new
    _require(rules.schema.names == list(new.columns), f"the rules have the columns {rules.schema.names}")
    shuffled = new[new.columns[::-1]].assign(extra=1)
    _require(_are_same(rules.predict(shuffled), rules.predict(new)), "the order of the columns changes the answers")


def every_row_gets_one_answer(subject: Subject) -> None:
    """Rows with gaps and unseen categories get one valid answer, the same by every route."""
    rules = subject.rules()
    rows = subject.people.odd
    _require_valid_answers(rules, subject)
    if rules.gives_number:
        return
    labels = rules.predict(rows).tolist()
    shares = rules.predict_proba(rows)
    _require(rules.classes_[shares.argmax(axis=1)].tolist() == labels, "predict_proba favours another class")
    _require(np.allclose(shares.sum(axis=1), 1), "the shares of predict_proba do not add up to 1")
    explained = rules.explain(rows)
    listed = rules.to_frame().loc[explained["number"]]
    is_same = listed["label"].tolist() == labels and listed["rule"].tolist() == explained["rule"].tolist()
    _require(is_same, "explain names another rule than the one that decides")


def no_clutter(subject: Subject) -> None:
    """No test of a rule is redundant or impossible, and no rule is."""
    graph = subject.rules().graph
    for number, (literals, _) in enumerate(graph.rules(), 1):
        _require(len(set(map(merge_key, literals))) == len(literals), f"rule {number} has tests that could be merged")
        for position, (condition, _) in enumerate(literals):
            is_open = Region(literals[:position]).decides(condition) is None
            _require(is_open, f"test {position + 1} of rule {number} is decided by those before it")
    _require(simplify(graph).rule_count == graph.rule_count, "some rules decide nothing, and could be removed")


def budgets_hold(subject: Subject, **budgets: int | None) -> None:
    """The rules keep these size budgets."""
    rules = subject.rules(**budgets)
    sizes = {
        "max_length": rules.size.length,
        "max_rules": rules.size.rule_count,
        "max_conditions": max(len(rule.literals) for rule in rules.graph.rules()),
        "max_terms": max(map(len, map(mentions, rules.graph.conditions)), default=0),
    }
    for budget, limit in budgets.items():
        _require(limit is None or sizes[budget] <= limit, f"{budget} is {limit}, but the rules reach {sizes[budget]}")
    _require_valid_answers(rules, subject)


def no_time_still_gives_rules(subject: Subject, max_length: int | None = None) -> None:
    """A method whose time is up from the start returns valid rules."""
    _require_valid_answers(subject.rules(time_limit=0, max_length=max_length), subject)


def queries_are_limited(subject: Subject) -> None:
    """The model is asked about no more rows than ``max_queries``."""
    people = subject.people
    gives_number = subject.rules().gives_number
    row_counts = []

    def counting_model(rows: pd.DataFrame) -> Any:
        row_counts.append(len(rows))
        return people.model.predict(rows) if gives_number else people.model.predict_proba(rows)

    limit = len(people.X) + _NEW_ROWS_ALLOWED
    subject.extract(counting_model, people.X, max_queries=limit, output="number" if gives_number else "probabilities")
    _require(sum(row_counts) <= limit, f"the model was asked about {sum(row_counts)} rows, but max_queries is {limit}")


def sparse_stays_sparse(subject: Subject) -> RuleSet:
    """A sparse matrix is not made dense, and its rules, which are returned, also decide a dense table."""
    posts = subject.posts
    with _refusing_dense(np.prod(posts.X.shape) / 2):
        rules = subject.extract(posts.model, posts.X, feature_names=posts.names)
        expected = rules.predict(posts.X)[:25]
    table = pd.DataFrame(posts.X[:25].toarray(), columns=posts.names)
    _require(_are_same(rules.predict(table), expected), "a dense table gets other answers than the sparse matrix")
    return rules


def scikit_learn_conventions(subject: Subject) -> None:
    """A clone has the same settings and no rules, and ``fit`` returns the extractor."""
    extractor = clone(subject.extractor).set_params(max_rules=3)
    _require(clone(extractor).get_params() == extractor.get_params(), "a clone has other settings")
    _require(extractor.fit(subject.people.model, subject.people.X) is extractor, "fit does not return the extractor")
    _require(extractor.rules_.method == extractor.name, "the rules do not record the method's name")
    _require(not hasattr(clone(extractor), "rules_"), "a clone of a fitted extractor has rules")


def same_seed_gives_same_bytes(*subjects: Subject) -> set[str]:
    """Another process, with other threads and hashes, saves the same rules. Returns the modules that it imported."""
    expected = [subject.rules().to_json() for subject in subjects]
    jobs = [(subject.people.model, subject.people.X, subject.extractor) for subject in subjects]
    environment = os.environ | {
        "PYTHONHASHSEED": "123",
        "OMP_NUM_THREADS": "2" if os.environ.get("OMP_NUM_THREADS") == "1" else "1",
        "PYTHONPATH": os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path),
    }
    with TemporaryDirectory() as folder:
        with _pickling_code_of([type(subject.extractor) for subject in subjects]):
            Path(folder, "jobs").write_bytes(cloudpickle.dumps(jobs))
        command = [sys.executable, "-c", _OTHER_PROCESS]
        process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        _require(process.returncode == 0, f"it fails in another process:\n{process.stderr}")
        saved = [Path(folder, str(number)).read_text() for number in range(len(jobs))]
        modules = set(Path(folder, "modules").read_text().split())
    outcomes = zip(subjects, saved, expected, strict=True)
    differing = [subject.extractor for subject, there, here in outcomes if there != here]
    _require(not differing, f"{differing} gave other rules with the same seed; look for unseeded draws, and for sets")
    return modules


def _require(holds: Any, cause: str) -> None:
    # An assert statement would vanish under ``python -O``.
    if not holds:
        raise AssertionError(cause)


def _are_same(given: Any, expected: Any) -> bool:
    if expected.dtype.kind == "f":
        return np.allclose(given, expected, rtol=0, atol=_NUMBER_TOLERANCE)
    return list(given) == expected.tolist()


def _require_valid_answers(rules: RuleSet, subject: Subject) -> None:
    answers = rules.predict(subject.people.odd)
    are_valid = np.isfinite(answers) if rules.gives_number else np.isin(answers, subject.people.model.classes_)
    _require(are_valid.all(), f"some rows get the answer {answers[~are_valid][:1]}")


@contextmanager
def _refusing_dense(cell_count: float) -> Iterator[None]:
    """Within the block, fail if a sparse matrix of so many cells is made dense."""

    def to_small_array(matrix: Any, original: Any, *arguments: Any, **options: Any) -> Any:
        _require(np.prod(matrix.shape) < cell_count, f"a sparse matrix of the shape {matrix.shape} was made dense")
        return original(matrix, *arguments, **options)

    with ExitStack() as stack:
        for kind in _SPARSE_KINDS:
            stack.enter_context(patch.object(kind, "toarray", partialmethod(to_small_array, kind.toarray)))
        yield


@contextmanager
def _pickling_code_of(classes: Sequence[type]) -> Iterator[None]:
    """Pickle other people's classes with their code, since another process may not be able to import a test file."""
    names = {each.__module__ for each in classes if not each.__module__.startswith("rulelens.")}
    with ExitStack() as stack:
        for module in map(sys.modules.__getitem__, names & sys.modules.keys()):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield
