"""The parts of exported code that are the same for all rules, which are kept in ``templates/``."""

from functools import cache
from importlib import resources
from string import Template


@cache
def template(name: str) -> Template:
    """Return a file of that folder, in which ``${field}`` marks what is to be filled in."""
    return Template((resources.files("rulelens.exports") / "templates" / name).read_text(encoding="utf-8"))
