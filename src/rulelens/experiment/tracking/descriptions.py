"""The description at the top of a run's page in MLflow's UI, which is Markdown."""

import re
import textwrap

import pandas as pd

from rulelens.experiment.tracking import artifact_names

# The description is a tag, of which some of MLflow's stores keep only 5000 characters.
_LONGEST = 4500
# This leaves room for the details, however many of its characters have to be escaped.
_LONGEST_LEAD = 700
# An unwrapped rule would widen the whole page.
_WIDTH = 100
# Markdown shows lines with this indent as they are, whatever characters the user's names hold.
_CODE_INDENT = " " * 4
_CONTINUATION_INDENT = " " * 10
# What Markdown or HTML could take for markup. An underscore within a word is none.
_MARKUP = re.compile(r"[\\`*\[\]<>&~|#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def description(lead: str, details: str = "", link: str = "", table: pd.DataFrame | None = None) -> str:
    """Return a description in which all text stays text.

    Parameters
    ----------
    lead : str
        The result in a sentence or two. It comes first, since the table of runs shows only the first words.
    details : str
        Lines to show as they are. If they are too many, the reader is sent to the run's report.
    link : str
        A link in Markdown, to show after the lead.
    table : DataFrame, optional
        Cells of text, to show before the details. Unlike those, its rows are not wrapped.

    Examples
    --------
    >>> print(description("The method <own_tree> won.", "IF a*b > 3"))
    The method &#60;own_tree&#62; won.
    <BLANKLINE>
        IF a*b > 3
    """
    lead = _escaped(textwrap.shorten(lead, _LONGEST_LEAD, placeholder=" ..."))
    grid = "" if table is None else _markdown_table(table)
    wrapper = textwrap.TextWrapper(
        _WIDTH, initial_indent=_CODE_INDENT, subsequent_indent=_CONTINUATION_INDENT, break_on_hyphens=False
    )
    code = "\n".join(wrapper.fill(line) for line in details.splitlines())
    text = "\n\n".join(part for part in (lead, link, grid, code) if part)
    if len(text) <= _LONGEST:
        return text
    whole_lines = text[: text.rfind("\n", 0, _LONGEST)]
    return f"{whole_lines}\n\n... continued in the artifact {artifact_names.REPORT}"


def _markdown_table(cells: pd.DataFrame) -> str:
    rows = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
    return "\n".join(f"|{'|'.join(map(_escaped, row))}|" for row in rows)


def _escaped(text: str) -> str:
    """Return a text as one line in which nothing is markup."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
