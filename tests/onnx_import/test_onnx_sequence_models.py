"""The operators of sequence models, bits and windows, against ONNX Runtime."""

import numpy as np
import pytest
from harness import optional
from onnx_models import (
    assert_agrees,
    assert_close,
    case,
    cases,
    check,
    floats,
    graph,
    integers,
    ints,
    model,
    node,
    save,
)

QUERY, KEY, VALUE = floats(2, 4, 3, 8), floats(2, 2, 6, 8), floats(2, 2, 6, 5)
BYTES, SHIFTS = integers(np.uint8, 3, 10), np.arange(10, dtype=np.uint8)


def attention(lengths=None, **options):
    return case(
        "Attention",
        QUERY,
        KEY,
        VALUE,
        None,
        None,
        None,
        lengths,
        opset=25,
        shapes=["fixed", "free"],
        **options,
    )


def linear(rule, *rest, query_heads=4):
    sequences = floats(2, 5, 3 * query_heads), floats(2, 5, 6) / 2, floats(2, 5, 8)
    options = {"q_num_heads": query_heads, "kv_num_heads": 2, "update_rule": rule}
    return case("LinearAttention", *sequences, *rest, **options)


@cases(
    attention(ints(6, 4)),
    attention(ints(5, 2), is_causal=1),
    attention(left_window_size=1, right_window_size=2),
    attention(ints(6, 3), left_window_size=2, is_causal=1),
    case("TensorScatter", floats(2, 3, 5, 4), floats(2, 3, 2, 4), ints(3, 1), opset=24),
    case("TensorScatter", floats(2, 5, 4), floats(2, 3, 4), ints(4, 0), opset=24, axis=1, mode="circular"),
    case("CumProd", floats(3, 5), np.int64(1), opset=26, exclusive=1, reverse=1),
    case("CenterCropPad", floats(7, 4, 3), ints(4, 9, 3)),
    case("CenterCropPad", floats(7, 4, 3), ints(2, 6), axes=[1, -1]),
    case(
        "Col2Im",
        floats(2, 12, 12),
        ints(5, 6),
        ints(2, 3),
        strides=[2, 1],
        dilations=[1, 2],
        pads=[1, 0, 0, 2],
    ),
    case("BitShift", BYTES, SHIFTS, direction="LEFT"),
    case("BitShift", BYTES, SHIFTS, direction="RIGHT"),
    case("BitShift", integers(np.int32, 4), np.array([-1, 0, 7, 32], np.int32), opset=28, direction="RIGHT"),
    case("BitwiseAnd", integers(np.int16, 3, 4), integers(np.int16, 4)),
    case("BitwiseOr", BYTES, SHIFTS),
    case("BitwiseXor", integers(np.int64, 5), integers(np.int64, 2, 1)),
    case("BitwiseNot", BYTES),
    case("BitwiseNot", integers(np.int32, 5)),
    case("HannWindow", np.int32(10), shapes=["fixed"]),
    case("HammingWindow", np.int64(9), shapes=["fixed"], periodic=0),
    case("BlackmanWindow", np.int64(16), shapes=["fixed"]),
)
def test_operator(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


@cases(
    linear("linear"),
    linear("gated", floats(2, 2, 3, 4), -abs(floats(2, 5, 6))),
    linear("delta", None, None, floats(2, 5, 1), query_heads=2),
    linear("gated_delta", floats(2, 2, 3, 4), -abs(floats(2, 5, 2)), floats(2, 5, 2, seed=1)),
    case("CausalConvWithState", floats(2, 4, 9), floats(4, 1, 3)),
    case(
        "CausalConvWithState",
        floats(2, 4, 1),
        floats(4, 1, 4),
        floats(4),
        floats(2, 4, 3),
        activation="silu",
    ),
)
def test_operator_that_only_the_standard_computes(ulna, operator, operands, options):
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    inputs = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    made = model([node(operator, ",".join(names), "y,state", **options)], inputs, outputs="y,state", opset=27)
    want = optional.module("onnx.reference").ReferenceEvaluator(made).run(None, inputs)
    assert_close(ulna.run(save(ulna, made), inputs), want)


@pytest.mark.parametrize("shapes", ["fixed", "free"])
def test_a_scan_takes_its_axes_and_directions(ulna, shapes):
    row = floats(3)
    steps = [
        node("Mul", "a,b", "product"),
        node("Add", "sum,product", "next"),
        node("Sub", "next,outer", "shown"),
    ]
    body = graph(steps, {"sum": row, "a": row, "b": row}, outputs="next,shown")
    scan = node(
        "Scan",
        "start,x,z",
        "last,y",
        body=body,
        num_scan_inputs=2,
        scan_input_axes=[0, -1],
        scan_input_directions=[0, 1],
        scan_output_axes=[1],
        scan_output_directions=[1],
    )
    inputs = {"start": row, "x": floats(4, 3), "z": floats(3, 4), "outer": floats(3, seed=1)}
    assert_agrees(ulna, model([scan], inputs, outputs="last,y", shapes=shapes), inputs)
