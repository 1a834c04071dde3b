import re

import numpy as np
import pytest

from rulelens import InputError
from rulelens.lectures.recording import SAMPLE_RATE
from rulelens.lectures.speech import Transcriber, utterances

FIRST, SECOND = "The students measure the water in the river every morning", "A large computer can solve this problem"


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber("openai/whisper-tiny", "en")


def test_words_keep_their_times_across_a_long_silence(studio, transcriber):
    words = list(transcriber.words([studio.voice([("", 20), (FIRST, 45), (SECOND, 40)])]))
    early = [word.text for word in words if 20 <= word.time < 25]
    late = [word.text for word in words if 65 <= word.time < 69]
    assert len(early) + len(late) == len(words)
    for heard, said in [(early, FIRST), (late, SECOND)]:
        assert len(set(re.findall(r"\w+", " ".join(heard))) & set(said.split())) > 0.6 * len(set(said.split()))


def test_silence_noise_and_hum_give_no_words(transcriber):
    clock = np.arange(20 * SAMPLE_RATE) / SAMPLE_RATE
    blocks = [0 * clock, np.random.default_rng(0).normal(0, 0.1, len(clock)), 0.3 * np.sin(2 * np.pi * 220 * clock)]
    assert list(transcriber.words(block.astype(np.float32) for block in blocks)) == []


def test_a_voice_that_crosses_blocks_is_heard_once_and_whole(studio):
    samples = studio.voice([("", 2), (FIRST, 8), (SECOND, 4)])
    whole, cut = (
        np.array([(part.start, len(part.samples) / SAMPLE_RATE) for part in utterances(np.array_split(samples, count))])
        for count in (1, 4)
    )
    assert len(whole) == 2
    assert cut == pytest.approx(whole, abs=0.25)


def test_a_folder_without_a_model_and_an_unknown_language_are_named(tmp_path):
    with pytest.raises(InputError, match="cannot load the Whisper model"):
        Transcriber(str(tmp_path), "en")
    with pytest.raises(InputError, match="does not know the language 'zu'"):
        Transcriber("openai/whisper-tiny", "zu")
