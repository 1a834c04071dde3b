"""Turn each lecture into rows, and keep them so that it is read only once."""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import langcodes

from rulelens._core.atomic_files import write_text
from rulelens.errors import InputError, quote_some
from rulelens.lectures.deck import read_deck
from rulelens.lectures.ocr import language_pack
from rulelens.lectures.programs import require_programs
from rulelens.lectures.recording import Recording
from rulelens.lectures.slides import Slide, find_slides
from rulelens.lectures.sources import Lecture, find_lectures
from rulelens.lectures.speech import Transcriber, Word
from rulelens.lectures.subtitles import read_subtitles

FORMAT = 1
COLUMNS = ("label", "lecture", "slide", "start", "end", "ocr", "audio")
SILENCE_SECONDS = 30


@dataclass
class Outcome:
    """A lecture's rows and what was odd about it, or with no rows, why it could not be read."""

    name: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reused: bool = False


class Ingestion:
    """The lectures in a folder. Making one checks the programs and loads the speech model; iterating does the work.

    Each finished lecture is kept in the folder ``kept``, under a hash of its files and the settings that it used.
    """

    def __init__(self, folder: Path, kept: Path, language: str, model: str, ocr_language: str | None = None) -> None:
        self.kept, self.model = kept, model
        self.language = _language_code(language)
        self.ocr_language = ocr_language or language_pack(self.language)
        self.lectures, self.unusable = find_lectures(folder, self.language)
        pdfs = any(path.suffix.lower() == ".pdf" for lecture in self.lectures for path in lecture.deck)
        require_programs(["ffmpeg", "ffprobe", "tesseract", *["pdfinfo", "pdftoppm"] * pdfs], self.ocr_language)
        if any(not lecture.subtitles and not self._file(lecture).exists() for lecture in self.lectures):
            _ = self._transcriber

    def __len__(self) -> int:
        return len(self.lectures) + len(self.unusable)

    def __iter__(self) -> Iterator[Outcome]:
        self.kept.mkdir(parents=True, exist_ok=True)
        for name, reason in self.unusable.items():
            yield Outcome(name, notes=[reason])
        for lecture in self.lectures:
            file = self._file(lecture)
            if file.exists():
                yield Outcome(**json.loads(file.read_bytes()) | {"reused": True})
                continue
            try:
                outcome = self._read(lecture)
            except (InputError, OSError) as error:
                outcome = Outcome(lecture.name, notes=[str(error)])
            else:
                write_text(file, json.dumps(asdict(outcome)))
            yield outcome

    @cached_property
    def _transcriber(self) -> Transcriber:
        return Transcriber(self.model, self.language)

    def _file(self, lecture: Lecture) -> Path:
        files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in lecture.files if path.exists()]
        speech = None if lecture.subtitles else (self.model, self.language)
        key = json.dumps([lecture.name, files, self.ocr_language, speech])
        return self.kept / f"v{FORMAT}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"

    def _read(self, lecture: Lecture) -> Outcome:
        notes = []
        words = read_subtitles(lecture.subtitles) if lecture.subtitles else []
        recording = Recording(lecture.recording) if lecture.recording else None
        if lecture.times:
            slides = read_deck(lecture.deck, lecture.times, self.ocr_language)
        else:
            assert recording
            slides = list(find_slides(recording.frames(), self.ocr_language))
        if recording and not lecture.subtitles and recording.has_sound:
            words = list(self._transcriber.words(recording.sound()))
        end = recording.seconds if recording else 0.0
        if lecture.times and 0 < end <= slides[-1].start:
            raise InputError(f"the last slide starts at {slides[-1].start:g} s, but the recording ends at {end:g} s")
        end = end or max([slides[-1].start, *(word.time for word in words)])
        rows = _rows(lecture, slides, words, end)
        if recording and recording.damage:
            notes.append(f"damaged parts were skipped ({recording.damage})")
        if recording and not lecture.subtitles and not recording.has_sound:
            notes.append("it has no sound and no subtitles, so the audio column is empty")
        else:
            notes += _silences(rows, words)
        if blank := [row["slide"] for row in rows if not row["ocr"]]:
            notes.append(f"blank or without text: slide {quote_some(blank, 20)}")
        return Outcome(lecture.name, rows, notes)


def _rows(lecture: Lecture, slides: list[Slide], words: list[Word], end: float) -> list[dict[str, Any]]:
    """Give each word to the slide on show at its time; the first slide also takes what was said before it."""
    changes = [slide.start for slide in slides[1:]]
    said: list[list[str]] = [[] for _ in slides]
    for word in words:
        said[bisect_right(changes, word.time)].append(word.text)
    values = [
        (lecture.label, lecture.name, number, round(slide.start, 2), round(stop, 2), slide.text, " ".join(speech))
        for number, (slide, stop, speech) in enumerate(zip(slides, [*changes, end], said, strict=True), 1)
    ]
    return [dict(zip(COLUMNS, row, strict=True)) for row in values]


def _silences(rows: list[dict[str, Any]], words: list[Word]) -> list[str]:
    if not words:
        return ["no speech was found, so the audio column is empty"]
    notes = []
    if silent := [row["slide"] for row in rows if not row["audio"]]:
        notes.append(f"silent, with no speech: slide {quote_some(silent, 20)}")
    times = [0, *sorted(word.time for word in words), rows[-1]["end"]]
    if gaps := [f"{start:.0f}-{stop:.0f} s" for start, stop in pairwise(times) if stop - start > SILENCE_SECONDS]:
        notes.append(f"silent stretches: {', '.join(gaps)}")
    return notes


def _language_code(language: str) -> str:
    """Return the two-letter code that Whisper knows for ``cs``, ``cs-CZ`` or ``ces``."""
    if not langcodes.tag_is_valid(language) or not (code := langcodes.Language.get(language).language):
        raise InputError(f"{language!r} is not a language code such as cs or en")
    return {"nb": "no", "fil": "tl"}.get(code, code)
