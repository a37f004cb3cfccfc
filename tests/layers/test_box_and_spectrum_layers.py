"""Suppression of overlapping boxes, worked out on paper, and spectra against NumPy's."""

import numpy as np
import pytest
from layer_cases import Case, check, noise, refusal

f32 = np.float32
# The second box covers half of the first, and the third lies apart.
BOXES, SCORES = f32([[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]]), f32([0.9, 0.8, 0.3])


def suppression(threshold, kept, scores, sigma=0, **params):
    want = [np.int64(kept), np.int64(np.count_nonzero(scores)), f32(scores)]
    settings = [np.array(value, f32) for value in (threshold, 0.1, sigma)]
    return Case("non_max_suppression", BOXES, SCORES, 3, *settings, want=want, **params)


def test_suppression(ulna):
    cases = [
        suppression(0.4, [0, 2, 0], [0.9, 0.3, 0]),
        suppression(0.5, [0, 1, 2], [0.9, 0.8, 0.3]),
        suppression(0.5, [0, 2, 0], [0.9, 0.3, 0], inclusive=True),
        suppression(1, [0, 2, 1], [0.9, 0.3, 0.8 / np.e], sigma=0.125),
    ]
    check(ulna, cases)


def test_an_overlap_threshold_past_1_is_refused(ulna):
    inputs = [BOXES, SCORES, 3, np.array(50, f32)]
    assert "threshold is 50" in refusal(ulna, "non_max_suppression", *inputs, want=[np.int64(0)] * 2)


def test_postprocessing_by_best_class_and_within_each_class(ulna):
    anchors = np.concatenate([(BOXES[:, :2] + BOXES[:, 2:]) / 2, BOXES[:, 2:] - BOXES[:, :2]], 1)
    offsets = f32([[[0, 0, 0, 0], [0, 0, 0, 0], [10, 0, 0, 5 * np.log(3)]]])
    decoded = np.concatenate([BOXES[:2], [[6, 4, 7, 7], [0, 0, 0, 0]]])
    scores = f32([[[1, 0.9, 0], [1, 0, 0.8], [1, np.nan, 0.3]]])  # The first column is the background.
    params = {"classes": 2, "max_detections": 3, "score_threshold": 0.1, "iou_threshold": 0.4}

    def case(boxes, classes, best, regular):
        want = [decoded[None, boxes], f32([classes]), f32([best]), f32([np.count_nonzero(best)])]
        return Case("detection_postprocess", offsets, scores, anchors, want=want, regular=regular, **params)

    check(
        ulna,
        [case([0, 2, 3], [0, 1, 0], [0.9, 0.3, 0], False), case([0, 1, 2], [0, 1, 1], [0.9, 0.8, 0.3], True)],
    )


@pytest.mark.parametrize("lengths", [[1, 1], [1, 32], [2, 4], [8, 16]])
def test_spectrum(ulna, lengths):
    x, parts = noise(2, 3, 10), {"magnitude": np.abs, "real": np.real, "imaginary": np.imag}
    graph = {
        "inputs": [{"name": "x", "shape": x.shape}],
        "layers": [
            {"type": "real_fft2d", "inputs": ["x", lengths], "outputs": ["z"]},
            *({"type": "complex_part", "inputs": ["z"], "outputs": [part], "part": part} for part in parts),
        ],
        "outputs": list(parts),
    }
    for got, part in zip(ulna.run(graph, [x]), parts.values(), strict=True):
        np.testing.assert_allclose(got, part(np.fft.rfft2(x.astype(float), lengths)), atol=1e-5)
