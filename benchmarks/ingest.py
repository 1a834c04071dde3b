"""Time ``rulelens ingest`` on a 720p lecture, with subtitles in place of speech recognition.

The video is H.264 at 25 frames a second, with a speaker's inset that never rests. A new slide comes every 40 seconds
and builds up in three steps. Two minutes are encoded and then repeated, so making an hour costs little.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SLIDE_SECONDS = 40
SLIDES = [
    ("Buňka a dědičnost", "Buňka přenáší dědičnou informaci", "Řetězec tvoří čtyři báze", "Bílkoviny řídí reakce"),
    ("Hvězdy a černé díry", "Světlo se šíří vesmírem", "Dalekohled měří slabé záření", "Těžká hvězda vybuchne"),
    ("Počítačové sítě", "Směrovač předává pakety dál", "Šifrování chrání zprávy", "Paměť zrychluje výpočet"),
]


def ffmpeg(*arguments: object) -> None:
    """Run ffmpeg quietly."""
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def make_lecture(video: Path, scratch: Path, seconds: int) -> None:
    """Write the video and its subtitles."""
    for number, (title, *lines) in enumerate(SLIDES):
        picture = Image.new("RGB", (1280, 720), "white")
        draw = ImageDraw.Draw(picture)
        draw.rectangle((0, 0, 1280, 130), "navy")
        draw.text((70, 35), title, "white", ImageFont.truetype("DejaVuSans-Bold.ttf", 52))
        for step, line in enumerate(["", *lines]):
            draw.text((90, 120 + 80 * step), line, "black", ImageFont.truetype("DejaVuSans.ttf", 36))
            picture.save(scratch / f"{4 * number + step}.png")
    part = scratch / "part.mp4"
    slides = ["-framerate", f"4/{SLIDE_SECONDS}", "-i", scratch / "%d.png"]
    inset = ["-f", "lavfi", "-i", "testsrc2=s=320x180:r=25"]
    overlay = ["-filter_complex", "[0]format=yuv420p,fps=25[s];[s][1]overlay=940:520"]
    length = min(seconds, SLIDE_SECONDS * len(SLIDES))
    ffmpeg(*slides, *inset, *overlay, "-t", length, "-c:v", "libx264", "-preset", "veryfast", part)
    ffmpeg("-stream_loop", -1, "-i", part, "-t", seconds, "-c", "copy", video)
    clock = [time.strftime("%H:%M:%S.000", time.gmtime(second)) for second in range(seconds + 5)]
    cues = [f"{clock[start]} --> {clock[start + 4]}\nslova v čase {start}\n" for start in range(0, seconds, 4)]
    video.with_suffix(".vtt").write_text("\n".join(["WEBVTT\n", *cues]), encoding="utf-8")


def main() -> None:
    """Print the time, the memory and how well the slides were found."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="the length of the video (default: 60)")
    parser.add_argument("--data", type=Path, help="unused, since the lecture is generated")
    seconds = round(60 * parser.parse_args().minutes)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "raw" / "science").mkdir(parents=True)
        make_lecture(folder / "raw" / "science" / "talk.mp4", folder, seconds)
        began = time.perf_counter()
        command = [sys.executable, "-m", "rulelens", "ingest", "raw", "--language", "cs"]
        process = subprocess.Popen(command, cwd=folder, stdout=sys.stderr)
        usage = os.wait4(process.pid, 0)[2]
        elapsed = time.perf_counter() - began
        with (folder / "lectures.csv").open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
    starts = range(0, seconds, SLIDE_SECONDS)
    error = max(min(abs(float(row["start"]) - start) for row in rows) for start in starts)
    exact = sum(row["ocr"] == "\n".join(SLIDES[number % len(SLIDES)]) for number, row in enumerate(rows))
    print(
        "| Video | Wall time | CPU time | Peak memory | Slides found | Read exactly | Worst timing |\n"
        + "|---" * 7
        + "|"
    )
    print(
        f"| {seconds / 60:g} min | {elapsed:.0f} s | {usage.ru_utime + usage.ru_stime:.0f} s "
        f"| {usage.ru_maxrss / 1024:.0f} MB | {len(rows)} of {len(starts)} | {exact} | {error:.2f} s |"
    )


if __name__ == "__main__":
    main()
