"""Keeping the credentials in URIs out of messages, logs and run parameters."""

import re

from rulelens.errors import InputError

_USER = re.compile(r"(?<=://)(?:[^\s:/@]*:\S*|[^\s/]*)@")
_QUERY = re.compile(r"(?i)(?<=[?&;])([\w-]*(?:password|pwd|token|secret|signature|credential|key|sig)=)[^&;\s]*")


def redact(text: str) -> str:
    """Hide the user, password and secret query values of every URI in a text."""
    return _QUERY.sub(r"\1***", _USER.sub("***@", text))


def describe(error: BaseException) -> str:
    """Return an error as one line that is safe to store."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return redact(" ".join(f"{kind}{error}".split()))
