"""The plain sentences that open the report."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from rulelens.evaluation.reliance import Reliance, sentences
from rulelens.exports.notes import decision_notes, only_class_notes
from rulelens.exports.wording import joined_names, percent, short_percent, value_text
from rulelens.report import number_summary
from rulelens.report.measured_rows import MeasuredRows
from rulelens.report.measurement import Measurement
from rulelens.report.number_measurement import NumberMeasurement
from rulelens.rules.model import RuleModel

# A sentence names at most so many classes.
_NAMED_CLASSES = 6
# The weakest class is named if its fidelity is lower than that on all rows by this much.
_NOTABLE_GAP = 0.02


class Summary(NamedTuple):
    """The sentences under each of three headings, and those that must not be overlooked."""

    predicted: list[str]
    drivers: list[str]
    trust: list[str]
    cautions: list[str]


def summarise(
    rules: RuleModel,
    measurement: Measurement | NumberMeasurement,
    reliance: Reliance,
    estimates: Mapping[str, Sequence[float]],
    target_name: str | None,
) -> Summary:
    """Say what is predicted, what mainly drives it, and how far to trust the rules."""
    if isinstance(measurement, NumberMeasurement):
        predicted = [number_summary.predicted(measurement, target_name), *decision_notes(rules)]
        trust = number_summary.trust(measurement)
    else:
        predicted = [_classes(rules, measurement, target_name), decision(rules, measurement)]
        trust = _trust(rules, measurement, estimates)
    drivers = [sentences.drivers(reliance) or _why_unranked(rules), sentences.unshown(reliance)]
    return Summary(
        predicted=predicted,
        drivers=drivers,
        trust=list(trust),
        cautions=[*_shortfalls(rules), *map(sentences.sensitivity, reliance.sensitive)],
    )


def decision(rules: RuleModel, measurement: MeasuredRows) -> str:
    """State how the model's output was turned into the answers that the figures count, if that is known."""
    if measurement.kind == "evaluation":
        return measurement.evaluations[0].decision
    return "" if rules.model_output is None else rules.model_output.describe(rules.record.classes.tolist())


def _classes(rules: RuleModel, measurement: Measurement, target_name: str | None) -> str:
    names = [value_text(label) for label in rules.classes_.tolist()]
    opening = f"The model predicts {value_text(target_name)} as" if target_name else "The model puts each row in"
    if len(names) > _NAMED_CLASSES:
        return f"{opening} one of {len(names):,} classes, such as {joined_names(names[:3], 'or')}."
    if measurement.is_known:
        shares = [short_percent(measurement.rows.part(count)) for count in measurement.confusion.sum(axis=1)]
        shares[0] += " of its answers"
        names = [f"{name} ({share})" for name, share in zip(names, shares, strict=True)]
    return f"{opening}{'' if target_name else ' the class'} {joined_names(names, 'or')}."


def _why_unranked(rules: RuleModel) -> str:
    """Say why no feature is ranked."""
    if not rules.graph.features:
        return "The rules give every row the same answer."
    return "It is not recorded how much each feature matters to these rules."


def _trust(rules: RuleModel, measurement: Measurement, estimates: Mapping[str, Sequence[float]]) -> Iterator[str]:
    if not measurement.is_known:
        yield "It is not known how often these rules give the model's answer."
        return
    subject = _subject(rules)
    if measurement.kind == "training" and "Fidelity" in estimates:
        yield f"{subject} the model's answer on an estimated {percent(fmean(estimates['Fidelity']))} of new rows."
        return

    fidelity = measurement.fidelity
    interval = f"95% interval {percent(fidelity.low)} to {percent(fidelity.high)}"
    if measurement.kind == "held-out":
        yield f"{subject} the model's answer on an estimated {percent(fidelity.value)} of new rows ({interval})."
    else:
        yield f"{subject} the model's answer on {percent(fidelity.value)} of the {measurement.rows_text} ({interval})."
    if measurement.kind == "training":
        yield "The rules were fitted to these rows, so they may agree less often on new rows."

    labels = [value_text(label) for label in rules.classes_.tolist()]
    baseline = measurement.baseline.value
    verdict = "would reach" if baseline < fidelity.value else "would do no worse, with"
    yield f"Always answering {labels[measurement.commonest_class]} {verdict} {percent(baseline)}."
    yield from _weakest_class(labels, measurement)
    if measurement.accuracies is not None:
        of_rules, of_model = (percent(share.value) for share in measurement.accuracies)
        yield f"Against the true labels, the model is right on {of_model} of rows and the rules on {of_rules}."


def _subject(rules: RuleModel) -> str:
    """Return words such as "The 3 rules below give"."""
    if rules.graph.score is not None:
        return "Adding up the points below gives"
    rule_count = rules.size.rule_count
    return "The rule below gives" if rule_count == 1 else f"The {rule_count:,} rules below give"


def _weakest_class(labels: Sequence[str], measurement: Measurement) -> Iterator[str]:
    given = [(figures.fidelity, label) for figures, label in zip(measurement.by_class(), labels, strict=True)]
    # By the upper end of the interval, so that a class of a few rows is not named for one miss.
    fidelity, label = min((pair for pair in given if pair[0].has_interval), key=lambda pair: pair[0].high)
    if fidelity.value < measurement.fidelity.value - _NOTABLE_GAP:
        agreement = f"agree on only {percent(fidelity.value)}" if fidelity.value else "never agree"
        yield f"Where the model answers {label}, the rules {agreement}."


def _shortfalls(rules: RuleModel) -> Iterator[str]:
    if not rules.support.is_known:
        yield "These rules were edited after they were saved, so their figures on the training rows are not known."
    yield from only_class_notes(rules)
    if rules.classes_without_rules:
        labels = ", ".join(map(value_text, rules.classes_without_rules))
        yield f"The model gives classes that no rule gives: {labels}."
