"""What a run or a selection prints: its rules, the few figures that matter, and what to know about them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from rulelens.data.preparation.folds import small_classes_note
from rulelens.evaluation.agreement import Agreement
from rulelens.evaluation.metrics import evaluate_problem
from rulelens.evaluation.reliance import Reliance
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import as_one_fold, pooled_agreement
from rulelens.experiment.jobs.figures import fidelity_writer, figures
from rulelens.experiment.jobs.given_model import GivenModel
from rulelens.experiment.printout import Figure, Printout
from rulelens.experiment.tracking.fold_results import Folds
from rulelens.exports.wording import value_text
from rulelens.extractors.base import Extractor, tightest_budget
from rulelens.method_selection.result import Selection
from rulelens.networks.problem import Problem
from rulelens.ruleset import RuleSet

# The columns of a selection's evidence that are printed beside the outcome.
_EVIDENCE_COLUMNS = ("fidelity", "length", "folds")


class RunNotes(NamedTuple):
    """What a run says above and below its figures. It is stored, since working it out again would need the model."""

    heading: str
    remarks: list[str]


def run_notes(context: JobContext, rules: RuleSet, reliance: Reliance | None) -> RunNotes:
    """Return what to say about a run's rules, given what they and their network were found to depend on."""
    job = context.job
    remarks = _decision_notes(context, rules, reliance)
    if context.dataset.labels is not None:
        remarks.append(small_classes_note(context.dataset, job.folds))
    remarks += _given_model_notes(context)
    tuning_row_count = context.is_tuning_row.sum()
    if tuning_row_count:
        remarks.append(f"The {tuning_row_count:,} rows that chose the architecture are not among those scored.")
    remarks += _budget_advice(job.make_extractor(), rules, key_prefix="extractor.")
    return RunNotes(run_heading(context), [remark for remark in remarks if remark])


def run_summary(
    rules: RuleSet, folds: Folds, agreement: Agreement | None, notes: RunNotes, with_rules: bool = True
) -> Printout:
    """Return the rules, and the cross-validated figures of the method that gave them.

    Parameters
    ----------
    rules : RuleSet
        The rules that the run saves.
    folds : mapping
        Each measure's value in each fold.
    agreement : Agreement or None
        The figures for each class, on the validation rows of all folds together. A number has none.
    notes : RunNotes
        The result of `run_notes`.
    with_rules : bool
        False leaves out the `rules_summary`, for a user who has seen it already.
    """
    fold_count = len(folds["val_fidelity"])
    printout = rules_summary(rules, notes.heading) if with_rules else Printout()
    printout.heading(f"Cross-validated: mean ± deviation over {fold_count} folds, each with rules of its own")
    printout.figures(figures(folds, agreement))
    if notes.remarks:
        printout.gap().text(*notes.remarks)
    return printout


def rules_summary(rules: RuleSet, heading: str) -> Printout:
    """Return a run's rules under their `run_heading`."""
    return Printout().heading(heading).gap().rules(rules).gap()


def selection_summary(context: JobContext, selection: Selection, reliance: Reliance | None) -> Printout:
    """Return the chosen method's rules, its figures on rows that took no part in the race, and how the others did."""
    rules = selection.rules
    measures = as_one_fold(selection.evaluation)
    write_fidelity = fidelity_writer(measures)
    low, high = map(write_fidelity, selection.fidelity_interval)
    fidelity, *others = figures(measures, pooled_agreement([selection.evaluation]))
    printout = Printout()
    printout.heading(f"Chosen: {selection.method}. Its rules, fitted on all {len(context.dataset):,} rows:").gap()
    printout.rules(rules).gap()
    printout.heading(f"On {selection.evaluation.row_count:,} held-out rows, with rules fitted on the others")
    printout.figures([fidelity, Figure("", "", f"its 95% confidence interval is {low} to {high}"), *others]).gap()
    printout.heading("The candidates, as they stood when they left the race")
    printout.table(_evidence_cells(selection.evidence, write_fidelity), numeric=_EVIDENCE_COLUMNS)
    notes = _decision_notes(context, rules, reliance)
    notes += _given_model_notes(context)
    notes += _budget_advice(selection.extractor, rules, key_prefix="")
    if notes:
        printout.gap().text(*notes)
    return printout


def parsed_summary(file_name: str, rules: RuleSet, problem: Problem, given: GivenModel) -> Printout:
    """Return rules that were read from a text, and their figures on a problem that their schema has encoded."""
    evaluation = evaluate_problem(rules, problem, given.dataset.labels)
    printout = Printout()
    printout.heading(f"Rules read from {file_name}:").gap()
    printout.rules(rules).gap()
    printout.heading(f"On these {evaluation.row_count:,} rows, which flatter rules that were fitted or edited on them")
    printout.figures(figures(as_one_fold(evaluation), pooled_agreement([evaluation])))
    if given.notes:
        printout.gap().text(*given.notes)
    return printout


def run_heading(context: JobContext) -> str:
    """Return the line that says which rules a run prints."""
    job = context.job
    network = f"the network {job.architecture.shape}" if job.trains_network else job.names["architecture"]
    rows = f"all {len(context.dataset):,} rows" if job.final_fit else "the first fold's training rows"
    return f"Rules by {job.names['extractor']} for {network}, fitted on {rows}:"


def _decision_notes(context: JobContext, rules: RuleSet, reliance: Reliance | None) -> list[str]:
    """Return what the reviewer has asked about, and a given model's decision unless the rules' own notes state it."""
    notes = []
    output = rules.model_output
    if context.given is not None and output is not None and output.is_plain and not rules.gives_number:
        notes.append(output.describe([value_text(label) for label in rules.classes_.tolist()]))
    if reliance is not None and (context.job.sensitive or rules.excluded):
        notes += reliance.to_text().splitlines()
    return notes


def _evidence_cells(evidence: pd.DataFrame, write_fidelity: Callable[[float], str]) -> pd.DataFrame:
    cells = evidence.reset_index()[["candidate", *_EVIDENCE_COLUMNS, "outcome"]]
    for name in _EVIDENCE_COLUMNS:
        write = write_fidelity if name == "fidelity" else "{:,.0f}".format
        cells[name] = ["-" if math.isnan(value) else write(value) for value in cells[name]]
    return cells


def _given_model_notes(context: JobContext) -> list[str]:
    if context.given is None:
        return []
    return [*context.given.notes, "If the model was trained on these rows, the figures on new ones can be lower."]


def _budget_advice(extractor: Extractor, rules: RuleSet, key_prefix: str) -> list[str]:
    """Name the budget that may have left classes without a rule. The rules' own notes name those classes."""
    budget = tightest_budget(extractor, rules.size)
    if budget is None or not rules.classes_without_rules:
        return []
    return [f"Some classes have no rule; raise {key_prefix}{budget}, which is {getattr(extractor, budget)}."]
