"""Graphs of any size, in the shapes that tempt an algorithm to be quadratic, written in each model format."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from harness.protobuf import field as message

SHAPE = (1, 4, 4, 4)  # The same with channels first and last.


@dataclass
class Network:
    """Each layer is (kind, inputs, output), and its tensors have SHAPE until they are joined."""

    inputs: list[str] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    layers: list[tuple[str, list[str], str]] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def input(self) -> str:
        self.inputs.append(f"x{len(self.inputs):06}")
        return self.inputs[-1]

    def constant(self, *shape: int) -> str:
        name = f"c{len(self.constants):06}"
        self.constants[name] = np.full(shape, 0.1 + len(self.constants) / 2**20, np.float32)
        return name

    def layer(self, kind: str, *inputs: str) -> str:
        self.layers.append((kind, list(inputs), f"t{len(self.layers):06}"))
        return self.layers[-1][2]

    def line(self, x: str, count: int, step: Callable[[str], str]) -> list[str]:
        return [x := step(x) for _ in range(count)]

    def squash(self, x: str) -> str:
        return self.layer("tanh", x)

    def scale(self, x: str) -> str:
        return self.layer("mul", x, self.constant(4))

    def convolve(self, x: str) -> str:
        return self.layer("conv", x, self.constant(4, 4))


def chain(net: Network, size: int) -> list[str]:
    return net.line(net.input(), size // 2, lambda x: net.squash(net.scale(x)))[-1:]


def fan(net: Network, size: int) -> list[str]:
    x = net.convolve(net.input())
    return [net.layer("concat", *(net.scale(x) for _ in range(size)))]


def twins(net: Network, size: int) -> list[str]:
    x = net.input()
    return [net.layer("concat", *(net.squash(x) for _ in range(size)))]


def ladder(net: Network, size: int) -> list[str]:
    return net.line(net.input(), size // 3, lambda x: net.layer("add", x, net.squash(net.convolve(x))))[-1:]


def skips(net: Network, size: int) -> list[str]:
    """As in a U-Net: half of the tensors are alive together."""
    down = net.line(net.input(), size // 2, net.squash)
    return net.line(down[-1], size // 2, lambda x: net.layer("add", x, down.pop()))[-1:]


def weights(net: Network, size: int) -> list[str]:
    return net.line(net.input(), size, net.convolve)[-1:]


def shared(net: Network, size: int) -> list[str]:
    """Every layer reads the same weights, or the same input."""
    first, kernel = net.input(), net.constant(4, 4)
    return net.line(first, size // 2, lambda x: net.layer("add", net.layer("conv", x, kernel), first))[-1:]


def folded(net: Network, size: int) -> list[str]:
    return [net.layer("add", net.input(), net.line(net.constant(4), size, net.scale)[-1])]


def wrapped(net: Network, size: int) -> list[str]:
    """With channels first, a transpose must travel the whole way."""
    return [net.convolve(net.line(net.convolve(net.input()), size, net.squash)[-1])]


def ports(net: Network, size: int) -> list[str]:
    return [net.squash(net.convolve(net.input())) for _ in range(size // 2)]


def taps(net: Network, size: int) -> list[str]:
    """Every other layer is an output that the optimizer renames."""
    return [net.layer("identity", x) for x in net.line(net.input(), size // 2, net.squash)]


def aliases(net: Network, size: int) -> list[str]:
    """All outputs turn out to be one tensor."""
    return net.line(net.convolve(net.input()), size, lambda x: net.layer("identity", x))


GRAPHS = [chain, fan, twins, ladder, skips, weights, shared, folded, wrapped, ports, taps, aliases]


def json_graph(layers: list[dict[str, Any]], *inputs: dict[str, Any], **more: object) -> bytes:
    """From the input x to the last layer's output."""
    ends = {"inputs": [{"name": "x", "shape": [4]}, *inputs], "outputs": layers[-1]["outputs"]}
    return json.dumps({"ulna_graph": 1, **ends, "layers": layers, **more}).encode()


def tanh_line(count: int, prefix: str) -> dict[str, Any]:
    names = ["v", *(f"{prefix}{i:06}" for i in range(count))]
    layers = [{"type": "tanh", "inputs": [x], "outputs": [y]} for x, y in pairwise(names)]
    return {"inputs": ["v"], "layers": layers, "outputs": names[-1:]}


def parts(size: int) -> bytes:
    """Layers with as many outputs and inputs."""
    cut, bent = ([f"{letter}{i:06}" for i in range(size)] for letter in "pq")
    layers: list[dict[str, Any]] = [
        {"type": "tile", "inputs": ["x", [size]], "outputs": ["long"]},
        {"type": "split", "inputs": ["long"], "outputs": cut},
        *({"type": "tanh", "inputs": [p], "outputs": [q]} for p, q in zip(cut, bent, strict=True)),
        {"type": "stack", "inputs": bent, "outputs": ["y"]},
    ]
    return json_graph(layers)


def branches(size: int) -> bytes:
    """Many short ones on one condition."""
    names = ["x", *(f"t{i:06}" for i in range(size))]
    sides = {"then": tanh_line(1, "a"), "else": tanh_line(2, "b")}
    layers = [{"type": "if", "inputs": ["c", x], "outputs": [y], **sides} for x, y in pairwise(names)]
    return json_graph(layers, {"name": "c", "datatype": "BOOL", "shape": []})


def long_sides(size: int) -> bytes:
    sides = {"then": tanh_line(size, "a"), "else": tanh_line(size, "b")}
    layer = {"type": "if", "inputs": ["c", "x"], "outputs": ["y"], **sides}
    return json_graph([layer], {"name": "c", "datatype": "BOOL", "shape": []})


def states(size: int) -> bytes:
    names = ["x", *(f"t{i:06}" for i in range(size))]
    layers = [{"type": "add", "inputs": [x, f"last_{y}"], "outputs": [y]} for x, y in pairwise(names)]
    return json_graph(layers, state=[{"name": f"last_{y}", "shape": [4], "next": y} for y in names[1:]])


JSON_GRAPHS = [parts, branches, states]


def as_json(net: Network) -> bytes:
    extras: dict[str, dict[str, Any]] = {"conv": {"type": "convolution2d"}, "concat": {"axis": 1}}
    graph = {
        "ulna_graph": 1,
        "inputs": [{"name": name, "shape": [-1, *SHAPE[1:]]} for name in net.inputs],
        "constants": [
            {"name": name, "shape": [4, 1, 1, 4] if array.ndim == 2 else [4], "data": array.ravel().tolist()}
            for name, array in net.constants.items()
        ],
        "layers": [
            {"type": kind, "inputs": inputs, "outputs": [output], **extras.get(kind, {})}
            for kind, inputs, output in net.layers
        ],
        "outputs": net.outputs,
    }
    return json.dumps(graph).encode()


def repeated(number: int, values: Any) -> bytes:
    return b"".join(message(number, value) for value in values)


def as_onnx(net: Network) -> bytes:
    """With channels first."""
    shape = repeated(1, (message(1, length) for length in SHAPE))
    float_tensor = message(2, message(1, message(1, 1) + message(2, shape)))
    axis = message(5, message(1, "axis") + message(3, 1) + message(20, 2))
    nodes = (
        repeated(1, inputs) + message(2, output) + message(4, kind.title()) + axis * (kind == "concat")
        for kind, inputs, output in net.layers
    )
    constants = (
        repeated(1, (*array.shape, 1, 1)) + message(2, 1) + message(8, name) + message(9, array.tobytes())
        for name, array in net.constants.items()
    )
    graph = repeated(1, nodes) + repeated(5, constants)
    graph += repeated(11, (message(1, name) + float_tensor for name in net.inputs))
    graph += repeated(12, (message(1, name) for name in net.outputs))
    return message(1, 8) + message(7, graph) + message(8, message(2, 18))


def as_graphdef(net: Network) -> bytes:
    def node(name: str, operator: str, inputs: list[str], **attributes: bytes) -> bytes:
        pairs = (message(1, key) + message(2, value) for key, value in attributes.items())
        return message(1, name) + message(2, operator) + repeated(3, inputs) + repeated(5, pairs)

    def shape(*lengths: int) -> bytes:
        return repeated(2, (message(1, length) for length in lengths))

    def constant(name: str, datatype: int, lengths: tuple[int, ...], data: bytes) -> bytes:
        value = message(1, datatype) + message(2, shape(*lengths)) + message(4, data)
        return node(name, "Const", [], value=message(8, value))

    window = {"strides": message(1, repeated(3, [1] * 4)), "padding": message(2, "SAME")}
    nodes = [constant("axis", 3, (), np.int32(1).tobytes())]
    nodes += [
        node(x, "Placeholder", [], dtype=message(6, 1), shape=message(7, shape(*SHAPE))) for x in net.inputs
    ]
    nodes += [constant(name, 1, (1, 1, *a.shape), a.tobytes()) for name, a in net.constants.items()]
    for kind, inputs, output in net.layers:
        if kind == "concat":
            nodes.append(node(output, "ConcatV2", [*inputs, "axis"]))
        else:
            nodes.append(
                node(output, "Conv2D", inputs, **window)
                if kind == "conv"
                else node(output, kind.title(), inputs)
            )
    # What nothing reads is an output.
    nodes += [node(f"{name}_out", "Identity", [name]) for name in net.outputs]
    return repeated(1, nodes)


def as_tflite(net: Network) -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def table(kind: str, **fields: object) -> Any:
        made = getattr(schema, f"{kind}T")()
        vars(made).update(fields)
        return made

    operators = {
        "tanh": ("TANH", None),
        "add": ("ADD", None),
        "mul": ("MUL", None),
        "identity": ("CAST", None),
        "concat": ("CONCATENATION", table("ConcatenationOptions", axis=1)),
        "conv": ("CONV_2D", table("Conv2DOptions", strideW=1, strideH=1)),
    }
    buffers = [
        table("Buffer"),
        *(table("Buffer", data=a.view(np.uint8).ravel()) for a in net.constants.values()),
    ]
    tensors = [
        table("Tensor", name=name, shape=[4, 1, 1, 4] if array.ndim == 2 else [4], buffer=i + 1)
        for i, (name, array) in enumerate(net.constants.items())
    ]
    tensors += [table("Tensor", name=name, shape=SHAPE) for name in net.inputs]
    tensors += [table("Tensor", name=output) for _, _, output in net.layers]
    index = {tensor.name: i for i, tensor in enumerate(tensors)}
    layers = [
        table(
            "Operator",
            opcodeIndex=list(operators).index(kind),
            inputs=[index[name] for name in inputs],
            outputs=[index[output]],
            builtinOptions=operators[kind][1],
            builtinOptionsType=getattr(schema.BuiltinOptions, type(operators[kind][1]).__name__[:-1], 0),
        )
        for kind, inputs, output in net.layers
    ]
    ends = {"inputs": [index[x] for x in net.inputs], "outputs": [index[y] for y in net.outputs]}
    codes = [getattr(schema.BuiltinOperator, name) for name, _ in operators.values()]
    model = table(
        "Model",
        version=3,
        operatorCodes=[table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in codes],
        subgraphs=[table("SubGraph", tensors=tensors, operators=layers, **ends)],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


WRITERS = {"json": as_json, "onnx": as_onnx, "pb": as_graphdef, "tflite": as_tflite}


def model_bytes(graph: Callable[[Network, int], list[str]], size: int, ending: str) -> bytes:
    """A model file of about `size` layers."""
    net = Network()
    net.outputs = graph(net, size)
    return WRITERS[ending](net)
