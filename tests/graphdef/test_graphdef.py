"""Frozen TensorFlow graphs: ports, branches, operators beyond the corpus, and bad input."""

import numpy as np
import pytest
from graphdef_files import constant, node, placeholder, save, shape_message
from harness.damage import damaged_copies
from harness.protobuf import field

F32, I32 = np.float32, np.int32
X = np.random.default_rng(0).standard_normal((2, 4, 4, 3), F32)
ROWS = X[0, 0]
INPUT = placeholder("x", X)


def assert_close(got, *want):
    assert [(g.dtype, g.shape) for g in got] == [(w.dtype, w.shape) for w in want]
    for g, w in zip(got, want, strict=True):
        np.testing.assert_allclose(g, w, 1e-5, 1e-5)


def test_outputs_are_what_nothing_consumes(ulna):
    nodes = [node("late", "Neg", "x"), node("watched", "Abs", "x"), node("group", "NoOp", "^watched")]
    nodes += [node("parts", "Unpack", "x:0", num=2), INPUT]
    path = save(ulna, *nodes)
    assert_close(ulna.run(path, [X]), -X, X[0], X[1])
    answer = ulna.json("run", path, *ulna.input_flags([X]))
    assert [output["name"] for output in answer["outputs"]] == ["late", "parts:0", "parts:1"]


def test_chosen_outputs_leave_the_rest_out(ulna):
    nodes = [
        INPUT,
        placeholder("labels", I32(0)),
        node("parts", "Unpack", "x", num=2),
        node("logits", "Neg", "parts"),
    ]
    path = save(ulna, *nodes, node("loss", "SparseSoftmaxCrossEntropyWithLogits", "logits", "labels"))
    assert_close(ulna.run(path, [X], outputs="parts:1,logits"), X[1], -X[0])
    assert "no node is named 'absent'" in ulna.refusal(path, [X], outputs="absent")


def test_free_axes(ulna):
    path = save(ulna, placeholder("x", X, (-1, -1, 4, 3)), node("y", "Neg", "x"))
    assert_close(ulna.run(path, [X[:1, :3]]), -X[:1, :3])


def test_an_empty_shape_was_unknown_in_old_files(ulna):
    nodes = [placeholder("x", X, ()), node("y", "Neg", "x")]
    assert_close(ulna.run(save(ulna, *nodes, producer=21), [X]), -X)
    assert "'x'" in ulna.refusal(save(ulna, *nodes, producer=22), [X])


def test_a_transpose_whose_order_is_computed(ulna):
    order = placeholder("order", I32([0] * 4))
    path = save(ulna, INPUT, order, node("y", "Transpose", "x", "order"))
    assert_close(ulna.run(path, [X, I32([3, 0, 2, 1])]), X.transpose(3, 0, 2, 1))
    assert "names an axis twice" in ulna.refusal(path, [X, I32([3, 0, 3, 1])])


def pivots(name, condition):
    return [
        node(name, "Switch", condition, condition),
        node(f"{name}_f", "Identity", name),
        node(f"{name}_t", "Identity", f"{name}:1"),
    ]


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_nested_branches_of_constants(ulna, outer, inner):
    """tf.cond(p, lambda: tf.cond(q, lambda: 1, lambda: -2), lambda: 3), as TensorFlow 1 writes it."""
    nodes = [
        placeholder("p", True),
        placeholder("q", True),
        *pivots("outer", "p"),
        node("q_in", "Switch", "q", "p"),
    ]
    nodes += [
        *pivots("inner", "q_in:1"),
        constant("one", F32(1), "^inner_t"),
        constant("two", F32(2), "^inner_f"),
    ]
    nodes += [node("minus_two", "Neg", "two"), node("either", "Merge", "minus_two", "one")]
    nodes += [
        constant("three", F32(3), "^outer_f"),
        node("y", "Merge", "three", "either"),
        node("side", "Identity", "y:1"),
    ]
    got = ulna.run(save(ulna, *nodes), [np.array(outer), np.array(inner)], outputs="y,side")
    assert_close(got, F32((1 if inner else -2) if outer else 3), I32(outer))


def test_a_training_switch_with_a_default(ulna):
    nodes = [INPUT, constant("off", False), node("training", "PlaceholderWithDefault", "off")]
    nodes += [node("sides", "Switch", "x", "training"), node("dropped", "Exp", "sides:1")]
    nodes += [node("kept", "Neg", "sides"), node("y", "Merge", "kept", "dropped")]
    assert_close(ulna.run(save(ulna, *nodes), [X]), -X)


def spread(x, kernel):
    return np.einsum("nhwi,abki->nhawbk", x, kernel).reshape(2, 8, 8, -1)


KERNEL = np.random.default_rng(1).standard_normal((2, 2, 5, 3), F32)
STANDARD = (X - X.mean((0, 1, 2))) / np.sqrt(X.var((0, 1, 2)) + F32(1e-4))
CHOSEN = np.array([True, False, False, True])


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "want"),
    [
        (
            "Conv2DBackpropInput",
            [I32([2, 8, 8, 5]), KERNEL, X],
            {"strides": [1, 2, 2, 1], "padding": "SAME"},
            spread(X, KERNEL),
        ),
        (
            "Conv2D",
            [X, np.eye(3, dtype=F32)[None, None]],
            {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 3, 0, 0]},
            np.pad(X, [(0, 0), (1, 2), (0, 3), (0, 0)]),
        ),
        ("MaxPool3D", [X[None]], {"ksize": [1, 2, 1, 1, 1], "padding": "VALID"}, X.max(0)[None, None]),
        ("FusedBatchNormV3", [X, F32([1, 1, 1]), F32([0, 0, 0]), F32([]), F32([])], {}, STANDARD),
        ("ResizeNearestNeighbor", [X, I32([8, 4])], {"half_pixel_centers": True}, X.repeat(2, 1)),
        ("BatchMatMulV2", [X, ROWS], {"adj_y": True}, X @ ROWS.T),
        ("Einsum", [X, ROWS], {"equation": "nhwc,wc->hn"}, np.einsum("nhwc,wc->hn", X, ROWS)),
        ("Select", [CHOSEN, ROWS, -ROWS], {}, np.where(CHOSEN[:, None], ROWS, -ROWS)),
        ("DivNoNan", [F32([1, 2]), F32([0, 4])], {}, F32([0, 0.5])),
        ("Slice", [X, I32([1, 0, 2, 0]), I32([1, -1, 2, 1])], {}, X[1:, :, 2:, :1]),
        (
            "MirrorPad",
            [ROWS, I32([[1, 0], [0, 2]])],
            {"mode": "SYMMETRIC"},
            np.pad(ROWS, [(1, 0), (0, 2)], "symmetric"),
        ),
        ("ArgMax", [X, I32(-1)], {"output_type": np.dtype(I32)}, X.argmax(-1).astype(I32)),
        ("ScatterNd", [I32([[1], [1]]), F32([2, 3]), I32([3])], {}, F32([0, 5, 0])),
        ("OneHot", [I32([1, 5]), I32(2), F32(7), F32(0)], {}, F32([[0, 7], [0, 0]])),
        ("Where", [CHOSEN], {}, np.argwhere(CHOSEN)),
        ("Size", [X], {}, I32(X.size)),
        ("Dequantize", [np.uint8([0, 51, 255]), F32(-1), F32(4)], {}, F32([-1, 0, 4])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_operators(ulna, operator, operands, attributes, want):
    nodes = [placeholder("x0", operands[0]), *(constant(f"x{i}", x) for i, x in enumerate(operands) if i)]
    path = save(ulna, *nodes, node("y", operator, *(f"x{i}" for i in range(len(operands))), **attributes))
    assert_close(ulna.run(path, operands[:1]), want)


def listed(shape, *values):
    return field(
        8, field(1, 1) + field(2, shape_message(shape)) + b"".join(field(5, value) for value in values)
    )


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("a", "Add", "x", "b"), node("b", "Neg", "a"), node("y", "Neg", "b")], "a cycle through node"),
        ([node("y", "Add", "x", "ghost:1")], "node 'y': no node is named 'ghost'"),
        ([node("y", "Neg", "x", "^ghost")], "no node is named 'ghost'"),
        ([node("x", "Neg", "x")], "the name 'x' is defined twice"),
        ([node("y", "Add", "x")], "node 'y', Add: it has 1 inputs, expected 2"),
        ([node("y", "Neg", "x:3")], "output 3 of Placeholder"),
        ([node("y", "Unpack", "x", num=2**30)], "expected 1 to 65536"),
        ([node("y", "Const", value=listed((2**40, 2**40), 1.0))], "past the limit of 2 GiB"),
        ([node("y", "Const", value=listed((1,), 1.0, 2.0))], "it lists 2 values"),
        ([node("y", "MaxPool", "x", ksize=[1, 2, 2])], "'ksize' has 3 values, expected 4"),
        ([node("y", "MaxPool", "x", ksize=[1, 1, 1, 3])], "ksize across the batch or the channels"),
        ([node("v", "VariableV2"), node("y", "Add", "x", "v")], "VariableV2 (freeze the graph first)"),
    ],
)
def test_malformed_graphs(ulna, nodes, cause):
    assert cause in ulna.refusal(save(ulna, INPUT, *nodes), [X])


def test_attributes_that_would_be_ignored_are_named(ulna):
    nodes = [
        node("a", "Relu", "x", alpha=0.5),
        node("b", "Cast", "x", DstT=field(6, 14), Truncate=True),
        node("c", "GatherNd", "x", "x", bad_indices_policy="IGNORE"),
        node("d", "BatchMatMulV3", "x", "x", Tout=np.dtype("float64")),
        node("e", "Neg", "x", T=X.dtype, _class="loc:@x"),
    ]
    message = ulna.refusal(save(ulna, INPUT, *nodes), [X])
    assert all(name in message for name in ["Relu (unknown attribute 'alpha')", "Truncate", "IGNORE", "Tout"])
    assert "Neg" not in message


@pytest.mark.parametrize(
    "x",
    [np.float64([0.1, 1.7e9]), np.uint16([3, 65535]), np.uint32([3, 2**32 - 1])],
    ids=lambda x: x.dtype.name,
)
def test_wide_and_unsigned_types(ulna, x):
    path = save(ulna, placeholder("x", x), constant("c", x[::-1]), node("y", "AddV2", "x", "c"))
    np.testing.assert_array_equal(ulna.run(path, [x])[0], x + x[::-1], strict=True)


def test_a_loop_is_named_by_its_missing_operators(ulna):
    nodes = [
        node("enter", "Enter", "x"),
        node("merge", "Merge", "enter", "next"),
        node("test", "LoopCond", "merge"),
    ]
    nodes += [
        node("switch", "Switch", "merge", "test"),
        node("next", "NextIteration", "switch:1"),
        node("y", "Exit", "switch"),
    ]
    message = ulna.refusal(save(ulna, INPUT, *nodes), [X])
    assert all(name in message for name in ["Enter", "LoopCond", "NextIteration", "Exit"])


def test_damage_never_crashes(ulna):
    nodes = [
        INPUT,
        constant("w", np.ones((1, 2, 3, 1), F32)),
        node("c", "Conv2D", "x", "w", strides=[1, 2, 1, 1], padding="SAME"),
    ]
    nodes += [constant("p", True), *pivots("s", "p"), node("k", "Const", "^s_f", value=listed((2, 2), 1.0))]
    nodes += [node("t", "Switch", "c", "p"), node("m", "Merge", "k", "t:1"), constant("axis", I32(2))]
    nodes += [node("h", "Split", "axis", "m", num_split=2), node("y", "ConcatV2", "h:1", "h", "axis")]
    path, flags = save(ulna, *nodes), ulna.input_flags([X])
    ulna("run", path, *flags)
    statuses = set()
    for copy in damaged_copies(path.read_bytes(), 200):
        path.write_bytes(copy)
        statuses.add(ulna("run", path, *flags, status=None).returncode)
    assert statuses == {0, 1}
