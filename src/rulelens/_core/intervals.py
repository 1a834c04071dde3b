"""How sure a share of rows is."""

from typing import Any

import numpy as np


def wilson_interval(hits: Any, total: Any, z: float = 1.959964) -> tuple[Any, Any]:
    """Return Wilson's interval, at 95% by default, for numbers or arrays; without rows it is (0, 1)."""
    centre = (hits + z * z / 2) / (total + z * z)
    half = z * np.sqrt(hits * (total - hits) / np.maximum(total, 1) + z * z / 4) / (total + z * z)
    return np.maximum(centre - half, 0.0), np.minimum(centre + half, 1.0)
