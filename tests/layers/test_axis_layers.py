"""Reductions, rankings and normalizations."""

import itertools

import numpy as np
import pytest
from layer_cases import Case, Quantized, check, from_steps, noise, quantize


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "int64"])
def test_reductions(ulna, dtype):
    x = noise(2, 3, 4, 5, dtype=dtype)
    wide = x.astype(float) if x.dtype.kind == "f" else x
    cases = [
        Case(
            "reduce",
            x,
            list(axes),
            want=getattr(np, name)(wide, axes, keepdims=keep).astype(dtype),
            function=name,
            keep_dims=keep,
        )
        for name in ("sum", "mean", "max", "min", "prod")
        for axes, keep in [((1, -1), False), ((1, 2), True), ((3,), False), ((), False)]
    ]
    cases += [
        Case("reduce", x, want=x.max(), function="max"),
        Case("reduce", x, [], want=x.min(), function="min", empty_means_all=True),
        Case("cumulative_sum", x, 1, want=wide.cumsum(1).astype(dtype)),
        Case(
            "cumulative_sum",
            x,
            -1,
            want=(wide.sum(-1, keepdims=True) - wide.cumsum(-1)).astype(dtype),
            exclusive=True,
            reverse=True,
        ),
    ]
    check(ulna, cases)


def test_reductions_of_nothing_and_of_truth(ulna):
    empty, truth, odd = np.zeros((2, 0), np.float32), noise(6, 3, dtype="bool"), np.float32([1, np.nan, 3])
    identities = {"sum": 0, "prod": 1, "mean": np.nan, "max": -np.inf, "min": np.inf}
    cases = [
        Case("reduce", empty, [1], want=np.full(2, float(value)), function=name)
        for name, value in identities.items()
    ]
    cases += [
        Case("reduce", empty.astype(np.int32), [1], want=np.int32([-(2**31)] * 2), function="max"),
        Case("reduce", odd, want=np.float32(np.nan), function="max"),
        Case("any", truth, [1], want=truth.any(1)),
        Case("all", truth, [1, 1], want=truth.all(1)),
    ]
    check(ulna, cases)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantized_reductions_follow_their_recipe_exactly(ulna, dtype):
    x = Quantized(noise(2, 7, 3, 20, dtype=dtype), 0.25, 3)
    cases = [
        Case(
            "reduce",
            x,
            [1, 2],
            want=from_steps(
                f(x.steps, (1, 2)).astype(np.float32) * np.float32(0.25 / scale / divisor), dtype, scale, 9
            ),
            function=name,
        )
        for name, f, divisor, scale in [
            ("sum", np.sum, 1, 3.0),
            ("mean", np.sum, 21, 0.125),
            ("max", np.max, 1, 0.75),
            ("min", np.min, 1, 0.25),
        ]
    ]
    small = Quantized(noise(4, 3, dtype=dtype, low=0, high=12), 0.25, 3)
    cases += [
        Case("prod", small, [1], want=quantize(small.real.prod(1), dtype, 0.125, 9)),
        Case("cumulative_sum", small, 0, want=quantize(small.real.cumsum(0), dtype, 0.5, 9)),
    ]
    check(ulna, cases)


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_rankings(ulna, dtype):
    x = noise(3, 40, 2, dtype="int8", low=-6, high=6).astype(dtype) + (2**60 if dtype == "int64" else 0)
    cases = [
        Case("arg_max", x, want=x.argmax(1), axis=1),
        Case("arg_max", x, want=x.argmax(-1).astype(np.int32)),
        Case("arg_min", x, want=39 - x[:, ::-1].argmin(1, keepdims=True), axis=1, last=True, keep_dims=True),
    ]
    for k, smallest in itertools.product([0, 1, 7, 40], [False, True]):
        best = np.argsort(x if smallest else -x, 1, kind="stable")[:, :k]
        cases.append(
            Case("top_k", x, k, want=[np.take_along_axis(x, best, 1), best], axis=1, smallest=smallest)
        )
    check(ulna, cases)


def log_softmax(x, axis):
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def standardized(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def window_sums(x, axis, size):
    places = np.arange(x.shape[axis])
    near = (places[:, None] >= places - (size - 1) // 2) & (places[:, None] <= places + size // 2)
    return np.moveaxis(np.moveaxis(x, axis, -1) @ near, -1, axis)


def normalizations(x):
    """For x [2, 3, 4, 6]: each layer with its further inputs, parameters and result."""
    scale, offset, mean, variance = *noise(3, 6), noise(6, low=0.5)
    rows, squares = noise(4, 1), x**2
    in_groups = standardized(x.reshape(2, 12, 2, 3), (1, 3)).reshape(x.shape)
    local = {"k": 2, "alpha": 0.3, "beta": 0.6}
    return [
        ("softmax", [], {}, np.exp(log_softmax(x, -1))),
        ("softmax", [], {"axis": 1, "beta": 2.5}, np.exp(log_softmax(2.5 * x, 1))),
        ("log_softmax", [], {"axis": 2, "beta": 0.5}, log_softmax(0.5 * x, 2)),
        ("layer_normalization", [scale, offset], {}, standardized(x, -1) * scale + offset),
        (
            "layer_normalization",
            [None, rows],
            {"axis": 2, "epsilon": 0.5},
            standardized(x, (2, 3), 0.5) + rows,
        ),
        ("group_normalization", [scale, offset], {"groups": 2}, in_groups * scale + offset),
        (
            "instance_normalization",
            [scale[:1], offset[:1]],
            {"layout": "NCHW"},
            standardized(x, (2, 3)) * scale[0] + offset[0],
        ),
        (
            "batch_normalization",
            [scale, offset, mean, variance],
            {"epsilon": 0.1},
            scale * (x - mean) / np.sqrt(variance + 0.1) + offset,
        ),
        ("l2_normalization", [], {"axis": 1}, x / np.linalg.norm(x, axis=1, keepdims=True)),
        ("l2_normalization", [], {"epsilon": 50}, x / 50),
        ("local_normalization", [], {"size": 4, **local}, x / (2 + 0.3 * window_sums(squares, 3, 4)) ** 0.6),
        (
            "local_normalization",
            [],
            {"size": 3, "within_channel": True, **local},
            x / (2 + 0.3 * window_sums(window_sums(squares, 1, 3), 2, 3)) ** 0.6,
        ),
    ]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_normalizations(ulna, dtype):
    x = noise(2, 3, 4, 6, dtype=dtype)
    check(
        ulna,
        [
            Case(kind, x, *more, want=y.astype(dtype), **params)
            for kind, more, params, y in normalizations(x.astype(float))
        ],
    )


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"), [("int8", 0.02, -5), ("uint8", 0.02, 131), ("int16", 0.0001, 0)]
)
def test_quantized_normalizations(ulna, dtype, scale, zero_point):
    x = Quantized(noise(2, 3, 4, 6, dtype=dtype), scale, zero_point)
    check(
        ulna,
        [
            Case(kind, x, *more, want=quantize(y, dtype, scale, zero_point), steps=1, **params)
            for kind, more, params, y in normalizations(x.real)
        ],
    )


def test_softmax_of_bytes_follows_its_recipe_exactly(ulna):
    x = Quantized(noise(5, 1001, dtype="int8"), 0.125, 4)
    table = np.rint(np.exp(-0.125 * (x.steps.max(1, keepdims=True) - x.steps)) * 2**22)
    steps = table.astype(np.float32) * (np.float32(65536) / table.sum(1, keepdims=True).astype(np.float32))
    coarse = Case("softmax", x, want=from_steps(steps / 256, "int8", 1 / 256, -128))
    check(ulna, [coarse, Case("softmax", x, want=from_steps(steps, "int16", 1 / 65536, -32768))])
