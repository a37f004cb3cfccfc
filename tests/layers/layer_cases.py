"""Runs many layers side by side in one JSON graph, since starting the program is slow under emulation."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

BACKEND = os.environ.get("ULNA_TEST_BACKEND", "cpu")
DATATYPES = {"float32": "FP32", "float16": "FP16", "float64": "FP64"}


def noise(*shape, dtype="float32", low=None, high=None):
    """Seeded by its arguments: floats in -2..2, integers over their type's range up to 16 bits."""
    dtype = np.dtype(dtype)
    random = np.random.default_rng([*shape, dtype.num, int(abs(high or 0) * 100)])
    if dtype.kind == "f":
        return np.array(random.uniform(-2 if low is None else low, high or 2, shape), dtype)
    if dtype.kind == "b":
        return np.array(random.integers(0, 2, shape), dtype)
    bounds = np.iinfo(dtype if dtype.itemsize <= 2 else np.int16)
    return np.array(random.integers(bounds.min if low is None else low, high or bounds.max + 1, shape), dtype)


@dataclass
class Quantized:
    stored: np.ndarray
    scale: Any
    zero_point: Any = 0
    axis: int | None = None

    def _along_axis(self, values):
        shape = [-1 if i == self.axis else 1 for i in range(self.stored.ndim)]
        return np.reshape(values, shape)

    @property
    def steps(self):
        return self.stored.astype(np.int64) - self._along_axis(self.zero_point)

    @property
    def real(self):
        return self.steps * self._along_axis(np.float32(self.scale)).astype(np.float64)


def from_steps(steps, dtype, scale, zero_point=0):
    bounds = np.iinfo(dtype)
    stored = np.clip(np.rint(steps).astype(np.float64) + zero_point, bounds.min, bounds.max)
    return Quantized(np.array(stored, dtype), scale, zero_point)


def quantize(real, dtype, scale, zero_point=0):
    return from_steps(real / scale, dtype, scale, zero_point)


def stored(tensor):
    return tensor.stored if isinstance(tensor, Quantized) else np.asarray(tensor)


def encoding(tensor):
    name = stored(tensor).dtype.name
    fields = {"datatype": DATATYPES.get(name, name.upper())}
    if isinstance(tensor, Quantized):
        return fields | {"scale": tensor.scale, "zero_point": tensor.zero_point, "axis": tensor.axis}
    return fields | {"scale": 0}


def constant(tensor):
    return encoding(tensor) | {"shape": stored(tensor).shape, "data": stored(tensor)}


class Case:
    """One layer. Arrays are inputs of the graph; anything else is written into it as it is.

    `want` is the output, or a list of them; FP64 stands for FP32. Integers must be within `steps`.
    """

    def __init__(self, kind, *inputs, want, steps=0, atol=1e-5, **params):
        self.layer = {"type": kind, **params}
        self.inputs, self.steps, self.atol = inputs, steps, atol
        self.wants = [
            np.asarray(w, np.float32) if stored(w).dtype == np.float64 else w
            for w in (want if isinstance(want, list) else [want])
        ]

    def compare(self, got, want, where):
        label = f"{where}: {self.layer}"
        assert (got.shape, got.dtype) == (want.shape, want.dtype), label
        if want.dtype.kind == "f":
            slack = 2e-3 if want.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(got, want, rtol=slack, atol=max(self.atol, slack), err_msg=label)
        elif self.steps:
            np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=self.steps, err_msg=label)
        else:
            np.testing.assert_array_equal(got, want, err_msg=label)


def graph_of(cases):
    graph, arrays = {"inputs": [], "layers": [], "outputs": []}, []

    def operand(value):
        if not isinstance(value, np.ndarray | Quantized):
            return value
        name = f"x{len(arrays)}"
        graph["inputs"].append({"name": name, "shape": stored(value).shape, **encoding(value)})
        arrays.append(stored(value))
        return name

    for i, case in enumerate(cases):
        outputs = [{"name": f"y{i}_{j}", **encoding(want)} for j, want in enumerate(case.wants)]
        graph["layers"].append({**case.layer, "inputs": list(map(operand, case.inputs)), "outputs": outputs})
        graph["outputs"] += [output["name"] for output in outputs]
    return graph, arrays


def check(ulna, cases):
    """On the reference and on this CPU's kernels, which must also agree on every quantized bit."""
    cases = list(cases)
    wants = [(i, case, want) for i, case in enumerate(cases) for want in case.wants]
    results = {backend: ulna.run(*graph_of(cases), backend=backend) for backend in ("reference", BACKEND)}
    for backend, outputs in results.items():
        for (i, case, want), got, oracle in zip(wants, outputs, results["reference"], strict=True):
            case.compare(got, stored(want), f"case {i} on {backend}")
            if isinstance(want, Quantized):
                np.testing.assert_array_equal(got, oracle, err_msg=f"case {i}: {case.layer}")


def refusal(ulna, kind, *inputs, want=None, **params):
    """Why a graph of this one layer fails. Its output is like its first input, or like `want`."""
    return ulna.refusal(*graph_of([Case(kind, *inputs, want=inputs[0] if want is None else want, **params)]))
