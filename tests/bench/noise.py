"""Inputs for timing a model that came without any."""

import numpy as np


def noise(dtype: np.dtype, shape: list[int], length: int) -> np.ndarray:
    """A seeded tensor. A free first axis becomes 1, and any other free axis `length`."""
    sizes = [size if size >= 0 else length if axis else 1 for axis, size in enumerate(shape)]
    random = np.random.default_rng(0)
    if dtype.kind == "f":
        return random.uniform(-1, 1, sizes).astype(dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, sizes).astype(dtype)
    return np.ones(sizes, dtype)  # Wide integers are ids, indices or masks, for which 1 is always valid.
