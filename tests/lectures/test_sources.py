import pytest

from rulelens import InputError
from rulelens.lectures.sources import find_lectures


def find(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    lectures, unusable = find_lectures(folder, "cs")
    return {lecture.name: [path.name for path in lecture.files] for lecture in lectures}, unusable


def test_each_lecture_gets_its_own_files(tmp_path):
    found, unusable = find(
        tmp_path,
        *["bio/1.MP4", "bio/1.cs.vtt", "bio/1.en.vtt", "bio/1.2.mkv", "bio/1.2.SRT", "bio/._1.mp4", "bio/notes.txt"],
        *["it/1.webm", "it/1.en.srt", "it/call/screen.mp4", "it/call/chat.txt", "it/call/handout.pdf"],
        *[f"it/deck/{name}" for name in ["s10.png", "S2.png", "s1.jpg", "talk.mp3", "times.csv", "readme.txt"]],
    )
    assert not unusable
    assert found == {
        "bio/1": ["1.MP4", "1.cs.vtt"],
        "bio/1.2": ["1.2.mkv", "1.2.SRT"],
        "it/1": ["1.webm"],
        "it/call": ["screen.mp4"],
        "it/deck": ["talk.mp3", "times.csv", "s1.jpg", "S2.png", "s10.png"],
    }


def test_nothing_that_looks_like_a_lecture_is_passed_over_in_silence(tmp_path):
    found, unusable = find(tmp_path, "a/ok.mp4", "loose.mp4", "a/b.mp4", "a/b.mkv", "a/c.mp3", "a/d/d.pdf", "a/d/d.wav")
    assert list(found) == ["a/ok"]
    causes = {"loose.mp4": "no class", "a/b": "share this name", "a/c.mp3": "no slides", "a/d": "slide times"}
    assert unusable.keys() == causes.keys()
    assert all(cause in unusable[name] for name, cause in causes.items())


def test_a_folder_without_lectures_shows_the_layout(tmp_path):
    with pytest.raises(InputError, match=r"CLASS/LECTURE\.mp4"):
        find(tmp_path, "a.mp4")
