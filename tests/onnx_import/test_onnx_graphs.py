"""What spans nodes: their order, branches, loops, functions, chosen outputs and metadata."""

import json

import numpy as np
import pytest
from onnx_models import (
    TensorProto,
    assert_agrees,
    assert_close,
    floats,
    graph,
    helper,
    ints,
    model,
    node,
    onnx,
    save,
)

X = floats(2, 3)


def branch(condition, then_nodes, else_nodes, output="y", constants=None):
    """Each side gives what its last node does."""
    then_branch = graph(then_nodes, constants=constants, outputs=then_nodes[-1].output[0])
    return node(
        "If",
        condition,
        output,
        then_branch=then_branch,
        else_branch=graph(else_nodes, outputs=else_nodes[-1].output[0]),
    )


def test_nodes_out_of_order(ulna):
    nodes = [node("Add", "a,b"), node("Neg", "a", "b"), node("Exp", "x", "a")]
    assert_close(ulna.run(save(ulna, model(nodes, {"x": X})), [X]), [np.zeros_like(X)])


def test_outputs_that_are_inputs_or_constants(ulna):
    proto = model([node("Identity", "x")], {"x": X}, {"c": ints(1, 2)}, "y,x,c")
    assert_close(ulna.run(save(ulna, proto), [X]), [X, X, ints(1, 2)])


def test_a_node_that_no_output_needs_does_not_count(ulna):
    proto = model([node("Det", "x", "unused"), node("Neg", "x")], {"x": X})
    assert_close(ulna.run(save(ulna, proto), [X]), [-X])


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_branches_read_outer_names(ulna, outer, inner):
    nested = branch("inner", [node("MatMul", "late,w", "a")], [node("Add", "x,scaled", "b")], "c")
    choice = branch(
        "outer",
        [node("Mul", "x,own", "scaled"), nested],
        [node("Concat", "x,late", "d", axis=0)],
        constants={"own": floats(3)},
    )
    inputs = {"x": X, "outer": outer, "inner": inner}
    assert_agrees(ulna, model([node("Exp", "x", "late"), choice], inputs, {"w": floats(3, 3)}), inputs)


def test_a_branch_may_come_before_what_it_reads(ulna):
    nodes = [branch("c", [node("Neg", "late", "a")], [node("Abs", "x", "b")]), node("Exp", "x", "late")]
    assert_close(ulna.run(save(ulna, model(nodes, {"x": X, "c": True})), [X, np.array(True)]), [-np.exp(X)])


@pytest.mark.parametrize("rows", [1, 4])
def test_a_branch_on_a_shape(ulna, rows):
    nodes = [node("Shape", "x", "rows", end=1), node("Equal", "rows,one", "single")]
    nodes.append(
        branch("single", [node("Squeeze", "x,zero", "a")], [node("ReduceSum", "x,zero", "b", keepdims=0)])
    )
    inputs = {"x": floats(rows, 3)}
    assert_agrees(ulna, model(nodes, inputs, {"one": ints(1), "zero": ints(0)}, shapes="free"), inputs)


@pytest.mark.parametrize(
    ("given", "limit"), [("limit,go", 3), ("limit,go", 100), ("limit,", 2), (",go", 0), ("limit,go", 0)]
)
def test_loop(ulna, given, limit):
    steps = [
        node("Cast", "i", "step", to=TensorProto.FLOAT),
        node("Add", "total,x", "next"),
        node("Mul", "next,step", "yielded"),
        node("Less", "i,five", "again"),
    ]
    body = graph(steps, {"i": np.int64(0), "went": True, "total": X}, outputs="again,next,yielded")
    inputs = {"x": X, "limit": np.int64(limit), "go": True}
    proto = model([node("Loop", f"{given},x", "y,all", body=body)], inputs, {"five": np.int64(5)}, "y,all")
    count = min(limit, 6) if "limit" in given else 6
    yields = np.float32([X * (i + 2) * i for i in range(count)]).reshape(
        count, *(X.shape if count else (0, 0))
    )
    assert_close(ulna.run(save(ulna, proto), inputs), [X * (count + 1), yields])


def test_functions_take_attributes_and_nest(ulna):
    leaky = node("LeakyRelu", "a", "b")
    leaky.attribute.append(
        helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT, ref_attr_name="slope")
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    slope = helper.make_attribute("slope", 0.25)
    inner = helper.make_function("local", "Leaky", ["a"], ["b"], [leaky], opsets, attribute_protos=[slope])
    body = [node("local.Leaky", "a", "b", slope=0.5), node("local.Leaky", "b", "c")]
    outer = helper.make_function("local", "Twice", ["a"], ["c"], body, opsets)
    proto = model(
        [node("local.Twice", "x", "a"), node("local.Twice", "a")], {"x": X}, functions=[inner, outer]
    )
    assert_close(ulna.run(save(ulna, proto), [X]), [np.where(X < 0, X / 64, X)])


def test_a_network_is_transposed_only_at_its_ends(ulna):
    nodes = [
        node("Conv", "x,w1", "a", pads=[1] * 4),
        node("BatchNormalization", "a,c,c,c,c", "b"),
        node("Relu", "b", "r"),
        node("MaxPool", "r", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("Resize", "p,,scales", "u"),
        node("Concat", "u,r", "j", axis=1),
        node("Conv", "j,w2", group=2),
    ]
    constants = {
        "w1": floats(4, 3, 3, 3),
        "c": abs(floats(4)) + 1,
        "w2": floats(6, 4, 1, 1),
        "scales": np.float32([1, 1, 2, 2]),
    }
    inputs = {"x": floats(1, 3, 8, 8)}
    path = assert_agrees(ulna, model(nodes, inputs, constants, shapes="free"), inputs, atol=1e-4)
    kinds = [layer["type"] for layer in ulna.profile(path, inputs)["layers"]]
    assert "transpose" not in kinds[1:-1]


def test_float16_is_computed_in_float32(ulna):
    x, weights = np.float16([[300, 400]]), np.float16([[300], [400]])
    proto = model([node("MatMul", "x,w", "squares"), node("Sqrt", "squares")], {"x": x}, {"w": weights})
    proto.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    assert_close(ulna.run(save(ulna, proto), [x]), [np.float16([[500]])])


def test_the_last_initializer_of_a_name_counts(ulna):
    proto = model([node("Neg", "c")], constants={"c": ints(1)})
    proto.graph.initializer.append(onnx.numpy_helper.from_array(ints(2), "c"))
    assert_close(ulna.run(save(ulna, proto)), [ints(-2)])


NAMES = ["person", 'Hoop\'s "net"', "bär 3", "a\\b\xad"]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("names", repr(dict(enumerate(NAMES)))),
        ("names", repr(NAMES)),
        ("labels", json.dumps(NAMES)),
        ("id2label", json.dumps({str(i): NAMES[i] for i in (2, 0, 3, 1)})),
    ],
    ids=["ultralytics", "python list", "json list", "json table"],
)
def test_labels_in_metadata(ulna, key, text):
    x = np.float32([[4, 3, 2, 1]])
    proto = model([node("Softmax", "x")], {"x": x})
    helper.set_model_props(proto, {"author": "nobody", key: text})
    answer = ulna.json("run", save(ulna, proto), *ulna.input_flags([x]))
    assert [entry["label"] for entry in answer["classes"]] == NAMES


@pytest.mark.parametrize("text", ["free text", "{0: 'a', 7: 'b'}", "{0: 'a", "\\"])
def test_metadata_that_is_no_list_of_labels_is_left_alone(ulna, text):
    x = np.float32([[2, 1]])
    proto = model([node("Softmax", "x")], {"x": x})
    helper.set_model_props(proto, {"names": text})
    assert "classes" not in ulna.json("run", save(ulna, proto), *ulna.input_flags([x]))
