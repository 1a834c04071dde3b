"""The report that a run prints: its rules, its cross-validated figures, and what the reader should know about them."""

from rulelens.data.preparation.folds import small_classes_note
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.tracking.fold_results import Folds, mean_and_deviation
from rulelens.ruleset import RuleSet

# A report lists at most this many rules. The artifact with the rules' text has all.
PRINTED_RULES = 100
# Counts from here on are printed with an exponent.
_HUGE_COUNT = 1e9
# The printed measures, with their labels.
_SHARES = {
    "val_fidelity": "fidelity (rules agree with the network)",
    "val_accuracy": "accuracy of the rules",
    "network_val_accuracy": "accuracy of the network",
    "group_val_accuracy": "accuracy of the rules, by vote per group",
    "network_group_val_accuracy": "accuracy of the network, by vote per group",
    "worst_class_fidelity": "fidelity on the worst class",
    "consistency": "consistency (agreement between seeds)",
}
_COUNTS = {
    "rule_count": "rules",
    "rule_len": "conditions in a rule",
    "term_count": "terms",
    "terms_read": "terms read to decide a row",
}


def run_report(context: JobContext, rules: RuleSet, folds: Folds) -> str:
    """Return the rules, and the cross-validated figures of the method that gave them."""
    lines = [
        _heading(context),
        "",
        rules.to_text(PRINTED_RULES).rstrip(),
        "",
        f"Cross-validated: mean ± deviation over {context.job.folds} folds, each with rules of its own",
        *_figure_lines(folds),
        "",
        *_notes(context, rules),
    ]
    return "\n".join(lines).rstrip() + "\n"


def _heading(context: JobContext) -> str:
    job = context.job
    network = job.names["architecture"] if job.model else f"the network {job.architecture.shape}"
    rows = f"all {len(context.dataset):,} rows" if job.final_fit else "the first fold's training rows"
    return f"Rules by {job.names['extractor']} for {network}, fitted on {rows}:"


def _figure_lines(folds: Folds) -> list[str]:
    figures = {}
    for name, label in _SHARES.items():
        if name in folds:
            mean, deviation = mean_and_deviation(folds[name])
            figures[label] = f"{mean:.1%} ± {deviation:.1%}"
    for name, label in _COUNTS.items():
        mean, deviation = mean_and_deviation(folds[name])
        figures[label] = f"{_format_count(mean)} ± {_format_count(deviation)}"
    width = max(len(label) for label in figures)
    return [f"  {label:{width}}  {figure}" for label, figure in figures.items()]


def _format_count(value: float) -> str:
    return f"{value:,.1f}" if value < _HUGE_COUNT else f"{value:.2g}"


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
