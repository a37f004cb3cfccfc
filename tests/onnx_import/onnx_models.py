"""Builds small ONNX models and compares Ulna's results with ONNX Runtime's."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from harness import optional

onnx = optional.module("onnx")
ort = optional.module("onnxruntime")
ort.set_default_logger_severity(3)
helper, TensorProto = onnx.helper, onnx.TensorProto


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max + 1, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def node(operator, inputs, outputs="y", **attributes):
    """Names are split at commas; "ms.Gelu" is in Microsoft's domain."""
    domain, _, name = operator.rpartition(".")
    domain = {"ms": "com.microsoft"}.get(domain, domain)
    return helper.make_node(
        name, inputs.split(",") if inputs else [], outputs.split(","), domain=domain, **attributes
    )


def declare(name, array, shapes="fixed"):
    shape = {"fixed": array.shape, "free": [None] * array.ndim, "unknown": None}[shapes]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def graph(nodes, inputs=None, constants=None, outputs="y", shapes="fixed"):
    return helper.make_graph(
        nodes,
        "test",
        [declare(name, np.asarray(array), shapes) for name, array in (inputs or {}).items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split(",")],
        [onnx.numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()],
    )


def model(nodes, inputs=None, constants=None, outputs="y", opset=18, shapes="fixed", functions=()):
    domains = {n.domain for n in nodes} - {""}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in sorted(domains))]
    body = graph(nodes, inputs, constants, outputs, shapes)
    return helper.make_model(body, opset_imports=opsets, ir_version=10, functions=functions)


def save(ulna, proto):
    path = Path(tempfile.mkdtemp(dir=ulna.scratch)) / "model.onnx"
    path.write_bytes(proto if isinstance(proto, bytes) else proto.SerializeToString())
    return path


def session(path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    # Its fused 8-bit kernels saturate on x86, so each node runs as it is written.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return ort.InferenceSession(str(path), options)


def assert_close(got, want, atol=2e-5):
    assert [(g.dtype, g.shape) for g in got] == [(w.dtype, w.shape) for w in want]
    for g, w in zip(got, want, strict=True):
        np.testing.assert_allclose(g.astype(float), w.astype(float), 1e-4 * (w.dtype.kind == "f"), atol)


def assert_agrees(ulna, proto, inputs, atol=2e-5):
    path = save(ulna, proto)
    arrays = {name: np.asarray(array) for name, array in inputs.items()}
    assert_close(ulna.run(path, arrays), session(path).run(None, arrays), atol)
    return path


def check(
    ulna,
    operator,
    *operands,
    opset=18,
    outputs=1,
    atol=2e-5,
    shapes=("fixed", "free", "unknown"),
    **attributes,
):
    """One node, its first operand declared in each way and the rest constant; then all as inputs."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    given = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    results = ",".join(f"y{i}" for i in range(outputs))
    nodes = [node(operator, ",".join(names), results, **attributes)]
    first = {"x0": given["x0"]}
    rest = {name: operand for name, operand in given.items() if name != "x0"}
    for declared in shapes:
        assert_agrees(ulna, model(nodes, first, rest, results, opset, declared), first, atol)
    if rest:
        assert_agrees(ulna, model(nodes, given, {}, results, opset), given, atol)


def case(operator, *operands, **options):
    """The arguments of `check`, as a test's parameter."""
    words = [
        f"{key}={value}" for key, value in options.items() if isinstance(value, int | float | str | list)
    ]
    return pytest.param(
        operator, operands, options, id=" ".join([operator, str(np.shape(operands[0])), *words])
    )


def cases(*rows):
    return pytest.mark.parametrize(("operator", "operands", "options"), rows)
