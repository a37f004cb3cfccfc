"""Convolutions and matrix products. Quantized results are exact: an integer sum and one fp32 multiply."""

import itertools

import numpy as np
import pytest
from layer_cases import Case, Quantized, check, constant, from_steps, noise


def convolve(x, weights, stride, dilation, pad):
    x = np.pad(x, [(0, 0), *np.reshape(pad, (-1, 2)), (0, 0)])
    groups, window = x.shape[-1] // weights.shape[-1], weights.shape[1:-1]
    total = 0
    for tap in np.ndindex(window):
        cut = [
            slice(t * d, n - (k - 1 - t) * d, s)
            for t, k, n, s, d in zip(tap, window, x.shape[1:-1], stride, dilation, strict=True)
        ]
        parts = zip(np.split(x[:, *cut], groups, -1), np.split(weights[:, *tap], groups), strict=True)
        total = total + np.concatenate([a @ w.T for a, w in parts], -1)
    return total


def spread(x, weights, stride, dilation, pad, output_padding):
    """A transposed convolution, as a plain one over the input with zeros between its cells."""
    sparse = np.zeros([len(x), *((np.array(x.shape[1:-1]) - 1) * stride + 1), x.shape[-1]], x.dtype)
    sparse[:, *(slice(None, None, s) for s in stride)] = x
    reach = (np.array(weights.shape[1:-1]) - 1) * dilation
    flipped = np.flip(weights, range(1, x.ndim - 1))
    whole = convolve(
        sparse, flipped, [1] * len(stride), dilation, np.stack([reach, reach + output_padding], 1)
    )
    return whole[:, *(slice(a, -b or None) for a, b in np.reshape(pad, (-1, 2)))]


def depthwise(x, weights, **geometry):
    return convolve(x, weights.transpose(3, 1, 2, 0), **geometry)


def in_every_type(kind, x_shape, weights_shape, product, channel_axis=0, has_bias=True, **params):
    channels = weights_shape[channel_axis]
    for dtype, wrap in [("float32", constant), ("float32", np.array), ("float16", constant)]:
        x, weights, bias = (noise(*shape, dtype=dtype) for shape in (x_shape, weights_shape, [channels]))
        want = (product(x.astype(float), weights.astype(float)) + bias * has_bias).astype(dtype)
        yield Case(kind, x, wrap(weights), *[wrap(bias)] * has_bias, want=want, atol=1e-4, **params)

    each = np.linspace(0.01, 0.02, channels, dtype=np.float32)
    for x, weights, bias_type, y in [
        (("int8", 0.5, -7), ("int8", each, 0, channel_axis), "int32", ("int8", 4.0, 3)),
        (("uint8", 0.5, 131), ("uint8", 0.015, 99), "int32", ("uint8", 4.0, 120)),
        (
            ("uint8", 0.5, -300),
            ("int8", each, np.arange(channels), channel_axis),
            "int32",
            ("int16", 0.25, 0),
        ),
        (("int16", 0.002, 0), ("int8", each, 0, channel_axis), "int64", ("int16", 0.02, 0)),
    ]:
        x = Quantized(noise(*x_shape, dtype=x[0]), *x[1:])
        weights = Quantized(noise(*weights_shape, dtype=weights[0]), *weights[1:])
        bias = noise(channels, dtype=bias_type)
        sums = product(x.steps, weights.steps) + bias * has_bias
        multiplier = (
            float(np.float32(x.scale)) * np.float32(weights.scale).astype(float) / float(np.float32(y[1]))
        )
        want = from_steps(sums.astype(np.float32) * multiplier.astype(np.float32), *y)
        yield Case(kind, x, constant(weights), *[constant(bias)] * has_bias, want=want, **params)

    x, weights = noise(*x_shape, dtype="uint8"), Quantized(noise(*weights_shape, dtype="int8"), 1, 5)
    yield Case(kind, x, weights, want=product(x.astype(np.int64), weights.steps).astype(np.int32), **params)


FLAT = {"stride": [2, 1], "dilation": [1, 2], "pad": [1, 0, 2, 1]}
DEEP = {"stride": [1, 2, 3], "dilation": [2, 1, 1], "pad": [1, 1, 0, 1, 2, 0]}


@pytest.mark.parametrize(
    ("kind", "x", "weights", "product", "geometry"),
    [
        ("convolution2d", (2, 7, 6, 19), (5, 3, 2, 19), convolve, FLAT),
        ("convolution2d", (1, 5, 6, 6), (9, 2, 3, 2), convolve, FLAT),
        ("convolution3d", (2, 4, 5, 6, 4), (6, 2, 3, 2, 2), convolve, DEEP),
        ("depthwise_convolution2d", (2, 6, 7, 5), (1, 3, 2, 15), depthwise, FLAT),
        ("transpose_convolution2d", (2, 4, 5, 6), (4, 3, 2, 3), spread, FLAT | {"output_padding": [1, 0]}),
        (
            "transpose_convolution3d",
            (1, 3, 2, 4, 3),
            (2, 2, 3, 2, 3),
            spread,
            DEEP | {"output_padding": [0, 1, 2]},
        ),
    ],
    ids=["2d", "grouped", "3d", "depthwise", "transposed", "transposed_3d"],
)
def test_convolutions(ulna, kind, x, weights, product, geometry):
    axis = 3 if product is depthwise else 0
    check(ulna, in_every_type(kind, x, weights, lambda a, w: product(a, w, **geometry), axis, **geometry))


def test_nan_reaches_only_the_windows_that_hold_it(ulna):
    """Convolutions of this size use Winograd's method, which works on whole tiles."""
    x, weights = noise(1, 22, 23, 40), noise(24, 3, 3, 40) / 16
    for place in (0, 0, 0), (6, 9, 39), (11, 16, 7), (16, 3, 33), (21, 22, 20):
        x[0, *place] = np.nan
    want = convolve(x.astype(float), weights, [1, 1], [1, 1], [1] * 4)
    check(ulna, [Case("convolution2d", x, constant(weights), want=want, atol=1e-4, padding="same")])


def test_padding_rules_layouts_and_clamps(ulna):
    x, weights = noise(1, 6, 5, 2), noise(3, 3, 2, 2)
    steps = {"stride": [2, 2], "dilation": [1, 1]}
    same, lower = (
        convolve(x, weights, **steps, pad=[0, 1, 0, 1]),
        convolve(x, weights, **steps, pad=[1, 0, 1, 0]),
    )

    def upsampled(pad, extra=(0, 0)):
        return spread(x, weights, **steps, pad=pad, output_padding=extra)

    def case(kind, *more, **params):
        return Case(kind, x, constant(weights), *more, stride=2, **params)

    nchw = (0, 3, 1, 2)
    check(
        ulna,
        [
            case("convolution2d", want=same, padding="same"),
            case("convolution2d", want=lower, padding="same_lower"),
            case("convolution2d", want=same.clip(0, None), padding="same", clamp=[0, None]),
            Case(
                "convolution2d",
                x.transpose(nchw),
                weights,
                want=same.transpose(nchw),
                stride=2,
                padding="same",
                layout="NCHW",
            ),
            case("transpose_convolution2d", want=upsampled([0, 1, 0, 0]), padding="same"),
            case("transpose_convolution2d", want=upsampled([1, 0, 0, 0]), padding="same_lower"),
            case("transpose_convolution2d", None, [11, 9], want=upsampled([1, 1, 0, 1]), padding="same"),
            case("transpose_convolution2d", None, [1, 14, 11, 3], want=upsampled([0] * 4, (1, 1))),
        ],
    )


def test_fully_connected(ulna):
    kept = in_every_type("fully_connected", (2, 3, 37), (5, 37), lambda x, w: x @ w.T, keep_dims=True)
    rows = in_every_type("fully_connected", (4, 3, 6), (7, 9), lambda x, w: x.reshape(-1, 9) @ w.T)
    check(ulna, [*kept, *rows])


def test_batch_matmul(ulna):
    cases = []
    for turn_a, turn_b in itertools.product([False, True], repeat=2):
        cases += in_every_type(
            "batch_matmul",
            (2, 1, 17, 3) if turn_a else (2, 1, 3, 17),
            (3, 5, 17) if turn_b else (3, 17, 5),
            lambda a, b, i=turn_a, j=turn_b: (
                (a.swapaxes(-1, -2) if i else a) @ (b.swapaxes(-1, -2) if j else b)
            ),
            channel_axis=1 if turn_b else 2,
            has_bias=False,
            transpose_a=turn_a,
            transpose_b=turn_b,
        )
    for a, b in [((4,), (4,)), ((2, 3, 4), (4,)), ((4,), (2, 4, 3)), ((2, 0), (0, 3))]:
        for dtype in ("float32", "int32", "int64"):
            left, right = noise(*a, dtype=dtype), noise(*b, dtype=dtype)
            cases.append(Case("batch_matmul", left, right, want=np.asarray(left @ right)))
    check(ulna, cases)
