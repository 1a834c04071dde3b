"""The HTML report: one file that loads nothing else, and that can be read even if scripts are turned off."""

from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from statistics import fmean
from typing import Protocol

import jinja2
import pandas as pd

from rulelens._core.decimals import number_text
from rulelens.errors import InputError
from rulelens.evaluation.metrics import Evaluation
from rulelens.exports.notes import missing_value_notes, notes
from rulelens.exports.picture import Picture, class_colour
from rulelens.exports.svg import to_svg
from rulelens.exports.wording import percent
from rulelens.report import shares
from rulelens.report.curve import fidelity_chart
from rulelens.report.listing import list_rules
from rulelens.rules.model import RuleModel

_DEFAULT_TITLE = "Rules that explain the network"
# A flow chart with more tests than this is too large for a page.
_MAX_DRAWN_TESTS = 100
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
) -> str:
    """Return the report as a complete HTML page.

    Parameters
    ----------
    rules : RuleModel
        The rules to report on.
    evaluation : Evaluation, optional
        What `rulelens.evaluate` returned for these rules. Without it, the figures are from the training rows.
    title : str, optional
        The page's heading.
    estimates : mapping, optional
        Further headline figures by name, each as a share for every fold of a cross-validation. If there is no
        evaluation, the opening sentence quotes the one named ``"Fidelity"``.
    findings : sequence of TitledTable
        The findings of an audit.
    """
    if evaluation is not None and not _is_evaluation_of(rules, evaluation):
        raise InputError("to_html takes what rulelens.evaluate(rules, model, X, y) returned for the same rules")
    estimates = estimates or {}
    estimated_fidelity = None
    if evaluation is None and "Fidelity" in estimates:
        estimated_fidelity = fmean(estimates["Fidelity"])
    confusion = shares.confusion_matrix(rules, evaluation)
    listing = list_rules(rules)
    # A scorecard is its own picture.
    picture = Picture(rules, _MAX_DRAWN_TESTS) if rules.graph.score is None else None

    return _page_template().render(
        title=title or _DEFAULT_TITLE,
        rules=rules,
        size=rules.size,
        labels=[str(label) for label in rules.classes_.tolist()],
        training_row_count=rules.support.row_count,
        is_evaluated=evaluation is not None,
        measured_rows="training rows" if evaluation is None else "evaluation rows",
        estimated_fidelity=estimated_fidelity,
        headline_figures=shares.headline_figures(rules, confusion, evaluation, estimates),
        listing=listing,
        notes=[*missing_value_notes(rules, listing.has_marks), *notes(rules)],
        findings=findings,
        fidelity_by_class=shares.fidelity_by_class(confusion),
        confusion=confusion,
        disagreements=shares.commonest_disagreements(confusion),
        chart=fidelity_chart(rules),
        flow_chart=picture and to_svg(picture),
        has_joining_arrows=picture and any(box.falls_through for box in picture.boxes.values()),
        drawn_test_count=_MAX_DRAWN_TESTS if picture and picture.is_partial else None,
    )


def framed(page: str) -> str:
    """Wrap a page in a frame for a notebook, so that the styles and scripts of each stay apart."""
    attributes = f'title="Rules report" sandbox="allow-scripts" style="{_FRAME_STYLE}"'
    return f'<iframe {attributes} srcdoc="{escape(page)}"></iframe>'


def _is_evaluation_of(rules: RuleModel, evaluation: Evaluation) -> bool:
    """Catch another kind of object, or the evaluation of other rules as far as their size shows it."""
    return isinstance(evaluation, Evaluation) and evaluation.size == rules.size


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
    environment.filters.update(number=_number)
    environment.globals.update(share_of=shares.Share.of)
    return environment.get_template("page.html")


def _number(value: float) -> str:
    return number_text(float(value))


def _whole(count: int) -> str:
    return f"{count:,}"


def _compact(count: int) -> str:
    return _whole(count) if count < _LARGE_COUNT else f"{count:.1e}"
