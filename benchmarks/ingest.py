"""Time `rulelens ingest` on a 720p lecture, with subtitles in place of speech recognition.

The video is H.264 at 25 frames a second, with a speaker's inset that never rests. A new slide comes every 40 seconds
and builds up in three steps. Two minutes are encoded and then repeated, so making an hour costs little.
"""

import csv
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import RULELENS_COMMAND, new_parser, print_header, print_row, timed
from PIL import Image, ImageDraw, ImageFont

# Each slide's title and three lines.
SLIDES = [
    ("Buňka a dědičnost", "Buňka přenáší dědičnou informaci", "Řetězec tvoří čtyři báze", "Bílkoviny řídí reakce"),
    ("Hvězdy a černé díry", "Světlo se šíří vesmírem", "Dalekohled měří slabé záření", "Těžká hvězda vybuchne"),
    ("Počítačové sítě", "Směrovač předává pakety dál", "Šifrování chrání zprávy", "Paměť zrychluje výpočet"),
]
PICTURES_PER_SLIDE = 4
SLIDE_SECONDS = 40
SUBTITLE_SECONDS = 4
LOOP_FOREVER = -1


def ffmpeg(*arguments: object) -> None:
    """Run ffmpeg quietly."""
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def draw_slides(folder: Path) -> None:
    """Write numbered pictures: each slide with its title alone, and then with one more line at a time."""
    title_font = ImageFont.truetype("DejaVuSans-Bold.ttf", 52)
    line_font = ImageFont.truetype("DejaVuSans.ttf", 36)
    for slide, (title, *lines) in enumerate(SLIDES):
        picture = Image.new("RGB", (1280, 720), "white")
        draw = ImageDraw.Draw(picture)
        draw.rectangle((0, 0, 1280, 130), "navy")
        draw.text((70, 35), title, "white", title_font)
        for step, line in enumerate(["", *lines]):
            draw.text((90, 120 + 80 * step), line, "black", line_font)
            picture.save(folder / f"{PICTURES_PER_SLIDE * slide + step}.png")


def write_video(video: Path, scratch: Path, seconds: int) -> None:
    """Encode the slides once with a moving inset, and repeat them for this long."""
    draw_slides(scratch)
    slides = ["-framerate", f"{PICTURES_PER_SLIDE}/{SLIDE_SECONDS}", "-i", scratch / "%d.png"]
    inset = ["-f", "lavfi", "-i", "testsrc2=s=320x180:r=25"]
    overlay = ["-filter_complex", "[0]format=yuv420p,fps=25[s];[s][1]overlay=940:520"]
    clip = scratch / "clip.mp4"
    clip_seconds = min(seconds, SLIDE_SECONDS * len(SLIDES))
    ffmpeg(*slides, *inset, *overlay, "-t", clip_seconds, "-c:v", "libx264", "-preset", "veryfast", clip)
    ffmpeg("-stream_loop", LOOP_FOREVER, "-i", clip, "-t", seconds, "-c", "copy", video)


def write_subtitles(path: Path, seconds: int) -> None:
    """Write a WebVTT file with a few words for each moment."""
    blocks = ["WEBVTT\n"]
    for start in range(0, seconds, SUBTITLE_SECONDS):
        blocks.append(f"{_clock(start)} --> {_clock(start + SUBTITLE_SECONDS)}\nslova v čase {start}\n")
    path.write_text("\n".join(blocks), encoding="utf-8")


def _clock(seconds: int) -> str:
    return time.strftime("%H:%M:%S.000", time.gmtime(seconds))


def ingest(folder: Path) -> resource.struct_rusage:
    """Run the command, and return the resources that it and its children used."""
    command = [*RULELENS_COMMAND, "ingest", "raw", "--language", "cs"]
    process = subprocess.Popen(command, cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("rulelens ingest failed")
    return usage


def count_exact_texts(rows: list[dict[str, str]]) -> int:
    """Return how many slides were read without any error."""
    true_texts = itertools.cycle("\n".join(slide) for slide in SLIDES)
    return sum(row["ocr"] == text for row, text in zip(rows, true_texts, strict=False))


def worst_timing(rows: list[dict[str, str]], true_starts: range) -> float:
    """Return the most seconds between a true change of slide and the nearest one that was found."""
    found_starts = [float(row["start"]) for row in rows]
    errors = []
    for true_start in true_starts:
        errors.append(min(abs(start - true_start) for start in found_starts))
    return max(errors)


def main() -> None:
    """Print the time, the memory and how well the slides were found."""
    parser = new_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="the length of the video (default: 60)")
    seconds = round(60 * parser.parse_args().minutes)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = folder / "raw" / "science" / "talk.mp4"
        video.parent.mkdir(parents=True)
        write_video(video, folder, seconds)
        write_subtitles(video.with_suffix(".vtt"), seconds)
        usage, wall_seconds, _ = timed(ingest, folder)
        with (folder / "lectures.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))

    true_starts = range(0, seconds, SLIDE_SECONDS)
    print_header("Video", "Wall time", "CPU time", "Peak memory", "Slides found", "Read exactly", "Worst timing")
    print_row(
        f"{seconds / 60:g} min",
        f"{wall_seconds:.0f} s",
        f"{usage.ru_utime + usage.ru_stime:.0f} s",
        f"{usage.ru_maxrss / 1024:.0f} MB",
        f"{len(rows)} of {len(true_starts)}",
        count_exact_texts(rows),
        f"{worst_timing(rows, true_starts):.2f} s",
    )


if __name__ == "__main__":
    main()
