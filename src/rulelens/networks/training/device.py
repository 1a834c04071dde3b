"""Where a network trains: in NumPy on the CPU, or in torch on a device such as a GPU."""

import shutil
from typing import Any, TypeAlias

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError

CPU = "cpu"
# A NumPy array or a torch tensor. Training uses only the operators and functions that both libraries have.
Tensor: TypeAlias = Any


def pick_device(name: str) -> str:
    """Return the device for a setting; ``auto`` is a CUDA GPU when there is one."""
    # Without NVIDIA's driver there is no such GPU, and torch need not be imported to find that out.
    if name == CPU or (name == "auto" and not shutil.which("nvidia-smi")):
        return CPU
    import torch

    if name == "auto":
        return "cuda" if torch.cuda.is_available() else CPU
    try:
        torch.empty(1, device=name)
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"training.device is {name!r}, which torch does not find on this machine") from None
    return name


class Device:
    """Moves arrays to the device of this name, and back.

    Attributes
    ----------
    xp : module
        NumPy or torch, whichever has the functions for this device's tensors.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self.xp: Any = np
        if name != CPU:
            import torch

            self.xp = torch

    def put(self, values: Matrix) -> Tensor:
        """Return values as a tensor. Sparse rows stay sparse on the CPU, and become dense on any other device."""
        if self._name == CPU:
            return values
        if isinstance(values, np.ndarray):
            return self.xp.asarray(values, device=self._name)
        stored = values.tocoo()
        tensor = self.xp.zeros(values.shape, dtype=self.xp.float32, device=self._name)
        tensor[self.put(stored.row), self.put(stored.col)] = self.put(stored.data)
        return tensor

    def get(self, tensor: Tensor) -> Array:
        """Return a tensor as a float64 array."""
        return np.array(tensor if self._name == CPU else tensor.cpu().numpy(), np.float64)
