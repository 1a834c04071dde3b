"""What a reviewer records about rules: the model, data, decision, steering, date and version."""

import datetime
from importlib.metadata import version

from rulelens.errors import counted
from rulelens.exports.notes import exclusion_notes, monotone_notes
from rulelens.exports.wording import joined_names
from rulelens.report.measured_rows import MeasuredRows
from rulelens.report.summary import decision
from rulelens.rules.model import RuleModel

_FORMS = {
    "list": "An ordered list",
    "nested": "A nested list",
    "tree": "A tree",
    "graph": "A tree with shared parts",
    "score": "A score",
}


def facts(rules: RuleModel, measurement: MeasuredRows, model_name: str | None, data_name: str | None) -> dict[str, str]:
    """Return each fact under its name."""
    found = {
        "Model": model_name or "Not named.",
        "Data": _data(rules, measurement, data_name),
        "Answer" if rules.gives_number else "Decision": decision(rules, measurement) or "Not recorded.",
        "Rules": _rules(rules),
        "Excluded": " ".join(exclusion_notes(rules)),
        "Monotone": " ".join(monotone_notes(rules)),
        "Date": datetime.date.today().isoformat(),
        "Version": f"rulelens {version('rulelens')}",
    }
    return {name: text for name, text in found.items() if text}


def _data(rules: RuleModel, measurement: MeasuredRows, data_name: str | None) -> str:
    parts = []
    if rules.support.is_known:
        parts.append(counted(rules.support.row_count, "training row"))
    if measurement.kind == "evaluation":
        parts.append(measurement.rows_text)
    parts.append(counted(len(rules.schema), "feature"))
    sentences = [f"{data_name}: {joined_names(parts)}." if data_name else f"{joined_names(parts)}."]
    if measurement.kind == "held-out":
        folds = counted(len(measurement.evaluations), "fold")
        sentences.append(f"Fidelity was estimated in {folds}, by extracting rules anew without the held-out rows.")
    sentences.append(_weights(rules.support.weighting is not None, measurement))
    return " ".join(sentences).strip()


def _weights(has_training_weights: bool, measurement: MeasuredRows) -> str:
    is_weighted = measurement.rows.is_weighted
    if is_weighted == has_training_weights:
        return "Every figure counts each row by its weight." if is_weighted else ""
    if is_weighted:
        return f"The {measurement.kind} rows count by their weights, and the training rows all alike."
    return f"The training rows count by their weights, and the {measurement.kind} rows all alike."


def _rules(rules: RuleModel) -> str:
    author = f"extracted by the method {rules.method}" if rules.method else "written by hand"
    features = counted(rules.size.index_count, "feature")
    form = "Additive points" if rules.gives_number and rules.form == "score" else _FORMS[rules.form]
    return f"{form} of length {rules.size.length:,} over {features}, {author}."
