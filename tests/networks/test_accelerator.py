from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from rulelens.networks.activations import ACTIVATIONS
from rulelens.networks.mlp import MLP, Layer

# With an index, the processor is a torch device like any other.
DEVICES = ["cpu:0", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", [np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_device_gives_the_same_logits_and_gradients(activation, layout, device):
    rng = np.random.default_rng(0)
    shapes = ((30, 100), activation), ((100, 100), activation), ((100, 3), "identity")
    plain = MLP([Layer(rng.normal(0, 0.2, shape), rng.normal(size=shape[1]), name) for shape, name in shapes])
    moved = replace(plain, device=device)
    inputs, direction = layout(rng.normal(size=(1200, 30)) * (rng.random((1200, 30)) < 0.1)), rng.normal(size=(1200, 3))
    np.testing.assert_allclose(moved.logits(inputs[:5]), plain.logits(inputs[:5]), rtol=0)
    assert "_on_device" not in vars(moved)
    np.testing.assert_allclose(moved.logits(inputs), plain.logits(inputs), atol=1e-7)
    np.testing.assert_allclose(moved.gradient(inputs, direction), plain.gradient(inputs, direction), atol=1e-7)
    assert "_on_device" in vars(moved)
