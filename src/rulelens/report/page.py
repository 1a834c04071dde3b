"""The HTML report: one file that loads nothing, and that reads well even where scripts are off."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from statistics import fmean
from typing import Any

import jinja2

from rulelens.exports.picture import Picture, colour
from rulelens.exports.svg import to_svg
from rulelens.exports.text import notes
from rulelens.exports.wording import percent
from rulelens.report import curve, figures
from rulelens.report.listing import Listing
from rulelens.rules.model import RuleModel

_DRAWN_TESTS = 100


def to_html(
    rules: RuleModel,
    evaluation: Any = None,
    title: str | None = None,
    estimates: Mapping[str, Sequence[float]] | None = None,
    findings: Sequence[Any] = (),
) -> str:
    """Return the page. ``findings`` are further tables, each with a ``title``, a ``caption`` and a ``table``."""
    confusion = figures.confusion(rules, evaluation)
    listing, picture = Listing(rules), Picture(rules, _DRAWN_TESTS)
    return _template().render(
        title=title or "Rules that explain the network",
        rules=rules,
        labels=[str(label) for label in rules.classes_.tolist()],
        colour=colour,
        training_rows=rules.support.row_count,
        evaluation=evaluation,
        expected=fmean(estimates["Fidelity"]) if evaluation is None and estimates and "Fidelity" in estimates else None,
        headline=figures.headline(rules, confusion, evaluation, estimates or {}),
        classes=figures.per_class(confusion),
        confusion=confusion,
        mix_ups=figures.mix_ups(confusion),
        listing=listing,
        notes=notes(rules),
        graph=to_svg(picture),
        drawn_tests=_DRAWN_TESTS if picture.is_cut else None,
        curve=curve.chart(rules) if rules.support.is_known else None,
        findings=findings,
    )


def framed(page: str) -> str:
    """Wrap a page for a notebook, so that neither one's styles or scripts reach the other."""
    style = "width:100%;height:46rem;border:1px solid #ccd3dc;resize:vertical"
    return f'<iframe title="Rules report" sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rulelens.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(percent=percent, whole="{:,}".format)
    return environment.get_template("page.html")
