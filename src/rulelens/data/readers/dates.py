"""Recognising columns of dates and times, which are left out of the features."""

import re
from collections.abc import Sequence

from rulelens.schema.kinds import sample_strings

_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_SPELLINGS = (
    r"\d{4}(?P<after_year>[-/.])\d\d?(?P=after_year)\d\d?",  # 2024-01-31
    r"(19|20)\d\d[-/][01]\d",  # 2024-01
    r"\d\d?(?P<after_day>[-/]|\. ?)\d\d?(?P=after_day)\d\d(\d\d)?",  # 31. 1. 2024 and 1/31/24
    rf"(\d\d?\.?[- ])?{_MONTH_NAME}[- ]\d\d(\d\d)?",  # 31 Jan 2024 and Jan-24
    rf"{_MONTH_NAME} \d\d?,? \d{{4}}",  # January 31, 2024
)
_DATE = "|".join(_DATE_SPELLINGS)

_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?"
_TIME_ZONE = r"z|utc|[+-]\d\d:?\d\d"
_TIME = rf"{_CLOCK} ?([ap]m)? ?({_TIME_ZONE})?"

_DATE_OR_TIME = re.compile(rf"({_DATE})(,?[ t]{_TIME})?|{_TIME}", re.IGNORECASE)

# A column of dates may also hold some other cells, such as "unknown".
_MIN_SHARE_OF_DATES = 0.7


def are_dates(strings: Sequence[str]) -> bool:
    """Return whether most of a column's distinct strings are dates or times.

    Examples
    --------
    >>> are_dates(["2024-01-31", "31. 1. 2024", "9:05 PM"])
    True
    >>> are_dates(["10-19", "20-29"])
    False
    """
    sample = sample_strings(strings)
    date_count = sum(1 for string in sample if _DATE_OR_TIME.fullmatch(string))
    return date_count > _MIN_SHARE_OF_DATES * len(sample)
