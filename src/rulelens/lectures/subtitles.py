"""Spoken words and their times, from a subtitle file."""

import re
from pathlib import Path

from rulelens.errors import InputError
from rulelens.lectures.programs import run
from rulelens.lectures.speech import Word
from rulelens.lectures.times import seconds

CUE = re.compile(r"^([\d:,]+) --> ([\d:,]+)\n(.*?)(?=\n\n\d+\n[\d:,]+ --> |\Z)", re.MULTILINE | re.DOTALL)
VTT_CUE = re.compile(r"^ *(\d+:[\d:]+)[.,](\d+)\s*-->\s*(\d+:[\d:]+)[.,](\d+).*((?:\n(?!.*-->).+)*)", re.MULTILINE)
SOUND_NOTE = re.compile(r"\[[^]]*]|♪")


def read_subtitles(path: Path) -> list[Word]:
    """Return the words of an SRT or VTT file, those of each cue spread evenly over its time."""
    try:
        source, feed = ("-", _vtt_cues(path)) if path.suffix.lower() == ".vtt" else (path, b"")
        # ffmpeg takes out styles and speaker tags, and writes every dialect as plain SRT.
        plain = run("ffmpeg", "-v", "error", "-xerror", "-i", source, "-c:s", "text", "-f", "srt", "-", feed=feed)
    except (InputError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} is not SRT or VTT text in UTF-8 ({error})") from error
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


def _vtt_cues(path: Path) -> bytes:
    """Return a VTT file of the cues alone, since ffmpeg silently stops at any other block, such as STYLE."""
    text = path.read_text("utf-8-sig")
    if odd := [line for line in VTT_CUE.sub("", text).splitlines() if "-->" in line and line.lstrip()[0].isdigit()]:
        raise InputError(f"{odd[0][:40]!r} is not a cue's times, such as 01:15.000 --> 01:18.500")
    return "\n\n".join(["WEBVTT", *(cue.expand(r"\1.\2 --> \3.\4\5") for cue in VTT_CUE.finditer(text)), ""]).encode()
