"""Pooling: Arm NN's published vectors, and windows that they do not reach."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from layer_cases import Case, Quantized, check, noise, quantize
from numpy.lib.stride_tricks import sliding_window_view

VECTORS = json.loads(Path(__file__).with_name("pooling2d.json").read_text())


def tensor(spec, variant):
    real = (
        np.reshape(spec["values"], spec["shape"])
        if "values" in spec
        else np.full(spec["shape"], spec["fill"])
    )
    if variant["dtype"] == "float32":
        return real.astype(np.float32)
    steps = real / variant["scale"]
    away_from_zero = np.sign(steps) * np.floor(np.abs(steps) + 0.5)
    return quantize(away_from_zero * variant["scale"], variant["dtype"], variant["scale"], variant["offset"])


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16"])
def test_published_vectors(ulna, dtype):
    cases = [
        Case(
            "pooling2d",
            tensor(case["input"], variant),
            want=tensor(case["output"], variant),
            steps=variant["atol"],
            atol=variant["atol"],
            name=case["name"],
            algorithm=case["algorithm"],
            window=[case["pool"]["height"], case["pool"]["width"]],
            stride=[case["stride"]["y"], case["stride"]["x"]],
            pad=[case["pad"][side] for side in ("top", "bottom", "left", "right")],
            count_padding=case["padding_method"] == "ignore_value",
            rounding=case["output_rounding"],
            layout=case["layout"],
        )
        for case in VECTORS["cases"]
        for variant in case["variants"]
        if variant["dtype"] == dtype
    ]
    assert cases
    check(ulna, cases)


def windows(x, window, stride, dilation, pad, rounding, padding_value):
    """[batch, places..., channels, cells], where what hangs over the padding's end is NaN."""
    axes = range(len(window))
    reach = [(window[i] - 1) * dilation[i] + 1 for i in axes]
    padded = np.pad(
        x.astype(float), [(0, 0), *np.reshape(pad, (-1, 2)), (0, 0)], constant_values=padding_value
    )
    over = [(0, stride[i] - 1 if rounding == "ceiling" else 0) for i in axes]
    padded = np.pad(padded, [(0, 0), *over, (0, 0)], constant_values=np.nan)
    ends = [x.shape[i + 1] + pad[2 * i] if rounding == "ceiling" else None for i in axes]
    view = sliding_window_view(padded, reach, axis=[i + 1 for i in axes])
    view = view[
        :, *(slice(0, ends[i], stride[i]) for i in axes), :, *(slice(None, None, d) for d in dilation)
    ]
    return view.reshape(*view.shape[: x.ndim], -1)


def pooled(x, algorithm, count_padding=False, **geometry):
    cells = windows(x, padding_value=0 if count_padding and algorithm != "max" else np.nan, **geometry)
    if algorithm == "max":
        return np.nanmax(cells, -1)
    return np.nanmean(cells, -1) if algorithm == "average" else np.sqrt(np.nanmean(cells**2, -1))


GEOMETRIES = [
    ((2, 9, 8, 5), {"window": [3, 2], "stride": [2, 3], "dilation": [2, 1], "pad": [1, 0, 1, 1]}),
    (
        (1, 5, 6, 7, 3),
        {"window": [2, 3, 2], "stride": [2, 2, 3], "dilation": [1, 1, 2], "pad": [1, 0, 1, 1, 0, 1]},
    ),
]


@pytest.mark.parametrize(("shape", "geometry"), GEOMETRIES, ids=["2d", "3d"])
def test_every_mode_and_type(ulna, shape, geometry):
    kind, cases = f"pooling{len(shape) - 2}d", []
    x, q = noise(*shape), Quantized(noise(*shape, dtype="int8"), 0.05, -3)
    half = x.astype(np.float16)
    for algorithm, counted, rounding in itertools.product(
        ["max", "average", "l2"], [False, True], ["floor", "ceiling"]
    ):
        params = {"algorithm": algorithm, "count_padding": counted, "rounding": rounding, **geometry}
        cases += [
            Case(kind, x, want=pooled(x, **params), **params),
            Case(kind, half, want=pooled(half, **params).astype(np.float16), **params),
            Case(
                kind,
                q,
                want=quantize(pooled(q.real, **params).clip(-1, 4), "int8", 0.04, 7),
                steps=1,
                clamp=[-1, 4],
                **params,
            ),
        ]
    check(ulna, cases)


def test_whole_axes_and_places_of_maxima(ulna):
    x, volume, large = noise(2, 5, 4, 3), noise(1, 2, 4, 3, 4), np.int32([[[[2**30 + 1], [2**30 + 3]]]])
    cases = [
        Case("pooling2d", x, want=x.mean((1, 2), keepdims=True), algorithm="average"),
        Case("pooling2d", x, want=x.max((1, 2), keepdims=True), window=[2, 2], stride=[0, 0]),
        Case("pooling2d", x, want=x.max(2, keepdims=True), window=[1, 0]),
        Case("pooling3d", volume, want=volume.max((2, 3, 4), keepdims=True), layout="NCDHW"),
        Case("pooling2d", large, want=large[:, :, 1:]),
    ]
    for shape, geometry in GEOMETRIES:
        x = noise(*shape)
        places = np.broadcast_to(np.arange(np.prod(shape[1:-1])).reshape(1, *shape[1:-1], 1), shape)
        values, places = (
            windows(a, **geometry, rounding="floor", padding_value=-np.inf) for a in (x, places)
        )
        want = np.take_along_axis(places, values.argmax(-1)[..., None], -1)[..., 0].astype(np.int64)
        cases.append(Case(f"arg_max_pooling{len(shape) - 2}d", x, want=want, **geometry))
    check(ulna, cases)
