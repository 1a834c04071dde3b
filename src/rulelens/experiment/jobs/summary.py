"""What a run says to its user."""

from rulelens.data.preparation.folds import small_classes
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.tracking.records import Folds, spread
from rulelens.ruleset import RuleSet

_PRINTED_RULES = 100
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


def figures(folds: Folds) -> dict[str, str]:
    """Return the main measures in words, as mean ± deviation."""
    shares = {label: "{:.1%} ± {:.1%}".format(*spread(folds[name])) for name, label in _SHARES.items() if name in folds}
    return shares | {label: " ± ".join(map(_count, spread(folds[name]))) for name, label in _COUNTS.items()}


def _count(value: float) -> str:
    return f"{value:,.1f}" if value < 1e9 else f"{value:.2g}"


def report(bench: JobContext, rules: RuleSet, folds: Folds) -> str:
    """Return the rules, and the cross-validated figures of the method that gave them."""
    job, dataset = bench.job, bench.dataset
    source = f"all {len(dataset):,} rows" if job.final_fit else "the first fold's training rows"
    network = job.names["architecture"] if job.model else f"the network {job.architecture.shape}"
    lines = [f"Rules by {job.names['extractor']} for {network}, fitted on {source}:", ""]
    lines += [rules.to_text(_PRINTED_RULES).rstrip(), ""]
    lines.append(f"Cross-validated: mean ± deviation over {job.folds} folds, each with rules of its own")
    shown = figures(folds)
    lines += [f"  {label:{max(map(len, shown))}}  {value}" for label, value in shown.items()]
    notes = [] if dataset.labels is None else [small_classes(dataset, job.folds)]
    if bench.given is not None:
        notes += bench.given.notes
        notes.append("If the model was trained on these rows, the figures on new ones can be lower.")
    if bench.barred.any():
        notes.append(f"The {bench.barred.sum():,} rows that chose the architecture are not among those scored.")
    if rules.classes_without_rules:  # The rules' text names them.
        notes.append("Some classes have no rule; raise extractor.max_rules.")
    return "\n".join([*lines, "", *filter(None, notes)]).rstrip() + "\n"
