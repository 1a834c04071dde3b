"""Spoken words and their times, from a subtitle file. A *cue* is one subtitle with its start and end."""

import re
from pathlib import Path

from rulelens.errors import InputError
from rulelens.lectures.programs import run
from rulelens.lectures.speech import SpokenWord
from rulelens.lectures.times import parse_time

# A cue as ffmpeg writes it.
_SRT_CUE = re.compile(
    r"^(?P<start>[\d:,]+) --> (?P<end>[\d:,]+)\n"
    r"(?P<text>.*?)"
    r"(?=\n\n\d+\n[\d:,]+ --> |\Z)",  # The text runs to the next cue's number and times, or to the end.
    re.MULTILINE | re.DOTALL,
)
_VTT_CUE = re.compile(
    r"^ *(?P<start>\d+:[\d:]+)[.,](?P<start_fraction>\d+)"
    r"\s*-->\s*"
    r"(?P<end>\d+:[\d:]+)[.,](?P<end_fraction>\d+)"
    r".*"  # The cue's settings, such as its alignment.
    r"(?P<text>(?:\n(?!.*-->).+)*)",  # The text runs to an empty line, or to the next cue's times.
    re.MULTILINE,
)
# What captions say about other sounds than speech, such as "[Music]".
_SOUND_DESCRIPTION = re.compile(r"\[[^]]*]|♪")
# A message quotes this many characters of a line.
_QUOTED_LENGTH = 40


def read_subtitles(path: Path) -> list[SpokenWord]:
    """Return the words of an SRT or VTT file, with those of each cue spread evenly over its time."""
    words = []
    previous_line = None
    previous_end = 0.0
    for cue in _SRT_CUE.finditer(_as_plain_srt(path)):
        start = parse_time(cue["start"])
        end = parse_time(cue["end"])
        lines = _spoken_lines(cue["text"])
        # Rolling captions start each cue with the line that ended the one before.
        repeats_line = bool(lines) and lines[0] == previous_line and start <= previous_end
        new_lines = lines[1:] if repeats_line else lines
        words += _spread_evenly(" ".join(new_lines).split(), start, end)
        previous_line = lines[-1] if lines else None
        previous_end = end
    return words


def _as_plain_srt(path: Path) -> str:
    """Have ffmpeg rewrite subtitles of any dialect as SRT, without styles and speaker tags."""
    try:
        is_vtt = path.suffix.lower() == ".vtt"
        source = "-" if is_vtt else path
        stdin = _only_vtt_cues(path) if is_vtt else b""
        srt = run("ffmpeg", "-v", "error", "-xerror", "-i", source, "-c:s", "text", "-f", "srt", "-", stdin=stdin)
    except (InputError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} is not SRT or VTT text in UTF-8 ({error})") from error
    return srt.decode().replace("\r", "")


def _only_vtt_cues(path: Path) -> bytes:
    """Return a VTT file with nothing but its cues, since ffmpeg silently stops at any other block, such as STYLE."""
    text = path.read_text("utf-8-sig")
    for line in _VTT_CUE.sub("", text).splitlines():
        looks_like_times = "-->" in line and line.lstrip()[0].isdigit()
        if looks_like_times:
            raise InputError(f"{line[:_QUOTED_LENGTH]!r} is not a cue's times, such as 01:15.000 --> 01:18.500")

    blocks = ["WEBVTT"]
    for cue in _VTT_CUE.finditer(text):
        times = f"{cue['start']}.{cue['start_fraction']} --> {cue['end']}.{cue['end_fraction']}"
        blocks.append(times + cue["text"])
    return "".join(f"{block}\n\n" for block in blocks).encode()


def _spoken_lines(text: str) -> list[str]:
    lines = _SOUND_DESCRIPTION.sub(" ", text).splitlines()
    return [line.strip() for line in lines if line.strip()]


def _spread_evenly(texts: list[str], start: float, end: float) -> list[SpokenWord]:
    """Give each word an equal part of the time, and date it at the middle of its part."""
    words = []
    for index, text in enumerate(texts):
        time = start + (end - start) * (index + 0.5) / len(texts)
        words.append(SpokenWord(time, text))
    return words
