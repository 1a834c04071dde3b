"""Spoken words and their times, found by the Silero voice detector and recognised by Whisper."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rulelens._core.threads import thread_count
from rulelens.errors import InputError
from rulelens.lectures.recording import SAMPLE_RATE

# Whisper takes 30 seconds at once, but tends to drop a word at the very end.
_WINDOW_SECONDS = 28
# A pause this long ends an utterance, and this much sound is kept before and after one.
_MIN_PAUSE_MS = 500
_PADDING_MS = 200
# A voice within the last second of a block of sound may go on in the next block.
_OVERLAP_SAMPLES = SAMPLE_RATE
# A text that compresses better than this shows the decoder caught in a loop. It tries again at the next temperature.
_MAX_COMPRESSION_RATIO = 1.35
_TEMPERATURES = (0.0, 0.4, 0.8)
# A word is dated at most this long before its first token ends, because that token also spans any pause before it.
_MAX_LEAD_SECONDS = 0.2


class SpokenWord(NamedTuple):
    """The second at which a word is said, and the word."""

    time: float
    text: str


class Utterance(NamedTuple):
    """The second at which a stretch of speech starts, and its samples."""

    start: float
    samples: np.ndarray


def utterances(blocks: Iterable[np.ndarray]) -> Iterator[Utterance]:
    """Yield the stretches with a voice in them, from blocks of samples at `SAMPLE_RATE`."""
    import silero_vad

    detector = silero_vad.load_silero_vad(sequence=True)
    # The samples that are still to be judged, and the position of the first of them in the whole recording.
    pending = np.empty(0, np.float32)
    offset = 0
    unfinished = None
    for block in blocks:
        pending = np.concatenate([pending, block])
        spans = silero_vad.get_speech_timestamps_sequence(
            pending,
            detector,
            max_speech_duration_s=_WINDOW_SECONDS,
            min_silence_duration_ms=_MIN_PAUSE_MS,
            speech_pad_ms=_PADDING_MS,
        )
        found = []
        for span in spans:
            start_seconds = (offset + span["start"]) / SAMPLE_RATE
            found.append(Utterance(start_seconds, pending[span["start"] : span["end"]]))

        overlap_start = len(pending) - _OVERLAP_SAMPLES
        if spans and spans[-1]["end"] > overlap_start:
            # The last utterance is judged again together with the next block.
            unfinished = found.pop()
            finished_count = spans[-1]["start"]
        else:
            unfinished = None
            finished_count = max(overlap_start, 0)
        yield from found
        offset += finished_count
        pending = pending[finished_count:]
    if unfinished is not None:
        yield unfinished


class Transcriber:
    """A Whisper model that is set to one language.

    Parameters
    ----------
    model
        The model's name on the Hugging Face hub, or its folder.
    language
        Whisper's code for the language, such as ``"cs"``.
    """

    def __init__(self, model: str, language: str) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        dtype = torch.float16 if self._device == "cuda" else torch.float32
        try:
            self._processor = transformers.WhisperProcessor.from_pretrained(model)
            whisper = transformers.WhisperForConditionalGeneration.from_pretrained(
                model, use_safetensors=True, dtype=dtype
            )
            self._model = whisper.to(self._device)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load the Whisper model {model!r}: {error}") from error

        config = self._model.generation_config
        if not hasattr(config, "alignment_heads"):
            raise InputError(f"{model!r} cannot time its words: its generation_config.json has no alignment_heads")
        is_multilingual = getattr(config, "is_multilingual", False)
        language_tokens = config.lang_to_id if is_multilingual else ["<|en|>"]
        if f"<|{language}|>" not in language_tokens:
            raise InputError(f"the Whisper model {model!r} does not know the language {language!r}")
        # A model for English alone refuses these arguments.
        self._language_arguments = {"language": language, "task": "transcribe"} if is_multilingual else {}

    def words(self, blocks: Iterable[np.ndarray]) -> Iterator[SpokenWord]:
        """Yield the words in blocks of samples at `SAMPLE_RATE`.

        Whisper invents words for silence, so it gets only the utterances, packed into windows of its full length.
        """
        window: list[Utterance] = []
        for utterance in utterances(blocks):
            sample_count = sum(len(earlier.samples) for earlier in window) + len(utterance.samples)
            if window and sample_count > _WINDOW_SECONDS * SAMPLE_RATE:
                yield from self._words_in_window(window)
                window = []
            window.append(utterance)
        if window:
            yield from self._words_in_window(window)

    def _words_in_window(self, window: list[Utterance]) -> Iterator[SpokenWord]:
        """Recognise some utterances joined together, and give each word its time in the recording."""
        lengths = [len(utterance.samples) for utterance in window]
        boundaries = np.cumsum([0, *lengths]) / SAMPLE_RATE
        samples = np.concatenate([utterance.samples for utterance in window])
        for word in self._recognise(samples):
            index = int(np.searchsorted(boundaries[1:-1], word.time))
            time_in_window = min(word.time, boundaries[-1])
            yield SpokenWord(window[index].start + time_in_window - boundaries[index], word.text)

    def _recognise(self, samples: np.ndarray) -> Iterator[SpokenWord]:
        """Return the words in one window of samples, with their times from its start."""
        import torch

        # Importing silero_vad leaves torch with one thread.
        torch.set_num_threads(thread_count())
        features = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True)
        # Decoding at a temperature draws random numbers. They are the same in each run, and leave the caller's alone.
        with torch.random.fork_rng(), torch.inference_mode():
            torch.manual_seed(0)
            output = self._model.generate(
                **features.to(self._device, self._model.dtype),
                **self._language_arguments,
                return_token_timestamps=True,
                compression_ratio_threshold=_MAX_COMPRESSION_RATIO,
                temperature=_TEMPERATURES,
            )
        return self._join_tokens(output["sequences"][0].tolist(), output["token_timestamps"][0].tolist())

    def _join_tokens(self, tokens: list[int], end_times: list[float]) -> Iterator[SpokenWord]:
        """Join tokens into words, given the time at which each token ends."""
        tokenizer = self._processor.tokenizer
        positions_by_word: list[list[int]] = []
        for position, token in enumerate(tokens):
            is_special = token >= tokenizer.eos_token_id
            if is_special:
                continue
            if not positions_by_word or tokenizer.decode([token]).startswith(" "):
                positions_by_word.append([])
            positions_by_word[-1].append(position)

        for word_index, positions in enumerate(positions_by_word):
            # A letter with a diacritic can span two tokens, so a word is decoded as a whole.
            text = tokenizer.decode([tokens[position] for position in positions]).strip()
            # Only the first token dates the word. Later ones are often punctuation, which ends after the next pause.
            start = end_times[positions[0] - 1] if word_index > 0 else 0.0
            end = end_times[positions[0]]
            yield SpokenWord(max((start + end) / 2, end - _MAX_LEAD_SECONDS), text)
