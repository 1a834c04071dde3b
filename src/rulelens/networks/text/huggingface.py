"""Hugging Face text classifiers: a pipeline, a folder, or a name on the hub.

Weights are read only from safetensors files, and no code that comes with a model is run.
"""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError, counted, quote_some, warn
from rulelens.networks.adapters.libraries import is_instance

_CONFIG_FILE = "config.json"
# A name on the hub, with or without its owner. One that ends like "model.onnx" is a file's.
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FILE_ENDING = re.compile(r"\.[a-zA-Z][a-zA-Z0-9]*$")
# The most tokens in a batch, which bounds the memory.
_BATCH_TOKENS = 4096
# A batch is padded to its longest text. This many tokens of padding cost about as much as one more batch.
_PADDING_TOKENS = 64
# Some architectures, such as RoBERTa, keep this many of their positions for padding.
_RESERVED_POSITIONS = 2
# A tokeniser that knows no limit reports a larger number than this.
_NO_LIMIT = 10**9


def is_folder(model: Any) -> bool:
    """Return whether a model is the path of a folder that ``save_pretrained`` wrote."""
    return isinstance(model, str | os.PathLike) and (Path(model).expanduser() / _CONFIG_FILE).is_file()


def is_name(model: Any) -> bool:
    """Return whether a model is a string that may name one on the hub, and is no path on this machine."""
    if not isinstance(model, str) or not _HUB_NAME.fullmatch(model):
        return False
    return not _FILE_ENDING.search(model) and not Path(model).exists()


def is_loaded(model: Any) -> bool:
    """Return whether a model is a pipeline of ``transformers``, of any task."""
    return is_instance(model, "transformers.pipelines", "Pipeline")


def lacks_tokeniser(model: Any) -> bool:
    """Return whether a model is a bare network of ``transformers``, which takes token numbers and not texts."""
    return type(model).__module__.startswith("transformers.models.")


def identity(model: str | os.PathLike[str]) -> str | list[Path]:
    """Return what fixes a model's answers: the commit of a name on the hub, or the files of a folder."""
    if is_folder(model):
        return sorted(path for path in Path(model).expanduser().iterdir() if path.is_file())
    _require_transformers(model)
    return _commit_of(str(model))


class TextClassifier:
    """A Hugging Face classifier as a function from texts to a table with the score of each label.

    Parameters
    ----------
    model
        A pipeline for text classification, a folder, or a name on the hub.
    """

    def __init__(self, model: Any) -> None:
        self._pipeline = model if is_loaded(model) else _load(model)
        from transformers import TextClassificationPipeline

        if not isinstance(self._pipeline, TextClassificationPipeline):
            raise InputError(
                f"the model is a {type(model).__name__}, but must classify texts, as pipeline('text-classification') "
                "does. For another task, pass a function from a list of texts to their scores"
            )
        config = self._pipeline.model.config
        self._labels = [config.id2label[position] for position in range(config.num_labels)]
        self._max_tokens = _max_tokens(self._pipeline.tokenizer, config)
        self._cut_count = 0

    def __call__(self, texts: list[str]) -> pd.DataFrame:
        """Return the pipeline's scores, with a row for each text and a column for each label."""
        tokeniser = self._pipeline.tokenizer
        lengths = np.array([len(tokens) for tokens in tokeniser(texts, verbose=False)["input_ids"]])
        if self._max_tokens is not None:
            self._cut_count += int(np.count_nonzero(lengths > self._max_tokens))
            lengths = np.minimum(lengths, self._max_tokens)
        can_pad = tokeniser.pad_token is not None and self._pipeline.model.config.pad_token_id is not None

        scores = {}
        for batch in _batches_by_length(lengths):
            rankings = self._pipeline(
                [texts[position] for position in batch],
                top_k=None,
                batch_size=len(batch) if can_pad else 1,
                truncation=self._max_tokens is not None,
                max_length=self._max_tokens,
            )
            for position, ranking in zip(batch, rankings, strict=True):
                scores[position] = {entry["label"]: entry["score"] for entry in ranking}
        return pd.DataFrame([scores[position] for position in range(len(texts))], columns=self._labels)

    def warn_of_cut_texts(self) -> None:
        """Say how many texts were too long for the model since this was last said."""
        cut_count = self._cut_count
        self._cut_count = 0
        if cut_count:
            warn(
                f"the model takes {self._max_tokens:,} tokens, so it got only the start of "
                f"{counted(cut_count, 'longer text')}. Rules look at the whole of a text"
            )


def _batches_by_length(lengths: Array) -> list[list[int]]:
    """Group the positions of texts with these numbers of tokens, so that each group needs little padding.

    Examples
    --------
    >>> _batches_by_length(np.array([9, 500, 7, 490]))
    [[2, 0], [3, 1]]
    """
    batches: list[list[int]] = []
    token_count = 0
    for position in np.argsort(lengths, kind="stable").tolist():
        token_count += lengths[position]
        padded_count = (len(batches[-1]) + 1) * lengths[position] if batches else math.inf
        if padded_count > min(_BATCH_TOKENS, token_count + _PADDING_TOKENS):
            batches.append([])
            token_count = lengths[position]
        batches[-1].append(position)
    return batches


def _max_tokens(tokeniser: Any, config: Any) -> int | None:
    """Return how many tokens the model takes, or None if there is no limit."""
    positions = getattr(config, "max_position_embeddings", None) or _NO_LIMIT
    if not _RESERVED_POSITIONS < positions < _NO_LIMIT:
        return tokeniser.model_max_length if tokeniser.model_max_length < _NO_LIMIT else None
    return tokeniser.model_max_length if tokeniser.model_max_length <= positions else positions - _RESERVED_POSITIONS


def _load(model: str | os.PathLike[str]) -> Any:
    """Return the pipeline for a folder or a name."""
    _require_transformers(model)
    import transformers

    source = str(model)
    settings: dict[str, Any] = {"trust_remote_code": False}
    if is_folder(model):
        source = str(Path(model).expanduser())
        _require_safetensors(Path(source))
    else:
        # For the branch "main", transformers would ask a public service to convert weights that are pickled.
        settings["revision"] = _commit_of(source)

    try:
        with _quietly(transformers.logging):
            network, report = transformers.AutoModelForSequenceClassification.from_pretrained(
                source, use_safetensors=True, output_loading_info=True, **settings
            )
            tokeniser = transformers.AutoTokenizer.from_pretrained(source, **settings)
    except Exception as error:  # The errors of transformers, the hub and safetensors share no narrower class.
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{model} cannot be loaded as a text classifier from safetensors files, without running its own code: "
            f"{cause} If you trust it, load it with transformers.pipeline and pass that"
        ) from error
    absent = sorted(report["missing_keys"])
    if absent:
        raise InputError(
            f"{model} is not a trained text classifier: it lacks the weights {quote_some(absent)}, "
            "so its answers would be random. Give a model that was fine-tuned for sequence classification"
        )
    if len(tokeniser) <= len(tokeniser.all_special_ids):
        raise InputError(f"{model} holds no tokeniser; add it with tokenizer.save_pretrained({str(model)!r})")
    return transformers.pipeline("text-classification", model=network, tokenizer=tokeniser)


def _require_transformers(model: str | os.PathLike[str]) -> None:
    if find_spec("transformers") is None:
        raise InputError(
            f"{model} is no model file. To load it as a Hugging Face classifier, run: pip install 'rulelens[text]'"
        )


def _require_safetensors(folder: Path) -> None:
    if not any(folder.glob("*.safetensors")):
        raise InputError(
            f"{folder} holds no weights as safetensors, and other formats can run code when they are loaded. If you "
            "trust it, convert it with: "
            f"AutoModelForSequenceClassification.from_pretrained({str(folder)!r}).save_pretrained({str(folder)!r})"
        )


def _commit_of(name: str) -> str:
    """Return the newest commit of a model on the hub, or without a connection the one that is on this machine."""
    from huggingface_hub import hf_hub_download

    try:
        config_file = hf_hub_download(name, _CONFIG_FILE)
    except Exception as error:  # It may come from the hub's client or from its HTTP library.
        raise InputError(
            f"{name!r} is no file or folder, and no Hugging Face model of that name is on this machine or could be "
            f"downloaded ({type(error).__name__}). Check the name. To work offline, run `hf download {name} "
            "--local-dir FOLDER` where there is a connection, and give that folder as the model"
        ) from error
    return Path(config_file).parent.name


@contextmanager
def _quietly(logging: Any) -> Iterator[None]:
    """Hide the loading report of transformers, whose findings become errors here."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
