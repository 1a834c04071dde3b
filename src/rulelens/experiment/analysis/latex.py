"""Text that pdflatex prints as it is, without any package."""

import unicodedata

_ESCAPES = {
    "#": r"\#",
    "$": r"\$",
    "%": r"\%",
    "&": r"\&",
    "_": r"\_",
    "{": r"\{",
    "}": r"\}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    # Babel reads this as an accent in several languages.
    '"': r"\texttt{\char34}",
    # At the start of a table's row, these would be read as options of the line break before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # After ! or ?, this would turn the sign upside down.
    "`": "{`}",
    # The signs in our own sentences and tables.
    "±": r"$\pm$",
    "–": r"\textendash{}",
    "χ": r"$\chi$",
    "²": "$^2$",
}
# What LaTeX's default fonts can set beyond ASCII: these letters, and these accents on a Latin letter.
_OTHER_LETTERS = "ßæÆœŒøØłŁı"
_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING MACRON}": "=",
    "\N{COMBINING BREVE}": "u",
    "\N{COMBINING DOT ABOVE}": ".",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING DOUBLE ACUTE ACCENT}": "H",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
}


def escaped(text: str) -> str:
    r"""Return LaTeX for a text. A character that the default fonts lack is given by its code.

    Examples
    --------
    >>> print(escaped("50% ž 中"))
    50\% \v{z} {[}U+4E2D{]}
    """
    latex = "".join(map(_escaped_character, unicodedata.normalize("NFC", text)))
    return latex.replace("--", "-{}-{}")  # Two hyphens would become a dash.


def _escaped_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isspace():
        return " "
    if (character.isascii() and character.isprintable()) or character in _OTHER_LETTERS:
        return character
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return escaped(f"[U+{ord(character):04X}]")
