"""Spoken words and their times, from a subtitle file."""

import re
from pathlib import Path

from rulelens.data.lectures.programs import run
from rulelens.data.lectures.speech import Word
from rulelens.data.lectures.times import seconds
from rulelens.errors import InputError

CUE = re.compile(r"^([\d:,]+) --> ([\d:,]+)\n(.*?)(?=\n\n\d+\n[\d:,]+ --> |\Z)", re.MULTILINE | re.DOTALL)
SOUND_NOTE = re.compile(r"\[[^]]*]|♪")


def read_subtitles(path: Path) -> list[Word]:
    """Return the words of an SRT or VTT file, those of each cue spread evenly over its time."""
    try:
        # ffmpeg takes out styles, comments and speaker tags, and writes every dialect as plain SRT.
        plain = run("ffmpeg", "-v", "error", "-xerror", "-i", path, "-c:s", "text", "-f", "srt", "-")
    except InputError as error:
        raise InputError(f"{path.name} is not SRT or VTT text in UTF-8 or UTF-16 ({error})") from error
    words: list[Word] = []
    last_line, last_end = "", 0.0
    for first, last, text in CUE.findall(plain.decode().replace("\r", "")):
        start, end = seconds(first), seconds(last)
        lines = [line.strip() for line in SOUND_NOTE.sub(" ", text).splitlines() if line.strip()]
        # Rolling captions start each cue with the line that ended the one before.
        repeated = lines[:1] == [last_line] and start <= last_end
        said = " ".join(lines[repeated:]).split()
        words += [Word(start + (end - start) * (place + 0.5) / len(said), word) for place, word in enumerate(said)]
        last_line, last_end = "".join(lines[-1:]), end
    return words
