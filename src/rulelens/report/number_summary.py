"""The opening sentences on rules that give a number."""

from collections.abc import Iterator

from rulelens._core.gaps import Gaps
from rulelens.exports.wording import amount_text, measured_text, r_squared_text, short_percent, value_text
from rulelens.report.number_measurement import NumberMeasurement, interval_text


def predicted(measurement: NumberMeasurement, target_name: str | None) -> str:
    """Name the number, and say how the rules' answers are bounded."""
    rules = measurement.rules
    assert rules.graph.bounds is not None
    low, high = map(amount_text, rules.graph.bounds)
    sentences = [
        f"The model gives a number: {value_text(target_name or rules.target)}.",
        f"The rules' answer always stays between {low} and {high}, also for rows far outside the training range.",
    ]
    share = measurement.share_beyond_bounds
    if share:
        sentences.append(
            f"The model goes beyond those limits on {short_percent(share)} of the {measurement.rows_text}."
        )
    return " ".join(sentences)


def trust(measurement: NumberMeasurement) -> Iterator[str]:
    """Say how closely the rules follow the model, and how closely both follow the true target."""
    if not measurement.is_known:
        yield "It is not known how closely these rules follow the model."
        return
    fidelity = measurement.fidelity
    interval = interval_text(fidelity)
    r_squared = r_squared_text(fidelity.value) + (f" (95% interval {interval})" if interval else "")
    if measurement.kind == "held-out":
        yield f"On new rows, the rules follow the model with an estimated R² of {r_squared}."
    else:
        yield f"On the {measurement.rows_text}, the rules follow the model with an R² of {r_squared}."
    if fidelity.value > 0:
        yield "R² is 1 for an exact copy, and 0 for always answering the mean."
    else:
        yield "Always answering the mean would do no worse."
    mean = measured_text(measurement.gaps.mean)
    p95 = measured_text(measurement.gaps.p95)
    yield f"The mean gap from the model is {mean}, and 95% of the gaps are at most {p95}."
    if measurement.kind == "training":
        yield "The rules were fitted to these rows, so the gaps may be larger on new rows."
    if measurement.errors is not None:
        of_rules, of_model = map(_error_text, measurement.errors)
        yield f"Against the true target, the model has {of_model}, and the rules have {of_rules}."


def _error_text(errors: Gaps) -> str:
    return f"an R² of {r_squared_text(errors.r_squared)} and a mean error of {measured_text(errors.mean)}"
