import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont


@pytest.fixture(scope="session", autouse=True)
def programs():
    if absent := [name for name in ("ffmpeg", "tesseract", "espeak-ng", "pdftoppm") if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(absent)}")


class Studio:
    """Makes lectures from rendered slides and synthesised speech."""

    @staticmethod
    def slide(title="", *lines, paper=250, ink=20, bar=None, size=(1280, 720)):
        picture = Image.new("L", (1280, 720), paper)
        draw = ImageDraw.Draw(picture)
        if bar is not None:
            draw.rectangle((0, 0, 1280, 130), bar)
        draw.text((70, 35), title, ink if bar is None else 255, ImageFont.truetype("DejaVuSans-Bold.ttf", 52))
        for row, line in enumerate(lines):
            draw.text((90, 190 + 75 * row), line, ink, ImageFont.truetype("DejaVuSans.ttf", 36))
        return np.asarray(picture.resize(size))

    @staticmethod
    def frames(scenes, rate=2, fade=0.0, overlay=None):
        """Yield the frames of ``(slide, seconds)`` scenes; a fade is centred on each change."""
        edges = np.cumsum([seconds for _, seconds in scenes])
        for time in np.arange(0, edges[-1], 1 / rate):
            frame = scenes[np.searchsorted(edges, time, "right")][0].copy()
            for index in np.flatnonzero(abs(edges[:-1] - time) < fade / 2):
                share = (time - edges[index]) / fade + 0.5
                frame = (scenes[index][0] * (1 - share) + scenes[index + 1][0] * share).astype(np.uint8)
            if overlay:
                overlay(frame, time)
            yield frame

    @staticmethod
    def speaker(left=940, top=500, active=lambda time: True):
        """Return an overlay: a textured figure that sways in a fixed room while it is active."""
        rng = np.random.default_rng(0)
        room = np.asarray(Image.fromarray(rng.integers(60, 160, (9, 16), np.uint8)).resize((320, 200)))
        figure = np.kron(rng.integers(0, 255, (14, 10), np.uint8), np.ones((10, 10), np.uint8))
        place = [100]

        def overlay(frame, time):
            if active(time):
                place[0] = int(100 + 80 * np.sin(1.3 * time))
            frame[top : top + 200, left : left + 320] = room
            frame[top + 60 : top + 200, left + place[0] : left + place[0] + 100] = figure

        return overlay

    @staticmethod
    def ffmpeg(*arguments, feed=b""):
        command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
        return subprocess.run(command, input=feed, stdout=subprocess.PIPE, check=True).stdout

    def voice(self, parts, language="en-us"):
        """Return 16 kHz samples of ``(text, seconds)`` parts, over a faint hiss."""
        pieces = []
        for text, seconds in parts:
            piece = np.zeros(int(seconds * 16000), np.float32)
            if text:
                wave = subprocess.check_output(["espeak-ng", "-v", language, "-s", "150", "--stdout", text])
                said = np.frombuffer(self.ffmpeg("-i", "-", "-ar", 16000, "-f", "f32le", "-", feed=wave), np.float32)
                piece[4000 : 4000 + len(said)] = said
            pieces.append(piece)
        samples = np.concatenate(pieces)
        return samples + np.random.default_rng(0).normal(0, 0.002, len(samples)).astype(np.float32)

    def audio(self, path, samples):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.ffmpeg("-f", "f32le", "-ar", 16000, "-i", "-", path, feed=samples.tobytes())
        return path

    def video(self, path, scenes, samples=None, rate=5, **effects):
        path.parent.mkdir(parents=True, exist_ok=True)
        height, width = scenes[0][0].shape
        raw = b"".join(frame.tobytes() for frame in self.frames(scenes, rate, **effects))
        sound = [] if samples is None else ["-i", self.audio(path.with_name(".sound.wav"), samples)]
        source = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{width}x{height}", "-r", rate, "-i", "-"]
        coding = ["-c:v", "libx264", "-preset", "ultrafast", "-crf", 30, "-g", 12, "-pix_fmt", "yuv420p"]
        self.ffmpeg(*source, *sound, *coding, path, feed=raw)
        return path


@pytest.fixture(scope="session")
def studio():
    return Studio()
