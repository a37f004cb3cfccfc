"""Functions of one and two elements, and conversions."""

import math

import numpy as np
import pytest
from layer_cases import Case, Quantized, check, from_steps, noise, quantize

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
erf = np.vectorize(math.erf)
A, B = float(np.float32(0.7)), float(np.float32(1.3))  # as parameters hold them

UNARY = {
    "clamp": lambda x: x.clip(A, B),
    "linear": lambda x: A * x + B,
    "abs": np.abs,
    "neg": np.negative,
    "sign": np.sign,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "square": np.square,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": np.reciprocal,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "erf": erf,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "scaled_tanh": lambda x: A * np.tanh(B * x),
    "leaky_relu": lambda x: np.where(x < 0, A * x, x),
    "elu": lambda x: np.where(x < 0, A * np.expm1(x), x),
    "selu": lambda x: B * np.where(x < 0, A * np.expm1(x), x),
    "celu": lambda x: np.where(x < 0, A * np.expm1(x / A), x),
    "hard_sigmoid": lambda x: (A * x + B).clip(0, 1),
    "hard_swish": lambda x: x * (x / 6 + 0.5).clip(0, 1),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "gelu": lambda x: x / 2 * (1 + erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + np.abs(x)),
    **{name: getattr(np, name) for name in ("tan", "sinh", "cosh", "expm1", "log1p")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_unary_floats(ulna, dtype):
    x = np.concatenate([noise(40) * 3, [0, 0.5, 1.5, -2.5, 80, -80]]).astype(dtype)
    check(ulna, [Case(name, x, want=f(x.astype(float)).astype(dtype), a=A, b=B) for name, f in UNARY.items()])


def test_unary_doubles(ulna):
    x = noise(40, dtype="float64") * 3
    layers = [{"type": name, "inputs": ["x"], "outputs": [name], "a": A, "b": B} for name in UNARY]
    inputs = [{"name": "x", "datatype": "FP64", "shape": x.shape}]
    results = ulna.run({"inputs": inputs, "layers": layers, "outputs": list(UNARY)}, [x])
    for (name, f), got in zip(UNARY.items(), results, strict=True):
        np.testing.assert_allclose(got, f(x), rtol=1e-12, atol=1e-14, err_msg=name)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"), [("int8", 1 / 32, -9), ("uint8", 1 / 32, 140), ("int16", 1 / 8192, 0)]
)
def test_unary_quantized(ulna, dtype, scale, zero_point):
    x = Quantized(noise(300, dtype=dtype), scale, zero_point)
    wants = {name: np.nan_to_num(f(x.real), posinf=1e9, neginf=-1e9) for name, f in UNARY.items()}
    check(
        ulna,
        [
            Case(name, x, want=quantize(y, dtype, scale * 1.1, zero_point), steps=1, a=A, b=B)
            for name, y in wants.items()
        ],
    )


def test_unary_integers_tests_and_defaults(ulna):
    big, small = np.int64([2**62 + 1, -(2**53) - 1, 0, -(2**63)]), np.int8([-128, -3, 0, 127])
    odd, x = np.float32([np.nan, np.inf, -np.inf, 0, 1]), noise(9) * 4
    cases = [
        Case(name, n, want=UNARY[name](n)) for name in ("abs", "neg", "sign", "square") for n in (big, small)
    ]
    cases += [
        Case("relu", big, want=big.clip(0, None)),
        Case("clamp", small, want=small.clip(-2, 127), a=-2, b=1000),
        Case("clamp", small, want=np.full(4, 1, np.int8), a=2, b=1),
        Case("is_nan", odd, want=np.isnan(odd)),
        Case("is_inf", odd, want=np.isinf(odd)),
        Case("not", x > 0, want=x <= 0),
        Case("relu6", x, want=x.clip(0, 6)),
        Case("leaky_relu", x, want=np.maximum(x, x * 0.01)),
        Case("unary", x, want=x + 2, function="linear", b=2),
        Case("selu", x, want=1.050701 * np.where(x < 0, 1.673263 * np.expm1(x), x)),
    ]
    check(ulna, cases)


ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "prelu": lambda a, b: np.where(a < 0, a * b, a),
    "floor_div": np.floor_divide,
    "floor_mod": np.mod,
    "mod": np.fmod,
}
TESTS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8", "int16", "int32", "int64"])
def test_binary(ulna, dtype):
    a, b = noise(2, 1, 3, 5, dtype=dtype), noise(4, 1, 5, dtype=dtype)
    b[b == 0] = 1
    a[0, 0, 0] = b[0, 0]
    cases = [Case(name, a, b, want=f(a, b)) for name, f in ARITHMETIC.items()]
    cases += [Case(name, a, b, want=getattr(np, name)(a, b)) for name in TESTS]
    exponent = noise(5, dtype="uint8", high=5).astype(dtype)
    cases += [
        Case("div", a, b, want=(a / b).astype(dtype)),
        Case("pow", a, exponent, want=a**exponent),
        Case("sub", 3, b, want=(3 - b).clip(1, 2), clamp=[1, 2]),
        Case("select", noise(3, 1, dtype="bool"), a, b, want=np.where(noise(3, 1, dtype="bool"), a, b)),
    ]
    check(ulna, cases)


@pytest.mark.parametrize(("dtype", "scale"), [("int8", 0.03), ("uint8", 0.03), ("int16", 0.0002)])
def test_binary_quantized_follows_its_recipe_exactly(ulna, dtype, scale):
    a, b = Quantized(noise(3, 4, 35, dtype=dtype), scale, 5), Quantized(noise(35, dtype=dtype), scale / 2, -2)
    u, v = (t.steps.astype(np.float32) * np.float32(t.scale) for t in (a, b))
    inverse = np.float32(1 / float(np.float32(scale * 3)))
    functions = {name: ARITHMETIC[name] for name in list(ARITHMETIC)[:7]} | {"div": np.divide}
    cases = [
        Case(name, a, b, want=from_steps(np.nan_to_num(f(u, v) * inverse), dtype, scale * 3, 11))
        for name, f in functions.items()
    ]
    check(ulna, [*cases, Case("less", a, b, want=u < v)])


def test_binary_edges(ulna):
    lowest, odd, p, q = (
        np.int64([-(2**63), 7]),
        np.float32([np.nan, 1]),
        noise(8, 1, dtype="bool"),
        noise(7, dtype="bool"),
    )
    check(
        ulna,
        [
            Case("div", lowest, -1, want=-lowest),
            Case("floor_mod", lowest, -1, want=np.int64([0, 0])),
            Case("pow", np.int32([1, -1, -1, 2]), [-5, -3, -2, -1], want=np.int32([1, -1, 1, 0])),
            Case("pow", np.int64([7, 16]), np.float32([17, 0.5]), want=np.int64([7**17, 4])),
            Case("pow", np.float32([-2, 3]), np.int32([3, 2]), want=np.float32([-8, 9])),
            Case("max", odd, odd[::-1], want=np.float32([np.nan, np.nan])),
            Case("not_equal", odd, odd, want=np.array([True, False])),
            Case("add", np.zeros((0, 3), np.float32), noise(3), want=np.zeros((0, 3))),
            Case("and", p, q, want=p & q),
            Case("or", p, q, want=p | q),
            Case("xor", p, q, want=p ^ q),
            Case("equal", p, q, want=p == q),
        ],
    )


def test_conversions(ulna):
    x = np.float32([-1.9, 2.9, 300, -300, np.nan, 0])
    each = Quantized(noise(2, 3, 4, dtype="int8"), [0.5, 0.25, 2], [1, -4, 0], axis=1)
    one = Quantized(noise(50, dtype="uint8"), 0.5, 100)
    check(
        ulna,
        [
            Case("cast", x, want=np.int8([-1, 2, 127, -128, 0, 0])),
            Case("cast", x, want=x != 0),
            Case("cast", x, want=x.astype(np.float16)),
            Case("cast", np.int64([2**40 + 5, -1]), want=np.uint8([5, 255])),
            Case("cast", one, want=one.stored.astype(np.float32)),
            Case("dequantize", each, want=each.real),
            Case("dequantize", one, want=one.real.astype(np.float16)),
            Case("quantize", each.real.astype(np.float32), want=each),
            Case("quantize", one, want=quantize(one.real, "int8", 1, -3)),
            Case(
                "quantize",
                np.float32([0.5, 1.5, 2.5, 1e30, np.nan]),
                want=Quantized(np.int16([1, 3, 3, 32767, 1]), 1, 1),
            ),
            Case(
                "fake_quantize",
                np.float32([-5, -0.3, 0.2, 0.74, 9]),
                want=np.float32([-1, -0.5, 0, 0.5, 2.5]),
                min=-1.1,
                max=2.4,
                bits=3,
            ),
            Case(
                "fake_quantize",
                np.float32([-5, 0.4, 9]),
                want=np.float32([-1, 0, 1]),
                min=-1,
                max=1,
                bits=2,
                narrow_range=True,
            ),
        ],
    )
