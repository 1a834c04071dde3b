"""`parse`: rules from text, counted afresh against a model and its rows."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, warn
from rulelens.evaluation.reliance import with_effects
from rulelens.exports.word_notes import NGRAMS_OPENING, STEMS_OPENING
from rulelens.exports.wording import value_text
from rulelens.networks.adapters.number_reader import DEFAULT_NAME
from rulelens.networks.model_settings import ModelSettings, refuse_unknown
from rulelens.networks.problem import Problem
from rulelens.networks.weighted_rows import rows_at, weighted_rows
from rulelens.parsing.grammar.page import read_document
from rulelens.parsing.grammar.syntax import Document
from rulelens.parsing.meaning.features import Features
from rulelens.parsing.meaning.names import STRAIGHT_QUOTES
from rulelens.parsing.meaning.reach import warn_of_idle_rules
from rulelens.parsing.meaning.reading import reading_of
from rulelens.rules.formula import Bounds
from rulelens.rules.storage import class_array
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema
from rulelens.schema.inference import with_statistics

# The words by which the note on the model's decision is known.
_DECISION_NOTE = "The model's answer"


def parse(text: str, model: Any, X: Any, *, sample_weight: Any = None, **settings: Unpack[ModelSettings]) -> RuleSet:
    """Read printed, edited or hand-written rules, and count them against a model.

    Nothing in the text is run. Its figures are ignored, and its proofs, curve and steering are not carried over.

    Parameters
    ----------
    text : str
        What `RuleSet.to_text` or a command printed, or rules in the same words.
    model : object
        The model that the rules are about, of any kind that `rulelens.extract` takes.
    X : table, array, sparse matrix, texts or inputs
        Rows that the model takes, usually its training rows. They give the columns and their categories.
    sample_weight : array-like, optional
        How much each row counts.
    **settings
        ``feature_names``, ``classes``, ``output``, ``threshold``, ``label``, ``max_queries`` and ``trust_pickle``, as
        in `rulelens.extract`.

    Returns
    -------
    RuleSet
        The rules as they are written, with their coverage and their agreement with the model on ``X``, or for a number
        their gap from it. Unless the text gives a number's bounds, they are the model's range on ``X``.

    Raises
    ------
    InputError
        If the text cannot be read, or gives classes where the model gives a number, or the reverse. The message names
        the line and the word.

    Warns
    -----
    RulesWarning
        If a rule decides no row or gives a constant outside the bounds, or the text states another decision or number
        of the model than the settings give.

    Examples
    --------
    >>> import pandas as pd
    >>> import rulelens
    >>> X = pd.DataFrame({"age": [22, 35, 47, 61], "job": ["nurse", "pilot", "nurse", "clerk"]})
    >>> def model(rows):
    ...     return rows["age"].gt(40).map({True: "accept", False: "refuse"})
    >>> rules = parse("IF age > 40 AND job = nurse THEN accept ELSE refuse", model, X)
    >>> rules.to_frame()["confidence"].round(2).tolist()
    [1.0, 0.67]
    >>> parse("IF age > 40 AND job = nures THEN accept ELSE refuse", model, X)
    Traceback (most recent call last):
    rulelens.errors.InputError: line 1, at 'nures' (character 23): ... did you mean nurse?
    >>> fees = parse("IF age > 40 THEN 2*age + 10 ELSE 60", lambda rows: 2.5 * rows["age"], X, output="number")
    >>> fees.predict(X).tolist()
    [60.0, 60.0, 104.0, 132.0]
    """
    refuse_unknown("parse", settings, ModelSettings)
    if not isinstance(text, str):
        raise InputError(
            f"the rules must be text, not {type(text).__name__}; "
            "give rules.to_text(), or Path(file).read_text(encoding='utf-8') for a file"
        )
    # The grammar is checked first, since asking the model may take long.
    document = read_document(text)
    given = weighted_rows(model, X, sample_weight)
    problem = Problem.of(given.model, given.X, sample_weight=given.weights, **settings)
    rules, _ = counted_rules(document, problem, given.X)
    return rules


def counted_rules(document: Document, problem: Problem, X: Any) -> tuple[RuleSet, Problem]:
    """Count the rules of a document on a problem that was made from the user's rows ``X``.

    Returns
    -------
    rules : RuleSet
        The rules. Their schema may have more words than the network's.
    problem : Problem
        The model's answers, with the rows encoded as the rules need them. It serves only to evaluate these.
    """
    _check_kind_of_words(document, problem.schema)
    schema, rows = _with_new_words(document, problem, X)
    bounds = Bounds.around(problem.numbers) if problem.gives_number else None
    graph, schema, parts, answers = reading_of(document, schema, problem.classes, bounds)
    rules = RuleSet.with_support(
        graph,
        schema,
        _answer_names(document, problem),
        rows,
        problem.decisions,
        model_output=problem.network.output,
        weights=problem.weights,
    )
    has_rows = rules.support.of(np.arange(len(answers))).any(axis=1)
    warn_of_idle_rules(parts, [answers[position] for position in np.flatnonzero(~has_rows)])
    _warn_of_other_decision(document, rules)
    encoded = Problem(problem.network, rows, problem.answers, problem.weights, problem.origins)
    return with_effects(rules, rows, problem.weights), encoded


def _answer_names(document: Document, problem: Problem) -> Array:
    """Return the model's classes or the name of its number. A number without a name takes that of the text."""
    target = document.target
    if target is None or target.text == DEFAULT_NAME:
        return problem.classes
    own_name = problem.classes.item()
    if own_name == DEFAULT_NAME:
        return class_array([target.text])
    if own_name != target.text:
        warn(
            f"{target.token.place}: the rules are now counted against the model's {value_text(own_name)}. If that is "
            f"the same number, keep the text's name for it with classes=[{target.text!r}] (--classes)"
        )
    return problem.classes


def _with_new_words(document: Document, problem: Problem, X: Any) -> tuple[Schema, Matrix]:
    """Return the problem's schema with all the words of a document, and its rows encoded by that."""
    schema = Features(problem.schema).with_words(document.words)
    if schema is problem.schema:
        return schema, problem.rows
    rows = schema.encode(rows_at(X, problem.origins))
    known = {feature.name: feature for feature in problem.schema.features}
    features = [known.get(feature.name, feature) for feature in with_statistics(schema.features, rows)]
    return replace(schema, features=tuple(features)), rows


def _check_kind_of_words(document: Document, schema: Schema) -> None:
    """Refuse rules over stems or n-grams if the model's rules would test something else under the same names."""
    analysers = [vocabulary.analyser for vocabulary in schema.vocabularies]
    kinds = [
        (STEMS_OPENING, "stems", any(analyser.language for analyser in analysers)),
        (NGRAMS_OPENING, "character n-grams", any(analyser.unit != "word" for analyser in analysers)),
    ]
    for note, kind, is_available in kinds:
        if note in document.notes and document.words and not is_available:
            raise document.words[0].value.token.error(
                f"a note says that the words are {kind}, but rules for this model do not test those; "
                f"give the network that the rules came from, or delete the note that starts {note!r}"
            )


def _warn_of_other_decision(document: Document, rules: RuleSet) -> None:
    notes = document.notes.translate(STRAIGHT_QUOTES)
    output = rules.model_output
    if _DECISION_NOTE not in notes or output is None:
        return
    decision = output.describe([value_text(label) for label in rules.record.classes.tolist()])
    if " ".join(decision.translate(STRAIGHT_QUOTES).split()) not in notes:
        warn(
            "the text states another decision than the settings give. To count the rules against the text's, give its "
            f"threshold=, output= or label= (--threshold, --output, --label). They are now counted against: {decision}"
        )
