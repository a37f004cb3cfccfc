"""Types that FP32 and the signed integers cannot stand in for."""

import numpy as np
import pytest
from onnx_models import TensorProto, assert_agrees, assert_close, floats, ints, model, node, save, session


def doubles(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def side_by_side(ulna, rows, inputs, constants, opset=20):
    """One model in which each row is a node with an output of its own."""
    nodes = [node(operator, taken, f"y{i}", **more) for i, (operator, taken, more) in enumerate(rows)]
    return save(ulna, model(nodes, inputs, constants, ",".join(f"y{i}" for i in range(len(rows))), opset))


UNARY = "Abs Neg Sqrt Exp Log Tanh Sigmoid Reciprocal Floor Ceil Round Sin Relu Softmax LogSoftmax"
REDUCTIONS = "Sum Mean Max Min L1 L2 SumSquare LogSum LogSumExp"
IN_FP64 = [
    *[(name, "x", {}) for name in UNARY.split()],
    *[(name, "x,row", {}) for name in ["Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Sum"]],
    *[(f"Reduce{name}", "x,last", {}) for name in REDUCTIONS.split()],
    ("Mod", "x,row", {"fmod": 1}),
    ("Clip", "x,low,high", {}),
    ("Greater", "close,one", {}),
    ("ArgMax", "close", {}),
    ("CumSum", "x,axis", {}),
    ("MatMul", "x,matrix", {}),
    ("Gemm", "matrix,matrix,row", {"transB": 1}),
    ("Einsum", "x,matrix", {"equation": "abcd,de->aebc"}),
    ("MaxPool", "x", {"kernel_shape": [2, 2]}),
    ("BatchNormalization", "x,row,row,row,row", {}),
    ("LayerNormalization", "x,row,row", {}),
    ("LpNormalization", "tiny", {}),
    ("Cast", "large", {"to": TensorProto.DOUBLE}),
    ("Range", "low,high,step", {}),
    ("Pad", "row,pads,low", {}),
    ("Concat", "x,x", {"axis": 1}),
]


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("folded", [False, True], ids=["inputs", "constants"])
def test_float64_keeps_its_digits(ulna, folded, backend):
    data = {"x": abs(doubles(2, 4, 3, 4)) + 0.1, "close": 1 + np.arange(3) * 1e-12}
    data |= {"tiny": doubles(3) * 1e-60, "large": ints(2**53 - 1)}
    constants = {"row": abs(doubles(4)) + 0.1, "matrix": doubles(4, 4), "one": 1.0, "pads": ints(1, 1)}
    constants |= {"low": 0.3, "high": 0.9, "step": 0.11, "last": ints(-1), "axis": np.int64(1)}
    inputs = {} if folded else data
    path = side_by_side(ulna, IN_FP64, inputs, constants | data if folded else constants)
    results = zip(
        IN_FP64, ulna.run(path, inputs, backend=backend), session(path).run(None, inputs), strict=True
    )
    for row, got, want in results:
        np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-14, strict=True, err_msg=row[0])


def test_a_float64_fourier_transform(ulna):
    x = doubles(1, 12, 1)
    [got] = ulna.run(save(ulna, model([node("DFT", "x")], {"x": x}, opset=17)), [x])
    np.testing.assert_allclose(got[0] @ [1, 1j], np.fft.fft(x.ravel()), rtol=0, atol=1e-13)


def test_what_would_round_float64_is_refused_by_name(ulna):
    x = doubles(1, 2, 3)
    rows = [("RNN", "x,w,r", {"hidden_size": 2}), ("Resize", "x,,,sizes", {"mode": "linear"})]
    constants = {"w": doubles(1, 2, 3), "r": doubles(1, 2, 2), "sizes": ints(1, 2, 6)}
    message = ulna.refusal(side_by_side(ulna, rows, {"x": x}, constants), [x])
    assert "RNN [ai.onnx opset 20] (on FP64 tensors)" in message
    assert "Resize [ai.onnx opset 20] (on FP64 tensors)" in message


def test_a_step_that_asks_for_float64_is_not_done_in_float32(ulna):
    nodes = [node("LayerNormalization", "x,x", stash_type=TensorProto.DOUBLE)]
    assert "'stash_type' of DOUBLE" in ulna.refusal(save(ulna, model(nodes, {"x": floats(3)})), [floats(3)])


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
def test_unsigned_integers_keep_their_type_and_wrap(ulna, dtype):
    x = np.array([0, 1, 40000, np.iinfo(dtype).max], dtype)
    rows = [("Add", "x,x", {}), ("Mul", "x,x", {}), ("Sub", "one,x", {}), ("Div", "x,one", {})]
    rows += [("Greater", "x,one", {}), ("Cast", "x", {"to": TensorProto.INT64}), ("Identity", "x", {})]
    path = side_by_side(ulna, rows, {"x": x}, {"one": dtype(1)})
    assert_close(ulna.run(path, [x]), [x + x, x * x, 1 - x, x, x > 1, x.astype(np.int64), x])


def test_wide_integers_do_not_pass_through_float32(ulna):
    x = {"x": ints([2**24 + 1, 0])}
    assert_agrees(ulna, model([node("ReduceL2", "x")], x), x)


def test_a_cast_to_bfloat16_rounds(ulna):
    x = np.append(floats(50), np.float32([1 + 2**-8, 1 + 3 * 2**-8, 3.4e38, -np.inf, np.nan]))
    nodes = [node("Cast", "x", "b", to=TensorProto.BFLOAT16), node("Cast", "b", to=TensorProto.FLOAT)]
    path = save(ulna, model(nodes, {"x": x}))
    np.testing.assert_array_equal(ulna.run(path, [x]), session(path).run(None, {"x": x}))
