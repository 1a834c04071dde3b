"""Spoken words and their times, recognised by Whisper."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulelens._core.threads import thread_count
from rulelens.errors import InputError
from rulelens.lectures.recording import SAMPLE_RATE

WINDOW_SECONDS = 28  # Whisper hears 30 s at once, and tends to drop a word at the very end.


class Word(NamedTuple):
    """A word and the second at which it is said."""

    time: float
    text: str


class Utterance(NamedTuple):
    """A stretch of sound that holds a voice, and the second at which it starts."""

    start: float
    samples: np.ndarray


def utterances(blocks: Iterable[np.ndarray]) -> Iterator[Utterance]:
    """Yield the stretches with a voice in them. Whisper hears nothing else, since it invents words for silence."""
    import silero_vad

    detector = silero_vad.load_silero_vad(sequence=True)
    offset, samples = 0, np.empty(0, np.float32)
    unfinished = None
    for block in blocks:
        samples = np.concatenate([samples, block])
        spans = silero_vad.get_speech_timestamps_sequence(
            samples, detector, max_speech_duration_s=WINDOW_SECONDS, min_silence_duration_ms=500, speech_pad_ms=200
        )
        found = [Utterance((offset + s["start"]) / SAMPLE_RATE, samples[s["start"] : s["end"]]) for s in spans]
        # A voice at the end of a block goes on in the next, so it is heard again with that one.
        used = spans[-1]["start"] if spans and spans[-1]["end"] > len(samples) - SAMPLE_RATE else None
        unfinished = None if used is None else found.pop()
        yield from found
        used = max(len(samples) - SAMPLE_RATE, 0) if used is None else used
        offset, samples = offset + used, samples[used:]
    if unfinished:
        yield unfinished


class Transcriber:
    """A Whisper model, by its name on the Hugging Face hub or from a folder, set to one language."""

    def __init__(self, model: str, language: str) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._processor = transformers.WhisperProcessor.from_pretrained(model)
            self._model = transformers.WhisperForConditionalGeneration.from_pretrained(
                model, use_safetensors=True, dtype=torch.float16 if self._device == "cuda" else torch.float32
            ).to(self._device)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load the Whisper model {model!r}: {error}") from error
        settings = self._model.generation_config
        if not hasattr(settings, "alignment_heads"):
            raise InputError(f"{model!r} cannot time its words: its generation_config.json has no alignment_heads")
        multilingual = getattr(settings, "is_multilingual", False)
        if f"<|{language}|>" not in (settings.lang_to_id if multilingual else ["<|en|>"]):
            raise InputError(f"the Whisper model {model!r} does not know the language {language!r}")
        self._task = {"language": language, "task": "transcribe"} if multilingual else {}

    def words(self, blocks: Iterable[np.ndarray]) -> Iterator[Word]:
        """Yield the words of a stream of sound, packing the utterances into as few windows as hold them."""
        window: list[Utterance] = []
        for utterance in utterances(blocks):
            if window and sum(len(part.samples) for part in (*window, utterance)) > WINDOW_SECONDS * SAMPLE_RATE:
                yield from self._window_words(window)
                window = []
            window.append(utterance)
        if window:
            yield from self._window_words(window)

    def _window_words(self, window: list[Utterance]) -> Iterator[Word]:
        edges = np.cumsum([0] + [len(part.samples) for part in window]) / SAMPLE_RATE
        for time, text in self._recognise(np.concatenate([part.samples for part in window])):
            index = int(np.searchsorted(edges[1:-1], time))
            yield Word(window[index].start + min(time, edges[-1]) - edges[index], text)

    def _recognise(self, samples: np.ndarray) -> Iterator[Word]:
        import torch

        torch.set_num_threads(thread_count())  # Importing silero_vad leaves torch with one thread.
        features = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True)
        with torch.random.fork_rng(), torch.inference_mode():
            torch.manual_seed(0)
            output = self._model.generate(
                **features.to(self._device, self._model.dtype),
                **self._task,
                return_token_timestamps=True,
                # Text that compresses well is the decoder caught in a loop; it then tries again, more at random.
                compression_ratio_threshold=1.35,
                temperature=(0.0, 0.4, 0.8),
            )
        yield from self._join(output["sequences"][0].tolist(), output["token_timestamps"][0].tolist())

    def _join(self, tokens: list[int], times: list[float]) -> Iterator[Word]:
        """Join tokens into words. A letter with a diacritic can span two tokens, so a word is decoded as a whole."""
        tokenizer = self._processor.tokenizer
        text = [place for place, token in enumerate(tokens) if token < tokenizer.eos_token_id]
        firsts = [n for n, place in enumerate(text) if n == 0 or tokenizer.decode([tokens[place]]).startswith(" ")]
        for first, stop in pairwise([*firsts, len(text)]):
            word = tokenizer.decode([tokens[place] for place in text[first:stop]]).strip()
            # A token's time is where it ends. A word's later tokens are often punctuation, which ends after the pause.
            start, end = times[text[first] - 1] if first else 0.0, times[text[first]]
            yield Word(max((start + end) / 2, end - 0.2), word)
