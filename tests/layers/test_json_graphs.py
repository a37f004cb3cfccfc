"""The JSON graph format, as people write it."""

import json
import re

import numpy as np
import pytest
from harness.program import ROOT

X = {"name": "x", "shape": [2]}
x = np.float32([-1, 2])


def graph(*layers, inputs=(X,), outputs=("y",), **more):
    return {"inputs": inputs, "layers": layers, "outputs": outputs, **more}


def layer(kind, *inputs, output="y", **params):
    return {"type": kind, "inputs": inputs, "outputs": [output], **params}


def saved(tmp_path, data):
    path = tmp_path / "graph.json"
    path.write_bytes(data)
    return path


def test_the_manuals_examples_run(ulna, tmp_path):
    examples = re.findall(r"```json\n(.*?)```", (ROOT / "docs" / "json-graphs.md").read_text(), re.DOTALL)
    assert len(examples) >= 3
    for example in examples:
        assert ulna.json("bench", saved(tmp_path, example.encode()), "--runs", 1, "--json")["runs"] == 1


def test_a_file_as_windows_and_python_save_it(ulna, tmp_path):
    text = """{"Ulna_Graph": 1, "comment": "NaN 12345678901234567890 \\" stay text",
      "INPUTS": [{"Name": "x", "dataType": "float32 ", " shape ": [2]}],
      "layers": [{"type": "ElementwiseBinary", "Function": " MUL", "inputs": ["x", 3], "outputs": ["y"],
                  "clamp": [0, Infinity], "comment": "why"}],
      "outputs": ["y"]}
    """
    path = saved(tmp_path, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert ulna.run(path, [x])[0].tolist() == [0, 6]


def test_constants_are_exact(ulna):
    integers = [2**63 - 1, -(2**63), 2**53 + 1]
    constants = [
        {"name": "a", "datatype": "INT64", "data": integers},
        {"name": "b", "datatype": "INT64", "shape": [1, 3], "data": list(map(str, integers))},
        {"name": "c", "data": [[0.1, "-Infinity"], [float("inf"), 10**20]]},
        {"name": "d", "datatype": "bool", "data": True},
    ]
    a, b, c, d = ulna.run(graph(inputs=[], constants=constants, outputs=list("abcd")))
    assert a.tolist() == integers
    assert b.tolist() == [integers]
    assert c.tolist() == np.float32([[0.1, -np.inf], [np.inf, 1e20]]).tolist()
    assert d.tolist() is True


def test_outputs_follow_the_first_input_or_the_layers_nature(ulna):
    model = graph(
        layer("neg", "x", output={"name": "a", "zero_point": 0}),
        layer("dequantize", "a", output="b"),
        layer("less", "b", 0, output="c"),
        layer("select", "c", 7, "b", output="d"),
        layer("arg_max", "x", output="e"),
        layer("cast", "x", output={"name": "f", "datatype": "INT32"}),
        layer("add", "f", 1, output="g"),
        inputs=[X | {"datatype": "INT8", "scale": 0.5, "zero_point": 2}],
        outputs=list("abcdeg"),
    )
    got = [(y.dtype.name, y.tolist()) for y in ulna.run(model, [np.int8([0, 6])])]
    assert got == [
        ("int8", [2, -4]),
        ("float32", [1, -2]),
        ("bool", [False, True]),
        ("float32", [1, 7]),
        ("int64", 1),
        ("int32", [1, 7]),
    ]


def test_free_axes(ulna):
    model = graph(layer("sum", "x", [1]), inputs=[{"name": "x", "shape": [-1, None]}])
    for shape in [(1, 3), (4, 2)]:
        assert ulna.run(model, [np.ones(shape, np.float32)])[0].tolist() == [shape[1]] * shape[0]


def test_branches_and_loops(ulna):
    def part(*layers, inputs=("v",), outputs=("y",)):
        return graph(*layers, inputs=inputs, outputs=outputs)

    doubling = {
        "condition": part(layer("sum", "v", output="s"), layer("less", "s", 20)),
        "body": part(layer("mul", "v", 2)),
    }
    model = graph(
        layer(
            "if",
            "flag",
            "x",
            output="a",
            **{"then": part(layer("neg", "v")), "else": part(layer("abs", "v"))},
        ),
        layer("while", "x", output="b", **doubling),
        {"type": "switch", "inputs": ["x", "flag"], "outputs": ["no", "yes"]},
        layer("square", "yes", output="squared"),
        {"type": "merge", "inputs": ["no", "squared"], "outputs": ["c", "d"]},
        inputs=[X, {"name": "flag", "datatype": "BOOL", "shape": []}],
        outputs=list("abcd"),
    )
    for flag, want in [(True, [[1, -2], [-32, 64], [1, 4], 1]), (False, [[1, 2], [-32, 64], [-1, 2], 0])]:
        assert [y.tolist() for y in ulna.run(model, [x, np.array(flag)])] == want


def test_state_starts_at_its_data_or_at_zero_and_is_hidden(ulna):
    state = [
        {"name": "s", "shape": [2], "data": [10, 20], "next": "y"},
        {"name": "t", "shape": [2], "next": "x"},
    ]
    model = graph(layer("add", "x", "s", output="a"), layer("add", "a", "t"), state=state)
    assert [y.tolist() for y in ulna.run(model, [x])] == [[9, 22]]


def test_a_long_chain(ulna):
    layers = [layer("add", f"t{i}", 1, output=f"t{i + 1}") for i in range(5000)]
    model = graph(*layers, inputs=[X | {"name": "t0"}], outputs=["t5000"])
    assert ulna.run(model, [x])[0].tolist() == [4999, 5002]


def nested(depth):
    inner = nested(depth - 1) if depth else graph(inputs=["x"], outputs=["x"])
    return graph(layer("while", "x", condition=inner, body={}))


MISTAKES = [
    (graph(layer("relu", "x"), layres=[]), "unknown key 'layres'"),
    (graph(layer("softmax", "x", axes=1)), "layers[0] (softmax): unknown key 'axes', expected type, name"),
    (graph(layer("softmax", "x", layout="NCHW")), "unknown key 'layout'"),
    (graph(layer("softmax", "x", axis=0, Axis=0)), "'axis' is given twice"),
    (graph(layer("softmax", "x", axis=0.5)), "'axis': got 0.5, expected a whole number"),
    (graph(layer("pooling2d", "x", window=[1, 1, 1])), "'window': got a list of 3, expected a list of 2"),
    (graph(layer("pooling2d", "x", algorithm="median")), 'got "median", expected max, average or l2'),
    (graph(layer("relu6", "x", b=7)), "'relu6' already fixes 'b'"),
    (graph(layer("frobnicate", "x")), "unknown type 'frobnicate'"),
    (graph(layer("relu", "z")), "no input, constant or earlier layer gives 'z'"),
    (graph(layer("relu", "x", output="x")), "'x' is taken"),
    (graph(layer("add", "x")), "input 1 is missing"),
    (graph(layer("add", "x", [[1], [2, 3]])), "expected a list as long as the first"),
    (graph(layer("add", "x", 1e39)), "fits FP32"),
    (
        graph(layer("add", "x", {"datatype": "UINT8", "data": 256})),
        "got 256, expected a whole number from 0 to 255",
    ),
    (graph(layer("add", "x", {"shape": [10**4] * 2, "data": [1]})), "or a flat list of 100000000"),
    (graph(layer("add", "x", 1), inputs=[X | {"datatype": "INT8", "scale": 1}]), "beside a quantized input"),
    (graph(inputs=[X | {"datatype": "INT8", "scale": [1, 2, 3]}], outputs=["x"]), "3 scales along axis 0"),
    (graph(inputs=[{"name": "x"}]), "inputs[0] (x): 'shape': got nothing"),
    (graph(layer("if", "x")), "'then': got nothing"),
    (graph(ulna_graph=2), "of format 2"),
    (nested(20), "nest more than 16 deep"),
]


@pytest.mark.parametrize(("model", "cause"), MISTAKES, ids=[cause for _, cause in MISTAKES])
def test_a_mistake_is_named(ulna, model, cause):
    assert cause in ulna.refusal(model, [x])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"ulna_graph": 1,\n "inputs": [],\n}', "line 3"),
        (b'{"ulna_graph": 1} and more', "near 'and more'"),
        (b'{"ulna_graph": 1, "inputs": [{"name": "x', "malformed JSON"),
        (json.dumps({"ulna_graph": 1}).encode("utf-16"), "UTF-16"),
        (b'{"architectures": ["BertModel"]}', 'no "ulna_graph"'),
    ],
)
def test_a_broken_file_is_named(ulna, tmp_path, data, cause):
    assert cause in ulna.refusal(saved(tmp_path, data))


def test_float64_constants_keep_their_digits_and_parameters_may_not_lose_any(ulna):
    wide = {"inputs": [X | {"datatype": "FP64"}]}
    [y] = ulna.run(graph({"type": "add", "inputs": ["x", 0.1], "outputs": ["y"]}, **wide), [x])
    assert y.tolist() == [-1 + 0.1, 2 + 0.1]
    linear = {"type": "linear", "inputs": ["x"], "outputs": ["y"], "a": 0.5, "b": 0.1}
    assert "0.1 would lose digits" in ulna.refusal(graph(linear, **wide), [x])
