"""Resampling, held against NumPy's interpolation and Pillow's filters."""

import itertools

import numpy as np
import pytest
from layer_cases import Case, Quantized, check, constant, noise, quantize
from PIL import Image


def positions(coordinates, length, ratio):
    size = int(length * ratio)
    i = np.arange(size)
    centred = (i + 0.5) / ratio - 0.5
    return {
        "asymmetric": i / ratio,
        "align_corners": np.linspace(0, length - 1, size),
        "half_pixel": centred,
        "pytorch_half_pixel": centred * (size > 1),
        "half_pixel_symmetric": centred + (length - size / ratio) / 2,
        "half_pixel_forward": centred + 0.5,
    }[coordinates]


def resized(x, coordinates, ratios, snap=lambda p: p):
    for axis, ratio in enumerate(ratios, 1):
        cells = np.arange(x.shape[axis])
        at = snap(positions(coordinates, len(cells), ratio))
        x = np.apply_along_axis(lambda line, at=at, cells=cells: np.interp(at, cells, line), axis, x)
    return x


NEAREST = {
    "floor": np.floor,
    "ceiling": np.ceil,
    "half_down": lambda p: np.ceil(p - 0.5),
    "half_up": lambda p: np.floor(p + 0.5),
}
COORDINATES = [
    "asymmetric",
    "align_corners",
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "half_pixel_forward",
]


@pytest.mark.parametrize("coordinates", COORDINATES)
def test_nearest_and_linear(ulna, coordinates):
    x, q = noise(2, 4, 5, 3), Quantized(noise(2, 4, 5, 19, dtype="uint8"), 0.1, 77)
    cases = []
    for sizes, ratios in [
        ([16, 10], (4, 2)),
        ([1, 5], (0.25, 1)),
        (constant(np.float32([2, 0.5])), (2, 0.5)),
    ]:
        params = {"coordinates": coordinates}
        cases += [
            Case("resize", x, sizes, want=resized(x, coordinates, ratios, snap), nearest=name, **params)
            for name, snap in NEAREST.items()
        ]
        cases += [
            Case("resize", x, sizes, want=resized(x, coordinates, ratios), method="linear", **params),
            Case(
                "resize",
                q,
                sizes,
                want=quantize(resized(q.real, coordinates, ratios), "uint8", 0.12, 80),
                steps=1,
                method="linear",
                **params,
            ),
            Case(
                "resize",
                q,
                sizes,
                want=quantize(resized(q.real, coordinates, ratios, np.floor), "uint8", 0.2, 80),
                steps=1,
                **params,
            ),
        ]
    check(ulna, cases)


def test_antialias_and_cubic_match_pillow(ulna):
    x, cases = noise(11, 14), []
    filters = {"linear": Image.Resampling.BILINEAR, "cubic": Image.Resampling.BICUBIC}
    params = {"coordinates": "half_pixel", "cubic_a": -0.5, "exclude_outside": True, "layout": "NCHW"}
    for (method, resample), (size, antialias) in itertools.product(
        filters.items(), [((4, 5), True), ((3, 20), True), ((17, 30), False)]
    ):
        want = np.array(Image.fromarray(x).resize(size[::-1], resample))[None, None]
        cases.append(
            Case("resize", x[None, None], size, want=want, method=method, antialias=antialias, **params)
        )
    check(ulna, cases)


def sample(image, x, y, method):
    """One point, well inside an image."""
    if method == "nearest":
        return image[round(y), round(x)]

    def weights(position, length):
        d = np.abs(np.arange(length) - position)
        cubic = np.where(
            d <= 1, np.polyval([1.25, -2.25, 0, 1], d), np.polyval([-0.75, 3.75, -6, 3], d) * (d < 2)
        )
        return cubic if method == "cubic" else np.maximum(1 - d, 0)

    return np.einsum("i,j,ijc->c", weights(y, image.shape[0]), weights(x, image.shape[1]), image)


def test_grid_sample(ulna):
    x, grid, margin, cases = noise(2, 4, 5, 3), noise(2, 3, 6, 2), 12, []
    for method, outside, align in itertools.product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflect"], [False, True]
    ):
        mode = {"zeros": "constant", "border": "edge", "reflect": "reflect" if align else "symmetric"}[
            outside
        ]
        padded = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)], mode)
        points = (grid + 1) / 2 * (np.array([5, 4]) - align) - 0.5 * (not align) + margin
        want = np.array([sample(padded[i[0]], *points[i], method) for i in np.ndindex(2, 3, 6)]).reshape(
            2, 3, 6, 3
        )
        cases.append(
            Case("grid_sample", x, grid, want=want, method=method, outside=outside, align_corners=align)
        )
    check(ulna, cases)
