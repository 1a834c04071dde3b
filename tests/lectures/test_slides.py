import tracemalloc

import numpy as np
import pytest
from PIL import Image

from rulelens import InputError
from rulelens.lectures.recording import Recording
from rulelens.lectures.slides import find_slides

CELLS = ("Living cells", "The membrane surrounds the cell", "Proteins carry signals across it")
STARS = ("Distant stars", "Gravity holds the galaxy together", "Telescopes collect faint light")


def check(slides, starts, texts=None):
    slides = list(slides)
    assert [slide.start for slide in slides] == pytest.approx(starts, abs=0.6)
    if texts:
        assert [slide.text for slide in slides] == ["\n".join(lines) for lines in texts]


def photo(slide, seed, left=400):
    blocks = Image.fromarray(np.random.default_rng(seed).integers(0, 255, (6, 8), np.uint8))
    slide = slide.copy()
    slide[360:600, left : left + 480] = blocks.resize((480, 240), Image.Resampling.NEAREST)
    return slide


def test_czech_build_up_inset_and_fades_in_one_compressed_video(studio, tmp_path):
    first = ("Příliš žluťoučký kůň", "Buňka přenáší dědičnou informaci", "Řetězec tvoří čtyři báze")
    second = ("Hvězdy a černé díry", "Světlo se šíří vesmírem", "Dalekohled měří záření", "Těžká hvězda vybuchne")
    scenes = [(studio.slide(*first, bar=60), 4.3)]
    scenes += [(studio.slide(*second[:count], bar=60), 2.5) for count in (2, 3, 4)]
    scenes += [(studio.slide(*first, bar=60), 3)]
    path = studio.video(tmp_path / "a.mp4", scenes, fade=1, overlay=studio.speaker())
    check(find_slides(Recording(path).frames(), "ces"), [0, 4.3, 11.8], [first, second, first])


@pytest.mark.parametrize(("paper", "ink", "fade"), [(250, 20, 3), (15, 230, 0.5), (200, 110, 2)])
def test_a_fade_is_one_change_at_its_middle(studio, paper, ink, fade):
    scenes = [(studio.slide(*lines, paper=paper, ink=ink), 5.2) for lines in (CELLS, STARS)]
    check(find_slides(studio.frames(scenes, fade=fade), "eng"), [0, 5.2], [CELLS, STARS])


def test_a_fade_through_black_adds_no_slide(studio):
    scenes = [(studio.slide(*CELLS), 3), (studio.slide(paper=0), 1), (studio.slide(*STARS), 3)]
    check(find_slides(studio.frames(scenes, fade=1), "eng"), [0, 3.5])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("Mitosis", *CELLS[1:]), ("Meiosis", *CELLS[1:])),
        (CELLS, (*CELLS[:2], "Enzymes speed up reactions")),
        (CELLS, CELLS[:1]),
    ],
)
def test_slides_that_are_much_alike_stay_apart(studio, first, second):
    scenes = [(studio.slide(*first), 2), (studio.slide(*second), 2)]
    check(find_slides(studio.frames(scenes), "eng"), [0, 2], [first, second])


def test_pictures_under_one_title_are_slides_of_their_own(studio):
    scenes = [(photo(studio.slide("Fossils"), seed), 2) for seed in (1, 2)]
    check(find_slides(studio.frames(scenes), "eng"), [0, 2])


def test_a_blank_slide_is_not_the_start_of_a_build_up(studio):
    scenes = [(studio.slide(*lines, bar=60), 3) for lines in (CELLS, (), STARS)]
    check(find_slides(studio.frames(scenes, overlay=studio.speaker()), "eng"), [0, 3, 6], [CELLS, (), STARS])


def test_a_quick_build_up_starts_with_its_first_line(studio):
    lines = ("Elements", "Hydrogen", "Helium", "Lithium", "Carbon", "Oxygen", "Sodium")
    scenes = [(studio.slide(*CELLS), 3), *[(studio.slide(*lines[:count]), 1) for count in range(1, 8)]]
    check(find_slides(studio.frames([*scenes, scenes[-1]]), "eng"), [0, 3], [CELLS, lines])


def test_leafing_through_slides_hides_none_that_stay(studio):
    words = ["Hydrogen", "Helium", "Lithium", "Carbon", "Oxygen", "Sodium"]
    leafed = [(studio.slide(word, word), 0.5) for word in words * 2]
    stay = [(studio.slide(word, word), 3) for word in ("Copper", "Silver", "Nickel")]
    slides = list(find_slides(studio.frames([stay[0], *leafed, *stay[1:]]), "eng"))
    assert [slide.text for slide in slides] == ["Copper\nCopper", "Silver\nSilver", "Nickel\nNickel"]
    assert slides[2].start == pytest.approx(12, abs=0.6)


def test_dimming_a_pointer_and_captions_split_nothing(studio):
    full = studio.slide(*CELLS)
    dimmed = np.minimum(studio.slide(*CELLS[:2]), studio.slide(*CELLS, ink=190))
    captions = [studio.slide("", text)[180:240] for text in ("and so we come to", "the next big question")]

    def overlay(frame, time):
        left = 100 + 130 * int(time // 2)
        frame[200:226, left : left + 16] = 0
        frame[650:710] = captions[int(time // 2) % 2]

    check(find_slides(studio.frames([(dimmed, 3), (full, 3), (dimmed, 3)], overlay=overlay), "eng"), [0])


@pytest.mark.parametrize("active", [lambda time: time % 5 < 1.5, lambda time: 6 < time < 12])
def test_a_speaker_who_moves_only_at_times_splits_nothing(studio, active):
    scenes = [(studio.slide(*CELLS), 10.5), (studio.slide(*STARS), 8)]
    check(find_slides(studio.frames(scenes, overlay=studio.speaker(active=active)), "eng"), [0, 10.5])


def test_a_film_on_a_slide_splits_nothing(studio):
    slide = studio.slide(*CELLS)
    film = [(photo(slide, seed), 0.5) for seed in range(1, 13)]
    scenes = [(photo(slide, 0), 2), *film, (photo(slide, 12), 2), (studio.slide(*STARS), 2)]
    check(find_slides(studio.frames(scenes), "eng"), [0, 10])


def test_a_view_of_the_hall_belongs_to_the_slide_before(studio):
    hall = [(np.random.default_rng(seed).integers(0, 255, (720, 1280), np.uint8), 0.5) for seed in range(20)]
    scenes = [(studio.slide(*CELLS), 2), *hall, (studio.slide(*STARS), 3)]
    check(find_slides(studio.frames(scenes), "eng"), [0, 12], [CELLS, STARS])
    with pytest.raises(InputError, match="shows no slide"):
        list(find_slides(studio.frames(hall), "eng"))


def test_memory_does_not_grow_with_the_video(studio):
    slide = studio.slide(*CELLS, size=(640, 360))
    tracemalloc.start()
    check(find_slides(studio.frames([(slide, 150)]), "eng"), [0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * slide.nbytes


def test_the_last_frame_stands_until_the_sound_ends(studio, tmp_path):
    scenes = [(studio.slide(*CELLS), 2), (studio.slide(*STARS), 0.4)]
    path = studio.video(tmp_path / "a.mkv", scenes, np.zeros(6 * 16000, np.float32))
    check(find_slides(Recording(path).frames(), "eng"), [0, 2], [CELLS, STARS])


def test_a_title_bar_and_unevenly_lit_text_are_read_beside_a_picture(studio):
    lit = photo(studio.slide(*CELLS, bar=60), 0) * np.linspace(0.4, 1, 1280)
    (slide,) = find_slides(studio.frames([(lit.astype(np.uint8), 2)]), "eng")
    assert slide.text.splitlines()[:3] == list(CELLS)
