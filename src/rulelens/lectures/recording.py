"""The picture and sound of a media file, streamed from ffmpeg."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from rulelens._core.progress import progress
from rulelens.errors import InputError
from rulelens.lectures.programs import last_line, run

# The frames that are sampled in each second of video.
FRAME_RATE = 2
# The samples in a second of sound, as Whisper and the voice detector take it.
SAMPLE_RATE = 16_000
# Wider pictures are scaled down to this many pixels.
MAX_WIDTH = 1920

# Sound is streamed in blocks of this length, which bounds its memory.
_SOUND_BLOCK_SECONDS = 60
# If ffmpeg reports an error and stops more than this before the end, the file is cut short and not merely damaged.
_MAX_MISSING_SECONDS = 2


class Recording:
    """A video or audio file.

    Attributes
    ----------
    seconds
        Its length. If the file does not state one, this is 0 until its picture or sound has been read.
    has_sound
        Whether it has an audio stream.
    damage
        The last error that ffmpeg skipped over while reading it, or an empty string.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""
        probe = json.loads(run("ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", path))
        self.seconds = float(probe["format"].get("duration", 0))
        self.has_sound = any(stream.get("codec_type") == "audio" for stream in probe["streams"])
        self._video_streams = [stream for stream in probe["streams"] if _is_video(stream)]

    def frames(self) -> Iterator[np.ndarray]:
        """Yield `FRAME_RATE` grey frames for each second of the widest video stream."""
        if not self._video_streams:
            raise InputError(f"{self.path.name} has no picture")
        stream = max(self._video_streams, key=lambda stream: stream["width"])
        width, height = _frame_size(stream)
        filters = [
            # The padding carries the last frame to the next instant that is sampled.
            f"tpad=stop_mode=clone:stop_duration={1 / FRAME_RATE}",
            # Rounding up makes each sample the frame on show at its instant, not one from later in its interval.
            f"fps={FRAME_RATE}:start_time=0:round=up",
            f"scale={width}:{height}",
            "format=gray",
        ]
        options = ["-map", f"0:{stream['index']}", "-vf", ",".join(filters), "-f", "rawvideo"]
        frame_count = 0
        for block in self._decode("slides", options, block_bytes=width * height, block_seconds=1 / FRAME_RATE):
            frame = np.frombuffer(block, np.uint8).reshape(height, width)
            yield frame
            frame_count += 1

        # A screen recorder writes no frames while nothing changes, so its last frame stands until the sound ends.
        # One second of it is enough to count as a slide.
        missing_count = int(self.seconds * FRAME_RATE) - frame_count
        yield from repeat(frame, min(missing_count, FRAME_RATE))

    def sound(self) -> Iterator[np.ndarray]:
        """Yield the sound in blocks of mono float32 samples at `SAMPLE_RATE`."""
        # Gaps and a late start are filled with silence, so that a sample's position is its time in the video.
        resample = f"aresample={SAMPLE_RATE}:async=1:first_pts=0"
        options = ["-vn", "-af", resample, "-ac", "1", "-f", "f32le"]
        block_bytes = _SOUND_BLOCK_SECONDS * SAMPLE_RATE * np.dtype(np.float32).itemsize
        for block in self._decode("speech", options, block_bytes, _SOUND_BLOCK_SECONDS):
            yield np.frombuffer(block, np.float32)

    def _decode(self, title: str, options: list[str], block_bytes: int, block_seconds: float) -> Iterator[bytes]:
        """Yield ffmpeg's output in blocks, under a progress bar with this title."""
        command = ["ffmpeg", "-nostdin", "-v", "error", "-i", str(self.path), *options, "-"]
        total_seconds = round(self.seconds) or None
        seconds_read = 0.0
        # The log goes to a file, because ffmpeg would block on a pipe that nobody reads.
        with tempfile.TemporaryFile() as log, progress(title, total_seconds, "s") as bar:
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
                assert process.stdout is not None
                while True:
                    block = process.stdout.read(block_bytes)
                    if not block:
                        break
                    yield block
                    seconds_read += block_seconds * len(block) / block_bytes
                    shown_seconds = int(seconds_read)
                    if total_seconds is not None:
                        shown_seconds = min(shown_seconds, total_seconds)
                    bar.update(shown_seconds - bar.n)
            log.seek(0)
            error = last_line(log.read())
        self._record_outcome(process.returncode, seconds_read, error)

    def _record_outcome(self, exit_status: int, seconds_read: float, error: str) -> None:
        """Raise `InputError` if ffmpeg could not read to the end, and otherwise note what it found."""
        is_cut_short = bool(error) and seconds_read < self.seconds - _MAX_MISSING_SECONDS
        if exit_status != 0 or seconds_read == 0 or is_cut_short:
            raise InputError(
                f"{self.path.name} is unreadable after {seconds_read:.0f} of {self.seconds:.0f} s: {error}"
            )
        if error:
            self.damage = error
        if not self.seconds:
            # Live recorders, such as browsers, leave the length out of the file.
            self.seconds = seconds_read


def _is_video(stream: dict[str, Any]) -> bool:
    if stream.get("codec_type") != "video" or not stream.get("width"):
        return False
    is_cover_art = stream["disposition"]["attached_pic"]
    return not is_cover_art


def _frame_size(stream: dict[str, Any]) -> tuple[int, int]:
    """Return the width and height of a stream's frames, turned upright and no wider than `MAX_WIDTH`."""
    rotations = [side_data.get("rotation", 0) for side_data in stream.get("side_data_list", [])]
    is_sideways = any(degrees % 180 != 0 for degrees in rotations)
    width = stream["height"] if is_sideways else stream["width"]
    height = stream["width"] if is_sideways else stream["height"]
    if width > MAX_WIDTH:
        return MAX_WIDTH, height * MAX_WIDTH // width
    return width, height
