"""Turn each lecture into rows of a table, and cache them so that an interrupted run can resume."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import langcodes

from rulelens._core.atomic_files import digest, write_text
from rulelens.errors import InputError, quote_some
from rulelens.lectures.deck import read_deck
from rulelens.lectures.ocr import language_pack
from rulelens.lectures.programs import require_programs
from rulelens.lectures.recording import Recording
from rulelens.lectures.slides import Slide, find_slides
from rulelens.lectures.sources import Lecture, find_lectures
from rulelens.lectures.speech import SpokenWord, Transcriber
from rulelens.lectures.subtitles import read_subtitles

COLUMNS = ("label", "lecture", "slide", "start", "end", "ocr", "audio")

# It is part of each cached file's name, so raising it makes every lecture be read again.
_CACHE_VERSION = 1
# A longer stretch without a word is reported.
_LONG_SILENCE_SECONDS = 30
# A note lists at most this many slide numbers.
_SLIDES_IN_NOTE = 20
# Whisper's codes for Norwegian Bokmål and Filipino.
_WHISPER_CODES = {"nb": "no", "fil": "tl"}


@dataclass
class LectureResult:
    """What came of reading one lecture.

    Attributes
    ----------
    name
        The lecture's name.
    rows
        A row for each slide, with the keys `COLUMNS`. There are none if the lecture could not be read.
    notes
        What the user should know about the rows, or why there are none.
    reused
        Whether the rows came from the cache.
    """

    name: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reused: bool = False


class Ingestion:
    """The lectures in a folder. Iterating reads them, and yields a `LectureResult` for each.

    The constructor checks the programs and loads the speech model, so that a missing one is named before any work.

    Parameters
    ----------
    folder
        Holds a folder of lectures for each class.
    cache_folder
        Where each finished lecture is kept, under a hash of its files and of the settings that it used.
    language
        The code of the lectures' language, such as ``"cs"``.
    model
        A Whisper model, by its name on the Hugging Face hub or as a folder.
    ocr_language
        Tesseract's language packs, such as ``"ces+eng"``. By default it is the pack for ``language``.
    """

    def __init__(
        self, folder: Path, cache_folder: Path, language: str, model: str, ocr_language: str | None = None
    ) -> None:
        self._cache_folder = cache_folder
        self._model = model
        self._language = _whisper_language(language)
        self._ocr_language = ocr_language or language_pack(self._language)
        self._lectures, self._unusable = find_lectures(folder, self._language)
        self._transcriber: Transcriber | None = None

        programs = ["ffmpeg", "ffprobe", "tesseract"]
        if any(lecture.has_pdf for lecture in self._lectures):
            programs += ["pdfinfo", "pdftoppm"]
        require_programs(programs, self._ocr_language)
        without_subtitles = [lecture for lecture in self._lectures if not lecture.subtitles]
        if not all(self._cache_file(lecture).exists() for lecture in without_subtitles):
            self._load_transcriber()

    def __len__(self) -> int:
        return len(self._lectures) + len(self._unusable)

    def __iter__(self) -> Iterator[LectureResult]:
        self._cache_folder.mkdir(parents=True, exist_ok=True)
        for name, reason in self._unusable.items():
            yield LectureResult(name, notes=[reason])
        for lecture in self._lectures:
            yield self._cached_or_read(lecture)

    def _load_transcriber(self) -> Transcriber:
        if self._transcriber is None:
            self._transcriber = Transcriber(self._model, self._language)
        return self._transcriber

    def _cache_file(self, lecture: Lecture) -> Path:
        file_stamps = []
        for path in lecture.files:
            if path.exists():
                status = path.stat()
                file_stamps.append((path.name, status.st_size, status.st_mtime_ns))
        speech_settings = None if lecture.subtitles else (self._model, self._language)
        key = digest(lecture.name, file_stamps, self._ocr_language, speech_settings)
        return self._cache_folder / f"v{_CACHE_VERSION}-{key}.json"

    def _cached_or_read(self, lecture: Lecture) -> LectureResult:
        cache_file = self._cache_file(lecture)
        if cache_file.exists():
            cached = LectureResult(**json.loads(cache_file.read_bytes()))
            return replace(cached, reused=True)
        try:
            result = self._read(lecture)
        except (InputError, OSError) as error:
            return LectureResult(lecture.name, notes=[str(error)])
        write_text(cache_file, json.dumps(asdict(result)))
        return result

    def _read(self, lecture: Lecture) -> LectureResult:
        # Subtitles come first, so that a bad file is reported before the slow work on the video.
        words = read_subtitles(lecture.subtitles) if lecture.subtitles else []
        recording = Recording(lecture.recording) if lecture.recording else None
        slides = self._read_slides(lecture, recording)
        has_speech_source = True
        if recording is not None and not lecture.subtitles:
            has_speech_source = recording.has_sound
            if recording.has_sound:
                words = list(self._load_transcriber().words(recording.sound()))
        rows = _slide_rows(lecture, slides, words, _end_time(lecture, recording, slides, words))

        notes = []
        if recording is not None and recording.damage:
            notes.append(f"damaged parts were skipped ({recording.damage})")
        if has_speech_source:
            notes += _silence_notes(rows, words)
        else:
            notes.append("it has no sound and no subtitles, so the audio column is empty")
        blank_slides = [row["slide"] for row in rows if not row["ocr"]]
        if blank_slides:
            notes.append(f"blank or without text: slide {quote_some(blank_slides, _SLIDES_IN_NOTE)}")
        return LectureResult(lecture.name, rows, notes)

    def _read_slides(self, lecture: Lecture, recording: Recording | None) -> list[Slide]:
        if lecture.times:
            return read_deck(lecture.deck, lecture.times, self._ocr_language)
        assert recording is not None
        return list(find_slides(recording.frames(), self._ocr_language))


def _end_time(lecture: Lecture, recording: Recording | None, slides: list[Slide], words: list[SpokenWord]) -> float:
    """Return when the last slide ends: with the recording, or without one, at the last word."""
    last_start = slides[-1].start
    if recording is None or not recording.seconds:
        return max([last_start, *(word.time for word in words)])
    if lecture.times and recording.seconds <= last_start:
        raise InputError(
            f"the last slide starts at {last_start:g} s, but the recording ends at {recording.seconds:g} s"
        )
    return recording.seconds


def _slide_rows(lecture: Lecture, slides: list[Slide], words: list[SpokenWord], end: float) -> list[dict[str, Any]]:
    """Give each word to the slide on show at its time. The first slide also gets what was said before it."""
    change_times = [slide.start for slide in slides[1:]]
    words_by_slide: list[list[str]] = [[] for _ in slides]
    for word in words:
        words_by_slide[bisect_right(change_times, word.time)].append(word.text)

    end_times = [*change_times, end]
    rows = []
    for index, slide in enumerate(slides):
        row = {
            "label": lecture.label,
            "lecture": lecture.name,
            "slide": index + 1,
            "start": round(slide.start, 2),
            "end": round(end_times[index], 2),
            "ocr": slide.text,
            "audio": " ".join(words_by_slide[index]),
        }
        rows.append(row)
    return rows


def _silence_notes(rows: list[dict[str, Any]], words: list[SpokenWord]) -> list[str]:
    if not words:
        return ["no speech was found, so the audio column is empty"]
    notes = []
    silent_slides = [row["slide"] for row in rows if not row["audio"]]
    if silent_slides:
        notes.append(f"silent, with no speech: slide {quote_some(silent_slides, _SLIDES_IN_NOTE)}")

    word_times = sorted(word.time for word in words)
    silences = []
    for start, stop in pairwise([0, *word_times, rows[-1]["end"]]):
        if stop - start > _LONG_SILENCE_SECONDS:
            silences.append(f"{start:.0f}-{stop:.0f} s")
    if silences:
        notes.append(f"silent stretches: {', '.join(silences)}")
    return notes


def _whisper_language(language: str) -> str:
    """Return the code that Whisper uses for a language, such as ``cs`` for ``cs-CZ`` or ``ces``."""
    code = langcodes.Language.get(language).language if langcodes.tag_is_valid(language) else None
    if not code:
        raise InputError(f"{language!r} is not a language code such as cs or en")
    return _WHISPER_CODES.get(code, code)
