"""The HTML report: one file that loads nothing else, and that can be read even if scripts are turned off."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from typing import Any, Protocol

import jinja2
import pandas as pd

from rulelens._core.decimals import number_text
from rulelens.errors import InputError, counted
from rulelens.evaluation.metrics import Evaluation
from rulelens.evaluation.reliance import Reliance, remembered_reliance
from rulelens.exports.notes import bounds_notes, missing_value_notes, notes
from rulelens.exports.picture import Picture, class_colour
from rulelens.exports.printout.figures import figures_of
from rulelens.exports.svg import to_svg
from rulelens.exports.wording import amount_text, measured_text, percent, r_squared_text, short_percent
from rulelens.report.curve import fidelity_chart
from rulelens.report.drivers import rank
from rulelens.report.facts import facts
from rulelens.report.grid_chart import grid_chart
from rulelens.report.listing import list_rules
from rulelens.report.measurement import Measurement
from rulelens.report.number_measurement import NumberMeasurement
from rulelens.report.shares import CountedRows
from rulelens.report.summary import summarise
from rulelens.rules.model import RuleModel

_DEFAULT_TITLE = "Rules that explain the model"
# A flow chart with more tests than this cannot be read on one sheet of paper.
_MAX_DRAWN_TESTS = 16
# A DAG can have so many rules that their number does not fit in a tile. From here on it gets an exponent.
_LARGE_COUNT = 10**9
_FRAME_STYLE = "width:100%;height:46rem;border:1px solid #ccd3dc;resize:vertical"


class TitledTable(Protocol):
    """A further section of the report, such as one kind of finding from an audit."""

    @property
    def title(self) -> str:
        """The heading."""

    @property
    def caption(self) -> str:
        """The sentences between the heading and the table."""

    @property
    def table(self) -> pd.DataFrame:
        """A table whose cells are all text. It may be empty."""


def to_html(
    rules: RuleModel,
    evaluation: Evaluation | None = None,
    title: str | None = None,
    estimates: Mapping[str, Sequence[float]] | None = None,
    findings: Sequence[TitledTable] = (),
    *,
    reliance: Reliance | None = None,
    held_out: Sequence[Evaluation] = (),
    model_name: str | None = None,
    data_name: str | None = None,
    target_name: str | None = None,
) -> str:
    """Return the report as a complete HTML page.

    Parameters
    ----------
    rules : RuleModel
        The rules to report on.
    evaluation, title, estimates, reliance, held_out, model_name, data_name, target_name
        As in `RuleSet.to_html`.
    findings : sequence of TitledTable
        The findings of an audit.
    """
    _check_results(rules, evaluation, reliance, held_out)
    estimates = estimates or {}
    reliance = reliance or remembered_reliance(rules)
    labels = [str(label) for label in rules.record.classes.tolist()]
    measurement: Measurement | NumberMeasurement
    figures: dict[str, Any]
    if rules.gives_number:
        measurement = NumberMeasurement.of(rules, evaluation, held_out)
        figures = {
            "headline_figures": measurement.headline(estimates),
            "grid_chart": measurement.is_known and grid_chart(measurement.grid, measurement.gaps.p95),
            "effect_text": measured_text,
        }
    else:
        measurement = Measurement.of(rules, evaluation, held_out)
        figures = {"headline_figures": measurement.headline(labels, estimates), "effect_text": percent}
    listing = list_rules(rules)
    # A scorecard is its own picture.
    picture = Picture(rules, _MAX_DRAWN_TESTS) if rules.graph.score is None else None

    return _page_template().render(
        title=title or _DEFAULT_TITLE,
        rules=rules,
        size=rules.size,
        labels=labels,
        target_name=target_name or rules.target,
        summary=summarise(rules, measurement, reliance, estimates, target_name),
        listing=listing,
        training=CountedRows.of_support(rules.support),
        notes=[*missing_value_notes(rules, listing.has_marks), *notes(rules)],
        facts=facts(rules, measurement, model_name, data_name),
        reliance=reliance,
        ranking=rank(reliance),
        measurement=measurement,
        wording=figures_of(rules),
        bounds_notes=bounds_notes(rules),
        findings=findings,
        chart=fidelity_chart(rules),
        flow_chart=picture and to_svg(picture),
        has_joining_arrows=picture and any(box.falls_through for box in picture.boxes.values()),
        drawn_test_count=_MAX_DRAWN_TESTS if picture and picture.is_partial else None,
        **figures,
    )


def framed(page: str) -> str:
    """Wrap a page in a frame for a notebook, so that the styles and scripts of each stay apart."""
    attributes = f'title="Rules report" sandbox="allow-scripts" style="{_FRAME_STYLE}"'
    return f'<iframe {attributes} srcdoc="{escape(page)}"></iframe>'


def _check_results(
    rules: RuleModel, evaluation: Evaluation | None, reliance: Reliance | None, held_out: Sequence[Evaluation]
) -> None:
    """Catch another kind of object, or the results of other rules as far as their size shows it."""
    if evaluation is not None and not (isinstance(evaluation, Evaluation) and evaluation.size == rules.size):
        hint = "; give this one as reliance=" if isinstance(evaluation, Reliance) else ""
        raise InputError(f"to_html takes what rulelens.evaluate(rules, model, X, y) returned for the same rules{hint}")
    if reliance is not None and not (isinstance(reliance, Reliance) and reliance.size == rules.size):
        raise InputError("reliance= takes what rulelens.reliance(rules, model, X) returned for the same rules")
    if not isinstance(held_out, Sequence) or not all(isinstance(fold, Evaluation) for fold in held_out):
        raise InputError("held_out= takes a list with what rulelens.evaluate returned for each fold")
    given = held_out if evaluation is None else [evaluation, *held_out]
    if any(each.gives_number != rules.gives_number for each in given):
        raise InputError(
            "the rules and an evaluation differ in that one is of a number and one of classes; "
            "give to_html evaluations of the same model"
        )


@cache
def _page_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rulelens.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(percent=percent, whole=_whole, compact=_compact, class_colour=class_colour)
    environment.filters.update(number=_number, counted=counted, short_percent=short_percent)
    environment.filters.update(measured=measured_text, r_squared=r_squared_text, amount=amount_text)
    environment.tests.update(nan=math.isnan)
    return environment.get_template("page.html")


def _number(value: float) -> str:
    return number_text(float(value))


def _whole(count: int) -> str:
    return f"{count:,}"


def _compact(count: int) -> str:
    return _whole(count) if count < _LARGE_COUNT else f"{count:.1e}"
