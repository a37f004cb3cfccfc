"""Layers that move or pick elements, for each size of element."""

import itertools

import numpy as np
import pytest
from layer_cases import Case, Quantized, check, noise, quantize

each_size = pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "int64"])
LARGEST = 2**63 - 1


@each_size
def test_shapes_and_orders(ulna, dtype):
    x, wide, eight = (
        noise(2, 3, 4, 6, dtype=dtype),
        noise(3, 70, 45, dtype=dtype),
        noise(*[2] * 8, dtype=dtype),
    )
    cases = [
        Case("transpose", x, want=x.transpose(order), order=order)
        for order in itertools.permutations(range(4))
    ]
    cases += [
        Case("transpose", wide, want=wide.swapaxes(1, 2), order=[0, -1, 1]),
        Case("transpose", eight, want=eight.T),
        Case("permute", x, want=np.moveaxis(x, range(4), [1, 3, 0, 2]), order=[1, 3, 0, 2]),
        Case("reshape", x, [0, -1, 2], want=x.reshape(2, -1, 2), zero_copies=True),
        Case("reshape", x[:0], [3, 0], want=x[:0].reshape(3, 0)),
        Case("reshape", x[:1, 0, 0, :1], [], want=x[0, 0, 0, 0]),
        Case("squeeze", x[:1, :, :1], want=x[0, :, 0]),
        Case("squeeze", x[:1, :, :1], [-2], want=x[:1, :, 0]),
        Case("unsqueeze", x, [-1, 1], want=x[:, None, ..., None]),
        Case("flatten", x, want=x.reshape(6, 24), axis=-2),
        Case("identity", x, want=x),
        Case("shape", x, want=np.int32(x.shape)),
        Case("rank", x, want=np.int64(4)),
        Case(
            "broadcast",
            x[:, :1, :, :1],
            [2, 1, 3, 1, 5],
            want=np.broadcast_to(x[:, :1, :, :1], (2, 2, 3, 4, 5)),
        ),
        Case("tile", x, [2, 1, 3, 2], want=np.tile(x, [2, 1, 3, 2])),
        Case("tile", eight, [2] * 8, want=np.tile(eight, [2] * 8)),
        Case("reverse", x, [0, -1], want=x[::-1, ..., ::-1]),
        Case("channel_shuffle", x, want=x[..., [0, 3, 1, 4, 2, 5]], groups=2),
        Case("channel_shuffle", x, want=x[:, :, [0, 2, 1, 3]], groups=2, axis=2),
    ]
    check(ulna, cases)


@each_size
def test_cuts_joins_and_borders(ulna, dtype):
    x = noise(3, 4, 5, dtype=dtype)
    amounts = [[1, 0], [9, 2], [3, 11]]
    cases = [
        Case("pad", x, amounts, want=np.pad(x, amounts, mode), mode=mode)
        for mode in ("constant", "reflect", "symmetric", "edge", "wrap")
    ]
    cases += [
        Case(
            "pad",
            x,
            [[2, -1]],
            True if dtype == "bool" else 1,
            [-1],
            want=np.pad(x[..., :-1], [(0, 0), (0, 0), (2, 0)], constant_values=1),
        ),
        Case("pad", x, [[-1, 2]], None, [1], want=x[:, [1, 2, 3, 2, 1]], mode="reflect"),
        Case("slice", x, [1, -1], [LARGEST, -LARGEST], [1, -2], want=x[1:, ::-2]),
        Case("slice", x, [4, 1], [0, 9], [-3, LARGEST], [-1, 0], want=x[1:2, :, 4:0:-3]),
        Case("slice", x, [2], [1], want=x[2:1]),
        Case("slice", x, [1, 0, 2], [2, -1, 3], want=x[1:3, :, 2:5], end_is_size=True),
        Case(
            "slice",
            x,
            [-1, 0, 0, 2],
            [0, 0, 0, 2],
            [1, 1, 1, -1],
            want=x[-1, ..., None, :2:-1],
            shrink_mask=1,
            ellipsis_mask=2,
            new_axis_mask=4,
            begin_mask=8,
        ),
        Case("slice", x, [0, 2], [0, 0], [1, -1], want=x[:, 2::-1], end_mask=3),
        Case("concat", x, x[:, :0], x[:, :2], want=np.concatenate([x, x[:, :2]], 1), axis=-2),
        Case("stack", x, x[::-1], want=np.stack([x, x[::-1]], -1), axis=-1),
        Case("split", x, want=np.split(x, [2, 4], 2), axis=2),
        Case("split", x, [1, -1, 0], want=np.split(x, [1, 4], 1), axis=1),
        Case("unstack", x, want=list(x.swapaxes(0, 1)), axis=1),
    ]
    check(ulna, cases)


@each_size
def test_blocks(ulna, dtype):
    x = noise(2, 4, 6, 3, dtype=dtype)
    cells = [x[:, i::2, j::2] for i in range(2) for j in range(2)]
    deep, interleaved = np.concatenate(cells, -1), np.stack(cells, -1).reshape(2, 2, 3, 12)
    padded = np.pad(x, [(0, 0), (1, 1), (0, 2), (0, 0)])
    dealt = np.concatenate([padded[:, i::3, j::2] for i in range(3) for j in range(2)])
    nchw = (0, 3, 1, 2)
    check(
        ulna,
        [
            Case("space_to_depth", x, want=deep, block=2),
            Case("space_to_depth", x, want=interleaved, block=2, channels_first=True),
            Case("depth_to_space", deep, want=x, block=2),
            Case(
                "depth_to_space",
                interleaved.transpose(nchw),
                want=x.transpose(nchw),
                block=2,
                channels_first=True,
                layout="NCHW",
            ),
            Case("space_to_batch", x, [3, 2], [[1, 1], [0, 2]], want=dealt),
            Case(
                "batch_to_space",
                dealt.transpose(nchw),
                [3, 2],
                [[1, 1], [0, 2]],
                want=x.transpose(nchw),
                layout="NCHW",
            ),
            Case("space_to_batch", x[0], [2], [[0, 0]], want=np.concatenate([x[0, :, 0::2], x[0, :, 1::2]])),
        ],
    )


@each_size
def test_indexing(ulna, dtype):
    x, picks = noise(2, 5, 3, dtype=dtype), np.int32([[4, -1, 0], [-5, 2, 2]])
    tuples, on, off = np.int64([[1, -1], [0, 2]]), np.array(1, dtype), np.array(0, dtype)
    changed, places = x.copy(), np.argwhere(x > 0)
    changed[[1, 0], [-1, 2]] = x[:, 0]
    padded = np.pad(places, [(0, x.size - len(places)), (0, 0)])
    check(
        ulna,
        [
            Case("gather", x, picks, want=x[:, picks], axis=1),
            Case("gather", x, 1, want=x[..., 1], axis=-1),
            Case("gather", x, picks, want=np.stack([x[0, picks[0]], x[1, picks[1]]]), axis=1, batch_axes=1),
            Case(
                "gather_elements",
                x,
                picks[:, None, :2],
                want=np.take_along_axis(x[..., :2], picks[:, None, :2], 1),
                axis=1,
            ),
            Case("gather_nd", x, tuples, want=x[[1, 0], [-1, 2]]),
            Case("gather_nd", x, tuples, want=x[[0, 1], [1, 0], [-1, 2]], batch_axes=1),
            Case("scatter_nd", x, tuples, x[:, 0], want=changed),
            Case(
                "one_hot",
                picks,
                4,
                on,
                off,
                want=(picks[:, None] == np.arange(4)[:, None]).astype(dtype),
                axis=1,
            ),
            Case("nonzero", (x > 0).astype(dtype), want=[padded, np.int64([len(places)])]),
            Case("triangle", x, want=np.tril(x)),
            Case("triangle", x, -1, want=np.triu(x, -1), upper=True),
            Case("triangle", x, LARGEST, want=x),
        ],
    )


def test_scatter_applies_repeated_updates_in_order(ulna):
    cases, functions = (
        [],
        {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum},
    )
    for dtype, (name, function) in itertools.product(["float32", "int32"], functions.items()):
        x, updates = noise(4, 2, dtype=dtype), noise(3, 2, dtype=dtype)
        want = x.copy()
        function.at(want, [3, 0, 3], updates)
        cases.append(Case("scatter_nd", x, [[3], [0], [3]], updates, want=want, function=name))
    check(ulna, cases)


def test_quantized_borders_are_real_zero_and_joins_requantize(ulna):
    a, b = Quantized(noise(2, 2, 3, dtype="uint8"), 0.5, 9), Quantized(noise(2, 2, 3, dtype="int8"), 0.25, -4)

    def like_a(real):
        return quantize(real, "uint8", 0.5, 9)

    padded = np.pad(a.real, [(0, 0), (1, 1), (0, 0)])
    check(
        ulna,
        [
            Case("pad", a, [[0, 0], [1, 1], [0, 0]], want=like_a(padded)),
            Case(
                "space_to_batch",
                a,
                [2],
                [[1, 1]],
                want=like_a(np.concatenate([padded[:, 0::2], padded[:, 1::2]])),
            ),
            Case("triangle", a, want=like_a(np.tril(a.real))),
            Case("concat", a, b, want=like_a(np.concatenate([a.real, b.real], 1)), axis=1),
            Case("stack", b, a, want=like_a(np.stack([b.real, a.real], 2)), axis=2),
        ],
    )


def test_tensors_made_from_numbers(ulna):
    start = np.array(2**60 + 1)
    check(
        ulna,
        [
            Case("range", 1, 2.1, 0.25, want=np.arange(1, 2.1, 0.25)),
            Case("range", start, 2**60 - 6, -3, want=start - np.arange(3) * 3),
            Case("range", np.array(5, np.int32), 5, 1, want=np.int32([])),
            Case("broadcast", 1.5, np.int32([2, 3]), want=np.full((2, 3), 1.5)),
            Case("broadcast_shapes", np.int32([5, 1, 3]), np.int32([4, 1]), want=np.int32([5, 4, 3])),
        ],
    )
