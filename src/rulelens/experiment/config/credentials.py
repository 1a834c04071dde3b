"""Keeping the credentials in URIs out of messages, logs and run parameters."""

import re

from rulelens.errors import InputError

# "user:password@" or "token@" after a URI's scheme. A password may itself hold "/" and "@".
_USER_AND_PASSWORD = re.compile(r"(?<=://)(?:[^\s:/@]*:\S*|[^\s/]*)@")
# A query parameter whose name ends like that of a secret. The group is the name with its "=".
_SECRET_PARAMETER = re.compile(
    r"(?i)(?<=[?&;])([\w-]*(?:password|pwd|token|secret|signature|credential|key|sig)=)[^&;\s]*"
)


def redact(text: str) -> str:
    """Hide the user, the password and the secret query values of every URI in a text.

    Examples
    --------
    >>> redact("postgresql://me:secret@host/runs")
    'postgresql://***@host/runs'
    """
    text = _USER_AND_PASSWORD.sub("***@", text)
    return _SECRET_PARAMETER.sub(r"\1***", text)


def describe(error: BaseException) -> str:
    """Return an error as one line that is safe to store."""
    message = str(error)
    if not isinstance(error, InputError):
        message = f"{type(error).__name__}: {message}"
    one_line = " ".join(message.split())
    return redact(one_line)
