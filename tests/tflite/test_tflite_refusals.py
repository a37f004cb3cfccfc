"""Models that are malformed, or that need what Ulna lacks, get one message with the file and the cause."""

import numpy as np
import pytest
from tflite_builder import Model, ints, noise, one_operator, options


def cause(ulna, folder, model):
    path = model.save(folder)
    message = ulna.refusal(path, model.samples)
    assert str(path) in message
    return message


def chain(*names):
    model = Model()
    x = model.input(noise(3))
    for name in names:
        x = model.op(name, [x])
    return model.output(x)


def test_every_missing_operator_is_named_once(ulna, tmp_path):
    model = chain("UNIQUE", "ABS", "MyOperator", "UNIQUE", "Tab\tname", "NEG")
    model.model.operatorCodes[-1].builtinCode = 9999
    message = cause(ulna, tmp_path, model)
    assert message.endswith("unsupported operators: UNIQUE, MyOperator, Tab?name, builtin operator 9999")


def test_a_long_list_of_missing_operators_says_that_it_is_cut_short(ulna, tmp_path):
    assert "and more" in cause(ulna, tmp_path, chain(*(f"Operator{i}" for i in range(300))))


def test_a_custom_operator_is_not_taken_for_the_builtin_of_its_name(ulna, tmp_path):
    model = chain("Custom")
    model.model.operatorCodes[0].customCode = "ABS"
    assert cause(ulna, tmp_path, model).endswith("unsupported operator: ABS")


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        (["edgetpu-custom-op"], "Edge TPU build"),
        (["ethos-u"], "Vela"),
        (["FlexErf", "FlexRoll"], "Flex build"),
    ],
)
def test_builds_for_other_runtimes_are_named(ulna, tmp_path, names, advice):
    message = cause(ulna, tmp_path, chain(*names))
    assert message.count(advice) == 1
    assert all(name in message for name in names)


def changed(change):
    model = one_operator("ADD", [noise(3), noise(3)], settings=options("Add"), constants=[1])
    change(model.model, model.table.tensors, model.table.operators[0])
    return model


def calling_itself(name, settings):
    model = Model()
    inner = model.subgraph()
    for subgraph in model, inner:
        condition = subgraph.input(np.array([True]))
        subgraph.output(subgraph.op(name, [condition] * (2 if name == "IF" else 1), "bool", settings))
    return model


def nested_branches(depth, spare_bytes=0):
    """Each level has the next as both of its branches."""
    model = Model()
    model.buffer(bytes(spare_bytes))
    levels = [model, *(model.subgraph() for _ in range(depth))]
    for level in levels:
        x = level.input(np.array([True]))
        below = options("If", thenSubgraphIndex=level.index + 1, elseSubgraphIndex=level.index + 1)
        for _ in range(4 if level.index < depth else 0):
            x = level.op("IF", [x, x], "bool", below)
        level.output(x)
    return model


def long_name_in_nested_branches():
    model = nested_branches(5)
    model.model.subgraphs[-1].tensors[0].name = "n" * 50_000
    return model


def branch_of_another_type():
    model = one_operator(
        "IF", [np.array([True]), noise(3)], settings=options("If", thenSubgraphIndex=1, elseSubgraphIndex=1)
    )
    branch = model.subgraph()
    branch.output(branch.input(ints(1, 2, 3)))
    return model


def many_names_for_one_buffer():
    """Each tensor would need a copy of its own, as each takes another part of the buffer."""
    model = Model()
    buffer = model.buffer(bytes(1 << 16))
    return model.output(*(model.tensor("int8", [size], buffer=buffer) for size in range(1, 100)))


def huge_state():
    model = Model()
    return model.output(*(model.tensor("float32", [1 << 30, 4], isVariable=True) for _ in range(2)))


class LaterAddOptionsT:
    """AddOptions as a later schema might have them, with a third field."""

    def Pack(self, builder):
        builder.StartObject(3)
        builder.PrependInt32Slot(2, 1, 0)
        return builder.EndObject()


FAULTS = {
    "schema has version 4": lambda: changed(lambda model, tensors, op: setattr(model, "version", 4)),
    "there is no subgraph 0": lambda: changed(lambda model, tensors, op: model.subgraphs.clear()),
    "there is no operator code 1": lambda: changed(lambda model, tensors, op: setattr(op, "opcodeIndex", 1)),
    "there is no tensor 9": lambda: changed(lambda model, tensors, op: setattr(op, "inputs", [0, 9])),
    "there is no buffer 7": lambda: changed(lambda model, tensors, op: setattr(tensors[1], "buffer", 7)),
    "(ADD): input 1 is missing": lambda: changed(lambda model, tensors, op: setattr(op, "inputs", [0, -1])),
    "it has 0 outputs, expected 1": lambda: changed(lambda model, tensors, op: op.outputs.clear()),
    "'t2' is read before": lambda: changed(lambda model, tensors, op: setattr(op, "inputs", [0, 2])),
    "the model has no outputs": lambda: changed(
        lambda model, tensors, op: model.subgraphs[0].outputs.clear()
    ),
    "12 bytes of data, but shape [3, 2] needs 24": lambda: changed(
        lambda model, tensors, op: tensors[1].shape.append(2)
    ),
    "9 axes, more than 8": lambda: changed(lambda model, tensors, op: tensors[0].shape.extend([1] * 8)),
    "its type 99 is unknown": lambda: changed(lambda model, tensors, op: setattr(tensors[0], "type", 99)),
    "ADD (on STRING tensors)": lambda: changed(lambda model, tensors, op: setattr(tensors[0], "type", 5)),
    "ADD (with a fused activation": lambda: changed(
        lambda model, tensors, op: setattr(op.builtinOptions, "fusedActivationFunction", 5)
    ),
    "ADD (version 99; Ulna knows up to": lambda: changed(
        lambda model, tensors, op: setattr(model.operatorCodes[0], "version", 99)
    ),
    "ADD (with unknown option 2)": lambda: changed(
        lambda model, tensors, op: setattr(op, "builtinOptions", LaterAddOptionsT())
    ),
    "MUL (with options of type 11, which are another": lambda: one_operator(
        "MUL", [noise(3), noise(3)], settings=options("Add", fusedActivationFunction=1)
    ),
    "MIRROR_PAD (with an unknown mode)": lambda: one_operator(
        "MIRROR_PAD", [noise(3), ints([1, 1])], settings=options("MirrorPad", mode=2)
    ),
    "MAX_POOL_2D (with an unknown kind of padding)": lambda: one_operator(
        "MAX_POOL_2D", [noise(1, 2, 2, 1)], settings=options("Pool2D", padding=2)
    ),
    "FULLY_CONNECTED (with the option quant_spec)": lambda: one_operator(
        "FULLY_CONNECTED", [noise(1, 2), noise(2, 2)], settings=options("FullyConnected", quantSpec=[1])
    ),
    "TFLite_Detection_PostProcess (with unknown option 'soft_nms')": lambda: one_operator(
        "TFLite_Detection_PostProcess", [noise(1, 1, 4)] * 3, ["float32"] * 4, {"_note": 1, "soft_nms": True}
    ),
    "(resize): it has FP64 tensors": lambda: one_operator(
        "RESIZE_BILINEAR", [noise(1, 2, 2, 1, dtype="float64"), ints(4, 4)], "float64"
    ),
    "ARG_MAX (with an axis that is not a constant": lambda: one_operator(
        "ARG_MAX", [noise(3), ints(0)], "int32"
    ),
    "a stride of 0": lambda: one_operator("MAX_POOL_2D", [noise(1, 2, 2, 1)], settings=options("Pool2D")),
    "expected a power of two": lambda: one_operator(
        "RFFT2D", [noise(1, 6), ints(1, 6)], "complex64", None, [1]
    ),
    "(IF): subgraphs call themselves": lambda: calling_itself("IF", options("If", thenSubgraphIndex=1)),
    "subgraphs call themselves": lambda: calling_itself(
        "STABLEHLO_COMPOSITE", options("StableHLOComposite", decompositionSubgraphIndex=1)
    ),
    "nest more than 16 deep": lambda: nested_branches(17),
    "more than 1048576 tensors": lambda: nested_branches(15, spare_bytes=2**18),
    "for each byte of the file": lambda: nested_branches(15),
    "subgraphs unfold to more than": long_name_in_nested_branches,
    "input 0 of its subgraph is INT32, expected FP32": branch_of_another_type,
    "the same data too many times": many_names_for_one_buffer,
    "[1073741824, 4]": huge_state,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault(ulna, tmp_path, fault):
    assert fault in cause(ulna, tmp_path, FAULTS[fault]())
