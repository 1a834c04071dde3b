"""What a run or a selection prints: its rules, the few figures that matter, and what to know about them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from rulelens.data.preparation.folds import small_classes_note
from rulelens.evaluation.agreement import Agreement
from rulelens.evaluation.metrics import evaluate_problem
from rulelens.evaluation.reliance import Reliance
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.given_model import GivenModel
from rulelens.experiment.printout import Figure, Printout
from rulelens.experiment.tracking.fold_results import Folds, mean_and_deviation
from rulelens.exports.wording import value_text
from rulelens.extractors.base import Extractor, tightest_budget
from rulelens.method_selection.result import Selection
from rulelens.networks.problem import Problem
from rulelens.ruleset import RuleSet

# The columns of a selection's evidence that are printed beside the outcome, with their formats.
_EVIDENCE_FORMATS = {"fidelity": ".1%", "length": ",.0f", "folds": ",.0f"}
_LENGTH_REMARK = "comparisons, listed values and weights to read"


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
    return RunNotes(_run_heading(context), [remark for remark in remarks if remark])


def run_summary(rules: RuleSet, folds: Folds, agreement: Agreement, notes: RunNotes) -> Printout:
    """Return the rules, and the cross-validated figures of the method that gave them.

    Parameters
    ----------
    rules : RuleSet
        The rules that the run saves.
    folds : mapping
        Each measure's value in each fold.
    agreement : Agreement
        The figures for each class, on the validation rows of all folds together.
    notes : RunNotes
        The result of `run_notes`.
    """
    fold_count = len(folds["val_fidelity"])
    printout = Printout()
    printout.heading(notes.heading).gap()
    printout.rules(rules).gap()
    printout.heading(f"Cross-validated: mean ± deviation over {fold_count} folds, each with rules of its own")
    printout.figures(_run_figures(folds, agreement))
    if notes.remarks:
        printout.gap().text(*notes.remarks)
    return printout


def selection_summary(context: JobContext, selection: Selection, reliance: Reliance | None) -> Printout:
    """Return the chosen method's rules, its figures on rows that took no part in the race, and how the others did."""
    rules = selection.rules
    printout = Printout()
    printout.heading(f"Chosen: {selection.method}. Its rules, fitted on all {len(context.dataset):,} rows:").gap()
    printout.rules(rules).gap()
    printout.heading(f"On {selection.evaluation.row_count:,} held-out rows, with rules fitted on the others")
    printout.figures(_selection_figures(selection)).gap()
    printout.heading("The candidates, as they stood when they left the race")
    printout.table(_evidence_cells(selection.evidence), numeric=_EVIDENCE_FORMATS)
    notes = _decision_notes(context, rules, reliance)
    notes += _given_model_notes(context)
    notes += _budget_advice(selection.extractor, rules, key_prefix="")
    if notes:
        printout.gap().text(*notes)
    return printout


def parsed_summary(file_name: str, rules: RuleSet, problem: Problem, given: GivenModel) -> Printout:
    """Return rules that were read from a text, and their figures on a problem that their schema has encoded."""
    evaluation = evaluate_problem(rules, problem, given.dataset.labels)
    agreement = Agreement(evaluation.per_class)
    figures = [_fidelity_figure(f"{evaluation.fidelity:.1%}", agreement), *_rare_class_figures(agreement)]
    if evaluation.accuracy is not None and evaluation.network_accuracy is not None:
        figures.append(Figure("Accuracy", f"{evaluation.accuracy:.1%}", _accuracy_remark(evaluation.network_accuracy)))
    figures.append(Figure("Length", f"{evaluation.size.length:,}", _LENGTH_REMARK))
    printout = Printout()
    printout.heading(f"Rules read from {file_name}:").gap()
    printout.rules(rules).gap()
    printout.heading(f"On these {evaluation.row_count:,} rows, which flatter rules that were fitted or edited on them")
    printout.figures(figures)
    if given.notes:
        printout.gap().text(*given.notes)
    return printout


def _run_heading(context: JobContext) -> str:
    job = context.job
    network = f"the network {job.architecture.shape}" if job.trains_network else job.names["architecture"]
    rows = f"all {len(context.dataset):,} rows" if job.final_fit else "the first fold's training rows"
    return f"Rules by {job.names['extractor']} for {network}, fitted on {rows}:"


def _run_figures(folds: Folds, agreement: Agreement) -> Iterator[Figure]:
    yield _fidelity_figure(_share(folds["val_fidelity"]), agreement)
    yield from _rare_class_figures(agreement)
    for name, label in [("val_accuracy", "Accuracy"), ("group_val_accuracy", "Accuracy by group")]:
        if name in folds:
            network_accuracy, _ = mean_and_deviation(folds[f"network_{name}"])
            yield Figure(label, _share(folds[name]), _accuracy_remark(network_accuracy))
    if "length" in folds:
        mean, deviation = mean_and_deviation(folds["length"])
        yield Figure("Length", f"{mean:,.1f} ± {deviation:,.1f}", _LENGTH_REMARK)
    if "consistency" in folds:
        yield Figure("Consistency", _share(folds["consistency"]), "rows on which the rules of two seeds agree")
    if "overlap" in folds:
        yield Figure("Overlap", _share(folds["overlap"]), "tests that the rules of two seeds have in common")


def _share(values: Sequence[float]) -> str:
    mean, deviation = mean_and_deviation(values)
    return f"{mean:.1%} ± {deviation:.1%}"


def _decision_notes(context: JobContext, rules: RuleSet, reliance: Reliance | None) -> list[str]:
    """Return what the reviewer has asked about, and a given model's decision unless the rules' own notes state it."""
    notes = []
    output = rules.model_output
    if context.given is not None and output is not None and output.is_plain:
        notes.append(output.describe([value_text(label) for label in rules.classes_.tolist()]))
    if reliance is not None and (context.job.sensitive or rules.excluded):
        notes += reliance.to_text().splitlines()
    return notes


def _selection_figures(selection: Selection) -> Iterator[Figure]:
    evaluation = selection.evaluation
    low, high = selection.fidelity_interval
    agreement = Agreement(evaluation.per_class)
    yield _fidelity_figure(f"{evaluation.fidelity:.1%}", agreement)
    yield Figure("", "", f"its 95% confidence interval is {low:.1%} to {high:.1%}")
    yield from _rare_class_figures(agreement)
    if evaluation.accuracy is not None and evaluation.network_accuracy is not None:
        yield Figure("Accuracy", f"{evaluation.accuracy:.1%}", _accuracy_remark(evaluation.network_accuracy))
    yield Figure("Length", f"{evaluation.size.length:,}", _LENGTH_REMARK)


def _evidence_cells(evidence: pd.DataFrame) -> pd.DataFrame:
    cells = evidence.reset_index()[["candidate", *_EVIDENCE_FORMATS, "outcome"]]
    for name, format_spec in _EVIDENCE_FORMATS.items():
        cells[name] = ["-" if math.isnan(value) else format(value, format_spec) for value in cells[name]]
    return cells


def _fidelity_figure(fidelity: str, agreement: Agreement) -> Figure:
    commonest = value_text(agreement.commonest_class)
    baseline = f"always answering {commonest} gives {agreement.baseline_fidelity:.1%}"
    return Figure("Fidelity", fidelity, f"agreement with the network; {baseline}")


def _rare_class_figures(agreement: Agreement) -> Iterator[Figure]:
    rare = agreement.rare_class
    if rare is None:
        return
    label = value_text(rare.label)
    remark = f"of the rows that the network calls {label} ({rare.share:.1%} of all), the share that the rules find"
    yield Figure("Rare class recall", f"{rare.recall:.1%}", remark)
    if not math.isnan(rare.precision):
        remark = f"of the rows that the rules call {label}, the share on which the network agrees"
        yield Figure("Rare class precision", f"{rare.precision:.1%}", remark)


def _accuracy_remark(network_accuracy: float) -> str:
    return f"against the true labels; the network has {network_accuracy:.1%}"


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
