"""What a run prints: its rules, the few cross-validated figures that matter, and what to know about them."""

import math
from collections.abc import Iterator, Sequence

from rulelens.data.preparation.folds import small_classes_note
from rulelens.evaluation.agreement import Agreement
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.printout import Figure, Printout
from rulelens.experiment.tracking.fold_results import Folds, mean_and_deviation
from rulelens.exports.wording import value_text
from rulelens.ruleset import RuleSet

PRINTED_RULES = 100


def run_summary(context: JobContext, rules: RuleSet, folds: Folds, agreement: Agreement) -> Printout:
    """Return the rules, and the cross-validated figures of the method that gave them.

    Parameters
    ----------
    context : JobContext
        The job and its data.
    rules : RuleSet
        The rules that the run saves.
    folds : mapping
        Each measure's value in each fold.
    agreement : Agreement
        The figures for each class, on the validation rows of all folds together.
    """
    printout = Printout()
    printout.heading(_heading(context)).gap()
    printout.rules(rules).gap()
    printout.heading(f"Cross-validated: mean ± deviation over {context.job.folds} folds, each with rules of its own")
    printout.figures(_figures(folds, agreement))
    notes = _notes(context, rules)
    if notes:
        printout.gap().text(*notes)
    return printout


def fidelity_figures(fidelity: str, agreement: Agreement) -> Iterator[Figure]:
    """Yield a fidelity beside the trivial baseline, and then how well the rules find the rare class if there is one."""
    commonest = value_text(agreement.commonest_class)
    baseline = f"always answering {commonest} gives {agreement.baseline_fidelity:.1%}"
    yield Figure("Fidelity", fidelity, f"agreement with the network; {baseline}")

    rare = agreement.rare_class
    if rare is None:
        return
    label = value_text(rare.label)
    rare_rows = f"the {rare.share:.1%} of rows that the network calls {label}"
    yield Figure("Rare class recall", f"{rare.recall:.1%}", f"of {rare_rows}, the rules find this share")
    if not math.isnan(rare.precision):
        remark = f"where the rules say {label}, the network agrees this often"
        yield Figure("Rare class precision", f"{rare.precision:.1%}", remark)


def _heading(context: JobContext) -> str:
    job = context.job
    network = job.names["architecture"] if job.model else f"the network {job.architecture.shape}"
    rows = f"all {len(context.dataset):,} rows" if job.final_fit else "the first fold's training rows"
    return f"Rules by {job.names['extractor']} for {network}, fitted on {rows}:"


def _figures(folds: Folds, agreement: Agreement) -> Iterator[Figure]:
    yield from fidelity_figures(_share(folds["val_fidelity"]), agreement)
    for name, label in [("val_accuracy", "Accuracy"), ("group_val_accuracy", "Accuracy by group")]:
        if name in folds:
            network_accuracy, _ = mean_and_deviation(folds[f"network_{name}"])
            yield Figure(label, _share(folds[name]), f"against the true labels; the network has {network_accuracy:.1%}")
    if "length" in folds:
        mean, deviation = mean_and_deviation(folds["length"])
        yield Figure("Length", f"{mean:,.1f} ± {deviation:,.1f}", "comparisons, listed values and weights to read")
    if "consistency" in folds:
        yield Figure("Consistency", _share(folds["consistency"]), "rows on which the rules of two seeds agree")
    if "overlap" in folds:
        yield Figure("Overlap", _share(folds["overlap"]), "tests that the rules of two seeds have in common")


def _share(values: Sequence[float]) -> str:
    mean, deviation = mean_and_deviation(values)
    return f"{mean:.1%} ± {deviation:.1%}"


def _notes(context: JobContext, rules: RuleSet) -> list[str]:
    notes = []
    if context.dataset.labels is not None:
        notes.append(small_classes_note(context.dataset, context.job.folds))
    if context.given is not None:
        notes.extend(context.given.notes)
        notes.append("If the model was trained on these rows, the figures on new ones can be lower.")
    tuning_row_count = context.is_tuning_row.sum()
    if tuning_row_count:
        notes.append(f"The {tuning_row_count:,} rows that chose the architecture are not among those scored.")
    if rules.classes_without_rules:  # The rules' text names them.
        notes.append("Some classes have no rule; raise extractor.max_rules.")
    return [note for note in notes if note]
