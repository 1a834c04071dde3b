import pytest

from rulelens import InputError
from rulelens.lectures.times import read_times


def read(tmp_path, text):
    (tmp_path / "times.txt").write_text(text, encoding="utf-8", newline="")
    return read_times(tmp_path / "times.txt", 3)


@pytest.mark.parametrize(
    "text",
    [
        "0\n12.5\n75\n",
        "\ufeffMy lecture, part two\r\n\r\n0:00\r\n0:12,5\r\n00:01:15\r\n",
        "1,0\n2,12.5\n3,75",
        "1 0:00\n2  0:12.5\n3 1:15",
        "Slide;Start\n1;0\n2;12,5\n;\n3;75",
        "Slide times\nstart time,page\n0,1\n75,3\n12.5,2",
        '"slide","start","end"\n"1","0","12,5"\n"2","12,5","75"\n"3","75","80"',
        "time\ttitle\n0\tWelcome\n12.5\tCells, at last\n1:15\tThe end",
        "Lecture times\n1,0\n2,12.5\n3,75",
        "title,slide,start\nWelcome,1,0\nCells,2,12.5\nThe end,3,75",
        "slide,end time,start time\n1,12.5,0\n2,75,12.5\n3,80,75",
        "seconds shown,start\n12.5,0\n62.5,12.5\n90,75",
    ],
)
def test_times_as_people_write_them(tmp_path, text):
    assert read(tmp_path, text) == [(0, 0), (12.5, 1), (75, 2)]


def test_a_first_time_that_begins_with_1_is_no_slide_number(tmp_path):
    assert read(tmp_path, "10,5\n20,5\n30,5") == [(10.5, 0), (20.5, 1), (30.5, 2)]


def test_slides_can_be_skipped_and_shown_again(tmp_path):
    assert read(tmp_path, "slide,start\n3,0\n1,10\n3,20") == [(0, 2), (10, 0), (20, 2)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line starts with a time"),
        ("0\n10", "2 times for 3 slides"),
        ("0\n20\n10", "10 s follows 20 s"),
        ("0\nsoon\n10", "'soon' is not a time"),
        ("slide,start\n0,0\n1,5", "no slide '0'"),
        ("slide,start\n,0\n2,5", "no slide ''"),
        ("slide,duration (seconds)\n1,10\n2,20\n3,30", "needs a column start.*'duration"),
        ("slide,end\n1,10\n2,20\n3,30", "needs a column start.*'end'"),
    ],
)
def test_bad_times_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"times.txt: .*{cause}"):
        read(tmp_path, text)
