"""Find the lectures in a folder of classes, and the files that make up each."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from natsort import natsorted, ns

from rulelens.errors import InputError, quote_some

# The suffixes of each kind of file.
_VIDEO = {
    ".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4",
    ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv",
}  # fmt: skip
_AUDIO = {".aac", ".aif", ".aiff", ".flac", ".m4a", ".mka", ".mp3", ".oga", ".ogg", ".opus", ".wav", ".wma"}
_PICTURES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_PDF = {".pdf"}
_SUBTITLES = {".srt", ".vtt"}
_TABLES = {".csv", ".tsv", ".txt"}
# The beginnings of names that operating systems and archivers leave in a folder.
_HIDDEN_PREFIXES = (".", "__MACOSX")
# If no lecture is usable, the error gives the reasons for this many.
_REASONS_IN_MESSAGE = 3


@dataclass(frozen=True)
class Lecture:
    """A lecture's files.

    Attributes
    ----------
    name
        ``class/title``. It includes the class because several classes may each have a "lecture 1".
    label
        Its class.
    recording
        A video or audio file. A deck with subtitles needs none.
    subtitles
        An SRT or VTT file, which replaces speech recognition.
    deck, times
        One PDF or a picture for each slide, and the file that says when each was shown. Without them, the slides
        are taken from the recording.
    """

    name: str
    label: str
    recording: Path | None = None
    subtitles: Path | None = None
    deck: tuple[Path, ...] = ()
    times: Path | None = None

    @property
    def files(self) -> list[Path]:
        """Every file that it is read from."""
        return [path for path in (self.recording, self.subtitles, self.times, *self.deck) if path is not None]

    @property
    def has_pdf(self) -> bool:
        """Whether its slides come as a PDF."""
        return any(path.suffix.lower() in _PDF for path in self.deck)


def find_lectures(folder: Path, language: str) -> tuple[list[Lecture], dict[str, str]]:
    """Find the lectures under ``folder/CLASS/``.

    Parameters
    ----------
    folder
        Holds a folder for each class.
    language
        The code of the lectures' language, which chooses among several subtitle files.

    Returns
    -------
    lectures
        The usable lectures. If there are none, `InputError` is raised.
    unusable
        For each other file or folder that looks like a lecture, by its name, the reason why it cannot be used.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    entries = _list_folder(folder.absolute())
    lectures = []
    unusable = {}
    for video in _files_with(entries, _VIDEO):
        unusable[video.name] = "it has no class; move it into a folder named after one"
    for entry in entries:
        if entry.is_dir():
            class_lectures, class_unusable = _find_in_class(entry, language)
            lectures += class_lectures
            unusable.update(class_unusable)
    if not lectures:
        message = f"{folder} holds no usable lecture such as CLASS/LECTURE.mp4"
        for name, reason in islice(unusable.items(), _REASONS_IN_MESSAGE):
            message += f"; {name}: {reason}"
        raise InputError(message)
    return lectures, unusable


def _find_in_class(class_folder: Path, language: str) -> tuple[list[Lecture], dict[str, str]]:
    """Do as `find_lectures` for one class, in which each video and each folder is a lecture."""
    label = class_folder.name
    entries = _list_folder(class_folder)
    paths_by_title: dict[str, list[Path]] = {}
    for path in entries:
        if path.is_dir():
            paths_by_title.setdefault(path.name, []).append(path)
        elif path.suffix.lower() in _VIDEO:
            paths_by_title.setdefault(path.stem, []).append(path)

    lectures = []
    unusable = {}
    for audio in _files_with(entries, _AUDIO):
        if audio.stem not in paths_by_title:
            unusable[f"{label}/{audio.name}"] = "it has no slides; put it in a folder with them and their times"
    subtitle_files = _files_with(entries, _SUBTITLES)
    for title, paths in paths_by_title.items():
        name = f"{label}/{title}"
        try:
            _check_name(name, paths)
            if paths[0].is_dir():
                lectures.append(_lecture_in_folder(name, label, paths[0], language))
            else:
                own = [file for file in subtitle_files if _is_named_after(file, title, language, paths_by_title)]
                lectures.append(Lecture(name, label, paths[0], _best_subtitles(own, language)))
        except (InputError, OSError) as error:
            unusable[name] = str(error)
    return lectures, unusable


def _check_name(name: str, paths: list[Path]) -> None:
    """Raise `InputError` if a lecture's name cannot be written to the table, or means several of these paths."""
    try:
        name.encode()
    except UnicodeEncodeError:
        raise InputError("its name is not UTF-8 text; rename it") from None
    if len(paths) > 1:
        raise InputError(f"{quote_some(path.name for path in paths)} share this name; keep one")


def _lecture_in_folder(name: str, label: str, folder: Path, language: str) -> Lecture:
    """Return the lecture in a folder that holds one video, or a deck with its times and its sound or subtitles."""
    files = _list_folder(folder)
    subtitles = _best_subtitles(_files_with(files, _SUBTITLES), language)
    videos = _files_with(files, _VIDEO)
    tables = _files_with(files, _TABLES)
    # Beside a video, a text file may be anything, such as the chat of a call. It counts only if its name says so.
    time_tables = [path for path in tables if "time" in path.stem.lower()]
    if videos and not time_tables:
        return Lecture(name, label, _only_file(videos, "video"), subtitles)

    pdfs = _files_with(files, _PDF)
    deck = tuple(_files_with(files, _PICTURES))
    if pdfs or not deck:
        deck = (_only_file(pdfs, "PDF or slide pictures"),)
    sounds = _files_with(files, _AUDIO) or videos
    recording = None
    if sounds or subtitles is None:
        recording = _only_file(sounds, "audio file")
    times = _only_file(time_tables or tables, "file of slide times (times.txt)")
    return Lecture(name, label, recording, subtitles, deck, times)


def _is_named_after(subtitles: Path, title: str, language: str, all_titles: Collection[str]) -> bool:
    """Return whether a subtitle file is named like ``title.srt``, or like ``title.cs.srt`` in this language."""
    if subtitles.stem.casefold() == title.casefold():
        return True
    if subtitles.stem in all_titles:
        # It belongs to another video, whose title has a dot in it.
        return False
    untagged_stem = Path(subtitles.stem).stem
    return untagged_stem.casefold() == title.casefold() and _language_tag(subtitles) == language


def _language_tag(subtitles: Path) -> str:
    """Return ``cs`` for ``title.cs.srt`` or ``title.cs-CZ.srt``, and an empty string for ``title.srt``."""
    tag = Path(subtitles.stem).suffix.removeprefix(".")
    return tag.lower().partition("-")[0]


def _best_subtitles(files: list[Path], language: str) -> Path | None:
    """Return the first file that is tagged with the language, or else the first file."""
    for path in files:
        if _language_tag(path) == language:
            return path
    return files[0] if files else None


def _only_file(files: list[Path], description: str) -> Path:
    if len(files) != 1:
        found = quote_some(path.name for path in files) or "none"
        raise InputError(f"its folder needs one {description}, but has {found}")
    return files[0]


def _files_with(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes and not path.is_dir()]


def _list_folder(folder: Path) -> list[Path]:
    """Return a folder's visible entries in natural order, with 2 before 10."""
    visible = [path for path in folder.iterdir() if not path.name.startswith(_HIDDEN_PREFIXES)]
    # The plain sort fixes the order of names that differ only in letter case.
    return natsorted(sorted(visible), key=lambda path: (path.stem, path.suffix), alg=ns.IGNORECASE)
