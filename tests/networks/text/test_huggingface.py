import json
import shutil

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import rulelens
from rulelens.errors import InputError, RulesWarning
from rulelens.networks.problem import Problem

LABELS = ["sour", "mild", "keen"]
MAX_TOKENS = 16


@pytest.fixture(scope="module")
def folder(tmp_path_factory, reviews):
    """A tiny classifier with random weights."""
    folder = tmp_path_factory.mktemp("classifier")
    words = sorted({word for text in reviews for word in text.split()})
    tokens = {token: number for number, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    transformers.DistilBertTokenizer(vocab=tokens, model_max_length=MAX_TOKENS).save_pretrained(folder)
    sizes = {"dim": 8, "hidden_dim": 8, "n_layers": 1, "n_heads": 1, "max_position_embeddings": MAX_TOKENS}
    config = transformers.DistilBertConfig(
        vocab_size=len(tokens), id2label=dict(enumerate(LABELS)), initializer_range=0.5, **sizes
    )
    torch.manual_seed(0)
    transformers.DistilBertForSequenceClassification(config).save_pretrained(folder)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def test_a_folder_and_a_pipeline_give_the_networks_own_probabilities(folder, reviews):
    texts = [" ".join(text.split()[: 1 + index % 7]) for index, text in enumerate(reviews[:40])]
    texts += ["", "the plot " * 50]
    pipeline = transformers.pipeline("text-classification", str(folder))
    inputs = [pipeline.tokenizer(text, truncation=True, return_tensors="pt") for text in texts]
    expected = torch.cat([pipeline.model(**tokens).logits for tokens in inputs]).softmax(1).detach()
    for model, X in (folder, texts), (pipeline, pd.DataFrame({"stars": 1, "review": texts})):
        with pytest.warns(RulesWarning, match="takes 16 tokens, so it got only the start of 1 longer text"):
            problem = Problem.of(model, X)
        assert problem.classes.tolist() == LABELS
        np.testing.assert_allclose(problem.probabilities, expected, atol=1e-5)
    with pytest.raises(InputError, match=r"token numbers.*transformers\.pipeline"):
        Problem.of(pipeline.model, texts)


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_one_label_of_a_multi_label_model(copy, reviews):
    edit_config(copy, problem_type="multi_label_classification")
    scores = transformers.pipeline("text-classification", str(copy))(reviews[:20], top_k=None)
    keen = [entry["score"] for ranking in scores for entry in ranking if entry["label"] == "keen"]
    np.testing.assert_allclose(Problem.of(copy, reviews[:20], label="keen").probabilities[:, 1], keen, atol=1e-5)


def test_pickled_weights_are_refused(copy, reviews):
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(InputError, match="no weights as safetensors"):
        rulelens.extract(copy, reviews)


def test_a_models_own_code_is_not_run(copy, reviews):
    (copy / "own.py").write_text(f"open({str(copy / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    edit_config(copy, model_type="own", auto_map=classes)
    with pytest.raises(InputError, match="without running its own code"):
        rulelens.extract(copy, reviews)
    assert not (copy / "ran").exists()


def test_a_model_without_a_trained_head_is_refused(copy, reviews):
    transformers.AutoModel.from_pretrained(copy).save_pretrained(copy)
    with pytest.raises(InputError, match=r"not a trained text classifier.*'classifier\.bias'"):
        rulelens.extract(copy, reviews)


def test_a_folder_without_a_tokeniser_is_refused(copy, reviews):
    for file in copy.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="holds no tokeniser"):
        rulelens.extract(copy, reviews)


def test_offline_a_name_is_found_in_the_cache_or_refused(folder, reviews, tmp_path, monkeypatch):
    # The client reads these two variables, HF_HUB_OFFLINE and HF_HUB_CACHE, once when it is imported.
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"'ours/tiny-v1\.5' is no file or folder.*hf download"):
        rulelens.extract("ours/tiny-v1.5", reviews)

    cached = tmp_path / "models--ours--tiny-v1.5"
    commit = "a" * 40
    shutil.copytree(folder, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    assert Problem.of("ours/tiny-v1.5", reviews[:10]).classes.tolist() == LABELS
    with pytest.raises(InputError, match=r"file model\.onnx does not exist"):
        rulelens.extract("model.onnx", reviews)
