"""The picture and sound of a media file, streamed from ffmpeg."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from rulelens.errors import InputError
from rulelens.lectures.programs import last_line, run

FRAME_RATE = 2
SAMPLE_RATE = 16_000
MAX_WIDTH = 1920
SOUND_BLOCK_SECONDS = 60


class Recording:
    """A video or audio file. ``seconds`` is its length, and ``damage`` what ffmpeg had to skip while reading it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""
        facts = json.loads(run("ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", path))
        self.seconds = float(facts["format"].get("duration", 0))
        self.has_sound = any(stream.get("codec_type") == "audio" for stream in facts["streams"])
        self._pictures = [
            stream
            for stream in facts["streams"]
            if stream.get("codec_type") == "video" and stream.get("width") and not stream["disposition"]["attached_pic"]
        ]

    def frames(self) -> Iterator[np.ndarray]:
        """Yield grey frames, ``FRAME_RATE`` a second."""
        if not self._pictures:
            raise InputError(f"{self.path.name} has no picture")
        stream = max(self._pictures, key=lambda stream: stream["width"])
        width, height = stream["width"], stream["height"]
        if any(side.get("rotation", 0) % 180 for side in stream.get("side_data_list", [])):
            width, height = height, width
        if width > MAX_WIDTH:
            width, height = MAX_WIDTH, height * MAX_WIDTH // width
        # Rounding up makes each sample the frame on show at its instant, not one from later in its interval.
        # The padding carries the last frame to the next such instant.
        filters = f"tpad=stop_mode=clone:stop_duration={1 / FRAME_RATE},fps={FRAME_RATE}:start_time=0:round=up"
        filters += f",scale={width}:{height},format=gray"
        options = ["-map", f"0:{stream['index']}", "-vf", filters, "-f", "rawvideo"]
        count = 0
        for block in self._stream("slides", options, width * height, 1 / FRAME_RATE):
            yield (frame := np.frombuffer(block, np.uint8).reshape(height, width))
            count += 1
        # A screen recorder writes no frames while nothing changes, so its last one stands until the sound ends.
        yield from [frame] * min(int(self.seconds * FRAME_RATE) - count, FRAME_RATE)

    def sound(self) -> Iterator[np.ndarray]:
        """Yield the sound in blocks of mono samples at ``SAMPLE_RATE``."""
        # Gaps and a late start are filled with silence, so that a sample's position is its time in the video.
        filters = f"aresample={SAMPLE_RATE}:async=1:first_pts=0"
        options = ["-vn", "-af", filters, "-ac", "1", "-f", "f32le"]
        for block in self._stream("speech", options, 4 * SAMPLE_RATE * SOUND_BLOCK_SECONDS, SOUND_BLOCK_SECONDS):
            yield np.frombuffer(block, np.float32)

    def _stream(self, title: str, options: list[str], size: int, block_seconds: float) -> Iterator[bytes]:
        command = ["ffmpeg", "-nostdin", "-v", "error", "-i", str(self.path), *options, "-"]
        seconds = 0.0
        with (
            tempfile.TemporaryFile() as log,
            tqdm(desc=title, total=round(self.seconds) or None, unit="s", leave=False, disable=None) as progress,
        ):
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
                assert process.stdout
                while block := process.stdout.read(size):
                    yield block
                    seconds += block_seconds * len(block) / size
                    progress.update(min(int(seconds), round(self.seconds) or int(seconds)) - progress.n)
            log.seek(0)
            complaint = last_line(log.read())
        if process.returncode or not seconds or (complaint and seconds < self.seconds - 2):
            raise InputError(f"{self.path.name} is unreadable after {seconds:.0f} of {self.seconds:.0f} s: {complaint}")
        self.damage = complaint or self.damage
        # Live recorders, such as browsers, leave the length out of the file.
        self.seconds = self.seconds or seconds
