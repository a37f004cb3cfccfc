"""A layer that cannot be computed is refused, with the layer, the fact and the expectation."""

import numpy as np
import pytest
from layer_cases import Quantized, noise, refusal

IMAGE, ROWS, INTEGERS = noise(1, 4, 4, 3), noise(2, 3), np.int32([4, 0])
HUGE = 2**28

REFUSALS = [
    ("convolution2d", [IMAGE, noise(2, 1, 1, 2)], {}, "input has 3 channels"),
    (
        "convolution2d",
        [IMAGE, noise(2, 5, 5, 3)],
        {},
        "window spans 5 cells, but the padded input has only 4",
    ),
    ("convolution2d", [IMAGE, noise(2, 1, 1, 3), noise(3)], {}, "has 3 values, expected 2"),
    ("convolution2d", [IMAGE, noise(2, 1, 1, 3)], {"stride": [1, 0]}, "stride is 0"),
    ("convolution2d", [IMAGE, noise(2, 1, 1, 3)], {"pad": 1, "padding": "same"}, "both pads and 'same'"),
    ("convolution2d", [IMAGE, noise(2, 1, 1, 3)], {"pad": HUGE}, "past the limit"),
    ("fully_connected", [ROWS, noise(2, 3, dtype="int8")], {}, "is INT8, expected FP32"),
    (
        "fully_connected",
        [Quantized(np.int8([1, 2]), 1), Quantized(np.int8([[1, 2]]), [1, 2], axis=1)],
        {},
        "scales along axis 1",
    ),
    ("fully_connected", [INTEGERS, INTEGERS[None]], {"clamp": [0, 6]}, "the sum itself"),
    ("pooling2d", [ROWS], {}, "has shape [2, 3], expected rank 4"),
    ("pooling2d", [IMAGE], {"window": 2**14, "pad": 2**14}, "past the limit of 2^40"),
    ("add", [ROWS, noise(2)], {}, "[2, 3] and [2] do not broadcast"),
    ("add", [ROWS, ROWS], {"clamp": [6, 0]}, "lower bound first"),
    ("div", [INTEGERS, INTEGERS], {}, "divided by 0"),
    ("gather", [ROWS, INTEGERS], {}, "index 4 is out of range for an axis of length 2"),
    ("reshape", [ROWS, [4, -1]], {}, "[2, 3] cannot become [4, -1]"),
    ("tile", [ROWS, [HUGE, HUGE]], {}, "past the limit of 2 GiB"),
    ("transpose", [ROWS], {"order": [1, -1]}, "names an axis twice"),
    ("softmax", [ROWS], {"axis": 2}, "axis 2 is out of range for rank 2"),
    ("slice", [ROWS, [1], [2]], {"end_is_size": True}, "2 values from 1 do not fit"),
]


@pytest.mark.parametrize(("kind", "inputs", "params", "cause"), REFUSALS, ids=[row[3] for row in REFUSALS])
def test_refusal(ulna, kind, inputs, params, cause):
    message = refusal(ulna, kind, *inputs, name="culprit", **params)
    assert cause in message
    assert "culprit" in message
