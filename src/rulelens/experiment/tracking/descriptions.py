"""The description at the top of a run's page in MLflow's UI, which is Markdown."""

import re
import textwrap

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


def description(lead: str, details: str = "", link: str = "") -> str:
    """Return a description in which all text stays text.

    Parameters
    ----------
    lead : str
        The result in a sentence or two. It comes first, since the table of runs shows only the first words.
    details : str
        Lines to show as they are. If they are too many, the reader is sent to the run's report.
    link : str
        A link in Markdown, to show between the two.

    Examples
    --------
    >>> print(description("The method <own_tree> won.", "IF a*b > 3"))
    The method &#60;own_tree&#62; won.
    <BLANKLINE>
        IF a*b > 3
    """
    lead = textwrap.shorten(lead, _LONGEST_LEAD, placeholder=" ...")
    lead = _MARKUP.sub(lambda match: f"&#{ord(match[0])};", lead)
    wrapper = textwrap.TextWrapper(
        _WIDTH, initial_indent=_CODE_INDENT, subsequent_indent=_CONTINUATION_INDENT, break_on_hyphens=False
    )
    code = "\n".join(wrapper.fill(line) for line in details.splitlines())
    text = "\n\n".join(part for part in (lead, link, code) if part)
    if len(text) <= _LONGEST:
        return text
    whole_lines_end = text.rfind("\n", 0, _LONGEST) + 1
    return f"{text[:whole_lines_end]}{_CODE_INDENT}... continued in the artifact {artifact_names.REPORT}"
