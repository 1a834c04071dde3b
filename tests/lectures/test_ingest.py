import os
import re
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

import rulelens
from rulelens.cli import main

BIOLOGY = [
    ("Living cells", "Every animal is made of cells and water"),
    ("Forest plants", "Today we talk about animals and plants in the forest"),
    ("Human blood", "Doctors study the blood of people and animals"),
]
COMPUTING = [
    ("Fast networks", "Every computer needs memory and a fast network"),
    ("Hard problems", "A large computer can solve this problem"),
    ("Good software", "We write a program for the new computer"),
]


def ingest(folder, *options):
    out = folder / "lectures.csv"
    arguments = [folder / "raw", "--out", out, "--language", "en", "--model", "openai/whisper-tiny", *options]
    status = main(["ingest", *map(str, arguments)])
    return status, pd.read_csv(out, keep_default_na=False) if out.exists() else None


def recall(said, heard):
    said, heard = (set(re.findall(r"\w+", text.lower())) for text in (said, heard))
    return len(said & heard) / len(said)


def subtitled(studio, path, first="hello there"):
    studio.video(path, [(studio.slide(title, size=(640, 360)), 2) for title in ("Living cells", "Forest plants")])
    path.with_suffix(".vtt").write_text(f"WEBVTT\n\n00:00.000 --> 00:04.000\n{first} good bye\n")
    return path


def test_from_recordings_to_rules(studio, tmp_path, monkeypatch, capsys):
    lectures = {
        f"{label}/talk {turn}": [*topics[turn:], *topics[:turn]]
        for label, topics in [("biology", BIOLOGY), ("computing", COMPUTING)]
        for turn in (0, 1)
    }
    for name, topics in lectures.items():
        scenes = [(studio.slide(*topic), 4.7) for topic in topics]
        studio.video(tmp_path / "raw" / f"{name}.mp4", scenes, studio.voice([(said, 4.7) for _, said in topics]))
    status, table = ingest(tmp_path)

    topics = [topic for topics in lectures.values() for topic in topics]
    assert status == 0
    assert list(table) == ["label", "lecture", "slide", "start", "end", "ocr", "audio"]
    assert list(table.label) == ["biology"] * 6 + ["computing"] * 6
    assert list(zip(table.lecture, table.slide, strict=True)) == [(name, n) for name in lectures for n in (1, 2, 3)]
    assert list(table.start) == pytest.approx([0, 4.7, 9.4] * 4, abs=0.6)
    assert list(table.end) == pytest.approx([4.7, 9.4, 14.1] * 4, abs=0.6)
    assert list(table.ocr) == ["\n".join(topic) for topic in topics]
    assert sum(recall(said, heard) for (_, said), heard in zip(topics, table.audio, strict=True)) / 12 > 0.75

    monkeypatch.chdir(tmp_path)
    for dataset in ("lectures", "lectures_ocr"):
        assert main(["run", "--language", "english", "--out", dataset, f"dataset={dataset}", "folds=2"]) == 0
        assert list(rulelens.load(f"{dataset}/rules.json").predict(table)) == list(table.label)
        assert "Accuracy by group" in capsys.readouterr().out


def test_decks_as_pdf_and_as_pictures(studio, tmp_path):
    pages = [Image.fromarray(studio.slide(title)) for title, _ in BIOLOGY]
    folders = [tmp_path / "raw" / "biology" / name for name in ("pdf", "pictures")]
    studio.audio(folders[0] / "talk.mp3", studio.voice([(COMPUTING[1][1], 5), ("", 3), (BIOLOGY[1][1], 5)]))
    pages[0].save(folders[0] / "slides.pdf", append_images=pages[1:])
    folders[1].mkdir()
    for number, page in zip((1, 2, 10), pages, strict=True):
        ink = Image.new("RGBA", page.size, "black")
        ink.putalpha(page.point(lambda grey: 255 - grey))
        ink.save(folders[1] / f"slide{number}.png")
    (folders[1] / "talk.srt").write_text("1\n00:00:03,000 --> 00:00:11,000\none two three four\n")
    for folder in folders:
        (folder / "times.csv").write_text("slide,start\n3,0\n1,5\n2,0:08\n")
    status, table = ingest(tmp_path)

    assert status == 0
    assert list(table.ocr) == ["Human blood", "Living cells", "Forest plants"] * 2
    assert list(table.start) == [0, 5, 8] * 2
    assert min(recall(COMPUTING[1][1], table.audio[0]), recall(BIOLOGY[1][1], table.audio[2])) > 0.6
    assert list(table.audio[[1, 3, 4, 5]]) == ["", "one", "two", "three four"]


def test_bad_lectures_are_reported_and_the_others_go_on(studio, tmp_path, capsys):
    folder = tmp_path / "raw" / "x"
    scenes = [(studio.slide(title, size=(640, 360)), 4) for title in ("Living cells", "", "Human blood")]
    whole = studio.video(folder / "mute.mkv", scenes).read_bytes()
    studio.video(folder / "pause.mp4", scenes, studio.voice([(COMPUTING[1][1], 12)]))
    (folder / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (folder / "junk.mp4").write_bytes(b"not a video")
    status, table = ingest(tmp_path)

    reports = dict(re.findall(r"^x/(\w+): (.*(?:\n  .*)*)", capsys.readouterr().err, re.MULTILINE))
    assert status == 1
    assert list(table.lecture) == ["x/mute"] * 3 + ["x/pause"] * 3
    assert list(table.audio != "") == [False] * 3 + [True, False, False]
    assert re.match(r"left out\n.*unreadable after", reports["cut"])
    assert re.match(r"left out\n.*Invalid data", reports["junk"])
    assert "no sound" in reports["mute"]
    assert "blank or without text: slide 2" in reports["mute"]
    assert "no speech: slide 2, 3" in reports["pause"]


def test_a_killed_ingest_resumes_and_notices_changed_files(studio, tmp_path, capsys):
    first = subtitled(studio, tmp_path / "raw" / "x" / "a.mp4")
    for name in "bcd":
        for suffix in (".mp4", ".vtt"):
            shutil.copy(first.with_suffix(suffix), first.with_name(name + suffix))
    command = [sys.executable, "-m", "rulelens", "ingest", "raw", "--language", "en"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert any(line.startswith("x/b: 2 slides") for line in process.stderr)
        os.killpg(process.pid, signal.SIGKILL)
    first.with_suffix(".vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nchanged\n")
    status, table = ingest(tmp_path, "--model", "subtitles need no model")

    assert status == 0
    assert list(table.audio) == ["changed", ""] + ["hello there", "good bye"] * 3
    report = capsys.readouterr().err
    assert "x/a: 2 slides\n" in report
    assert "x/b: 2 slides, read before" in report


def test_speech_is_no_spreadsheet_formula(studio, tmp_path):
    subtitled(studio, tmp_path / "raw" / "x" / "a.mp4", "=SUM(A1:A9) now")
    assert ingest(tmp_path)[1].audio[0] == "'=SUM(A1:A9) now"


def test_what_is_missing_is_named_before_any_work(tmp_path, monkeypatch, capsys):
    (tmp_path / "raw" / "x").mkdir(parents=True)
    (tmp_path / "raw" / "x" / "a.mp4").touch()
    assert ingest(tmp_path, "--language", "cy") == (2, None)
    assert "sudo apt-get install tesseract-ocr-cym" in capsys.readouterr().err
    assert ingest(tmp_path, "--language", "Czech!") == (2, None)
    assert "not a language code" in capsys.readouterr().err
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ingest(tmp_path, "--language", "cs-CZ") == (2, None)
    assert "sudo apt-get install ffmpeg tesseract-ocr tesseract-ocr-ces\n" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["raw"]


def test_another_table_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "lectures.csv").write_text("my,notes\n1,2\n")
    status, table = ingest(tmp_path)
    assert (status, list(table)) == (2, ["my", "notes"])
    assert "not a table of lectures" in capsys.readouterr().err
