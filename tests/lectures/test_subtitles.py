import pytest

from rulelens import InputError
from rulelens.lectures.subtitles import read_subtitles

SRT = "1\n00:00:01,000 --> 00:00:03,000\n<i>Žlutý</i>\nkůň\n\n2\n00:00:03,000 --> 00:00:05,000\n[Music]\n1914 &\n"
VTT = """WEBVTT

NOTE not spoken

opening
00:01.000 --> 00:03.000 align:start
<v Anna>Žlutý <00:02.000><c>kůň</c>

NOTE nor this

second
00:03.000 --> 00:05.000
Žlutý kůň
1914 &amp;
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.srt", SRT.encode()),
        ("a.SRT", SRT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.srt", SRT.encode("utf-16")),
        ("a.vtt", VTT.encode()),
        ("a.vtt", VTT.replace("NOTE not spoken", "STYLE\n::cue { color: red }\n\nREGION\nid:top").encode()),
        ("a.vtt", VTT.replace("NOTE nor this", "a stray line").encode()),
        ("a.VTT", VTT.replace("\n", "\r").encode("utf-8-sig")),
        ("a.vtt", f"WEBVTT\n{SRT}".encode()),
    ],
    ids=["plain", "windows", "utf-16", "rolling vtt", "styles", "stray line", "old mac", "renamed srt"],
)
def test_only_the_spoken_words_are_read_each_at_its_time(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_subtitles(tmp_path / name) == [(1.5, "Žlutý"), (2.5, "kůň"), (3.5, "1914"), (4.5, "&")]


@pytest.mark.parametrize("content", [SRT.encode("cp1250"), b"no cues here"], ids=["cp1250", "prose"])
def test_unreadable_subtitles_are_named(tmp_path, content):
    (tmp_path / "a.srt").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.srt is not SRT or VTT text in UTF-8"):
        read_subtitles(tmp_path / "a.srt")


def test_a_cue_with_unreadable_times_is_named(tmp_path):
    (tmp_path / "a.vtt").write_text(VTT.replace("00:05.000", "later"), encoding="utf-8")
    with pytest.raises(InputError, match=r"a\.vtt .*--> later' is not a cue's times"):
        read_subtitles(tmp_path / "a.vtt")
