"""Find the lectures in a folder of classes, and the files that make up each."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted, ns

from rulelens.errors import InputError, quote_some

VIDEO = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".3gp", ".mxf"}
VIDEO |= {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".vob"}
AUDIO = {".aac", ".aif", ".aiff", ".flac", ".m4a", ".mka", ".mp3", ".oga", ".ogg", ".opus", ".wav", ".wma"}
PICTURES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SUBTITLES = {".srt", ".vtt"}
TIMES = {".csv", ".tsv", ".txt"}


@dataclass(frozen=True)
class Lecture:
    """A lecture's files. Without a deck, the slides are taken from the recording."""

    name: str
    label: str
    recording: Path | None = None
    subtitles: Path | None = None
    deck: tuple[Path, ...] = ()
    times: Path | None = None

    @property
    def files(self) -> list[Path]:
        """Every file that it is read from."""
        return [path for path in (self.recording, self.subtitles, self.times, *self.deck) if path]


def find_lectures(folder: Path, language: str) -> tuple[list[Lecture], dict[str, str]]:
    """Return the lectures under ``folder/CLASS/``, and by name the reason why each other candidate is unusable."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    top = _entries(folder.absolute())
    lectures = []
    unusable = {path.name: "it has no class; move it into a folder named after one" for path in _of(top, VIDEO)}
    for class_folder in filter(Path.is_dir, top):
        entries, label = _entries(class_folder), class_folder.name
        titles = {path: path.name if path.is_dir() else path.stem for path in entries}
        titles = {path: title for path, title in titles.items() if path.is_dir() or path.suffix.lower() in VIDEO}
        counts = Counter(titles.values())
        for path in _of(entries, AUDIO):
            if path.stem not in counts:
                unusable[f"{label}/{path.name}"] = "it has no slides; put it in a folder with them and their times"
        for path, title in titles.items():
            # The class is part of the name because several classes may each have a "lecture 1".
            name = f"{label}/{title}"
            try:
                if name.encode(errors="replace").decode() != name:
                    raise InputError("its name is not UTF-8 text; rename it")
                if counts[title] > 1:
                    raise InputError(
                        f"{quote_some(p.name for p in titles if titles[p] == title)} share this name; keep one"
                    )
                if path.is_dir():
                    lectures.append(_from_folder(name, label, _entries(path), language))
                else:
                    beside = [file for file in _of(entries, SUBTITLES) if _belongs(file, title, language, counts)]
                    lectures.append(Lecture(name, label, path, _subtitles(beside, language)))
            except (InputError, OSError) as error:
                unusable[name] = str(error)
    if not lectures:
        reasons = "".join(f"; {name}: {reason}" for name, reason in list(unusable.items())[:3])
        raise InputError(f"{folder} holds no usable lecture such as CLASS/LECTURE.mp4{reasons}")
    return lectures, unusable


def _from_folder(name: str, label: str, files: list[Path], language: str) -> Lecture:
    subtitles = _subtitles(_of(files, SUBTITLES), language)
    tables = _of(files, TIMES)
    named = [path for path in tables if "time" in path.stem.lower()]
    if (videos := _of(files, VIDEO)) and not named:
        return Lecture(name, label, _one(videos, "video"), subtitles)
    sounds, pdfs, pictures = _of(files, AUDIO) or videos, _of(files, {".pdf"}), _of(files, PICTURES)
    deck = (_one(pdfs, "PDF or slide pictures"),) if pdfs or not pictures else tuple(pictures)
    recording = _one(sounds, "audio file") if sounds or not subtitles else None
    return Lecture(name, label, recording, subtitles, deck, _one(named or tables, "file of slide times (times.txt)"))


def _belongs(subtitles: Path, title: str, language: str, titles: Collection[str]) -> bool:
    """Whether the file is named like ``title.srt``, or ``title.cs.srt`` in the lecture's language."""
    stem = subtitles.stem
    tagged = stem not in titles and Path(stem).stem.casefold() == title.casefold() and _in_language(subtitles, language)
    return stem.casefold() == title.casefold() or tagged


def _in_language(subtitles: Path, language: str) -> bool:
    return Path(subtitles.stem).suffix[1:].lower().partition("-")[0] == language


def _subtitles(files: list[Path], language: str) -> Path | None:
    return min(files, key=lambda path: not _in_language(path, language), default=None)


def _one(files: list[Path], what: str) -> Path:
    if len(files) != 1:
        found = quote_some(path.name for path in files) or "none"
        raise InputError(f"its folder needs one {what}, but has {found}")
    return files[0]


def _of(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes and not path.is_dir()]


def _entries(folder: Path) -> list[Path]:
    """List a folder as people count (2 before 10), without what systems and archivers hide in it."""
    visible = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    return natsorted(sorted(visible), key=lambda path: (path.stem, path.suffix), alg=ns.IGNORECASE)
