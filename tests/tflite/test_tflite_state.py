"""Subgraphs, variables and the recurrent operators, against LiteRT."""

import numpy as np
import pytest
from tflite_builder import Model, assert_like_litert, assert_same, ints, noise, options

f32, i32 = np.float32, np.int32
RELU, TANH = 1, 4
BATCH, STEPS, DEPTH, UNITS = 2, 5, 3, 4


def add_loop(model, x, turns):
    """Each turn doubles the length of x."""
    condition, body = model.subgraph(), model.subgraph()
    count, _ = condition.input(i32(0)), condition.input(noise(1))
    condition.output(condition.op("GREATER", [count, i32(0)], "bool"))
    count, values = body.input(i32(0)), body.input(noise(1))
    joined = body.op("CONCATENATION", [values, body.op("SIN", [values])], settings=options("Concatenation"))
    body.output(body.op("SUB", [count, i32(1)], "int32", options("Sub")), joined)
    settings = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    return model.op("WHILE", [turns, x], ["int32", "float32"], settings)


@pytest.mark.parametrize("turns", [0, 1, 4])
def test_loop_whose_values_grow(ulna, tmp_path, turns):
    model = Model()
    model.output(*add_loop(model, model.input(noise(3)), model.input(i32(turns))))
    assert_like_litert(ulna, tmp_path, model)


@pytest.mark.parametrize("choice", [False, True])
def test_branch_used_twice(ulna, tmp_path, choice):
    model = Model()
    branches = model.subgraph(), model.subgraph()
    for branch, name in zip(branches, ("EXP", "NEG"), strict=True):
        branch.output(branch.op(name, [branch.input(noise(3))]))
    condition, x = model.input(np.array([choice])), model.input(noise(3))
    x = model.op("IF", [condition, x], settings=options("If", thenSubgraphIndex=1, elseSubgraphIndex=2))
    x = model.op("IF", [condition, x], settings=options("If", thenSubgraphIndex=2, elseSubgraphIndex=1))
    assert_like_litert(ulna, tmp_path, model.output(x))


def test_composite_is_inlined_at_each_use(ulna, tmp_path):
    model = Model()
    parts = model.subgraph()
    parts.output(
        parts.op("MUL", [parts.op("TANH", [parts.input(noise(3))]), noise(3)], settings=options("Mul"))
    )
    settings = options("StableHLOComposite", name="test.scaled_tanh", decompositionSubgraphIndex=parts.index)
    x = model.input(noise(3, seed=1))
    for _ in range(2):
        x = model.op("STABLEHLO_COMPOSITE", [x], settings=settings)
    want = np.tanh(np.tanh(model.samples[0]) * noise(3)) * noise(3)
    assert_same(ulna.run(model.output(x).save(tmp_path), model.samples), [want])


def handle(subgraph, name):
    return subgraph.op("VAR_HANDLE", [], "resource", options("VarHandle", sharedName=name))


def streaming_model(initial_type):
    """Keeps the last three values of x, and scales them by a variable that is never assigned again."""
    model = Model()
    start = model.subgraph()
    for name, values in (("history", [1, 2, 3]), ("gain", [2, 4, 8, 16])):
        value = start.constant(np.array(values, initial_type))
        value = value if initial_type == "float32" else start.op("DEQUANTIZE", [value])
        start.op("ASSIGN_VARIABLE", [handle(start, name), value], [])
    model.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    history = handle(model, "history")
    past = model.op("READ_VARIABLE", [history], model.tensor("float32", [3]))
    joined = model.op("CONCATENATION", [past, model.input(f32([7]))], settings=options("Concatenation"))
    model.op("ASSIGN_VARIABLE", [history, model.op("SLICE", [joined, ints(1), ints(3)])], [])
    gain = model.op("READ_VARIABLE", [handle(model, "gain")], model.tensor("float32", [4]))
    after = model.op("READ_VARIABLE", [handle(model, "history")], model.tensor("float32", [3]))
    return model.output(model.op("MUL", [joined, gain], settings=options("Mul")), after)


def read(subgraph, variable):
    return subgraph.op("READ_VARIABLE", [variable], subgraph.tensor("float32", [2]))


def variables_in_subgraphs():
    """A loop adds `step` to `total` three times, and after the second a branch squares the total."""
    model = Model()
    start, condition, body, square, keep = (model.subgraph() for _ in range(5))
    for name in "total", "step":
        start.op("ASSIGN_VARIABLE", [handle(start, name), f32([1, 2])], [])
    square.op(
        "ASSIGN_VARIABLE",
        [handle(square, "total"), square.op("SQUARE", [read(square, handle(square, "total"))])],
        [],
    )
    for branch in square, keep:
        branch.output(branch.op("ABS", [branch.input(f32([0, 0]))]))

    def loop_inputs(subgraph):
        return subgraph.input(i32(0)), subgraph.input(i32(0), dtype="resource"), subgraph.input(f32([0, 0]))

    condition.output(condition.op("LESS", [loop_inputs(condition)[0], i32(3)], "bool"))
    turn, total, x = loop_inputs(body)
    step = body.op("MUL", [read(body, handle(body, "step")), x])
    body.op("ASSIGN_VARIABLE", [total, body.op("ADD", [read(body, total), step])], [])
    branches = options("If", thenSubgraphIndex=square.index, elseSubgraphIndex=keep.index)
    x = body.op("IF", [body.op("EQUAL", [turn, i32(1)], "bool"), x], body.tensor("float32", [2]), branches)
    body.output(body.op("ADD", [turn, i32(1)], "int32"), total, x)

    model.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    loop = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    inputs = [i32(0), handle(model, "total"), model.input(f32([-3, 5]))]
    model.op("WHILE", inputs, ["int32", "resource", "float32"], loop)
    return model.output(read(model, handle(model, "total")))


def state(model, *shape, dtype="float32", **fields):
    return model.tensor(dtype, shape, isVariable=True, **fields)


def rnn_inputs(model, seed):
    weights = [noise(UNITS, DEPTH, seed=seed), noise(UNITS, UNITS, seed=seed), noise(UNITS, seed=seed)]
    return [*weights, state(model, BATCH, UNITS)]


def lstm_weights(seed):
    shapes = [(UNITS, DEPTH)] * 4 + [(UNITS, UNITS)] * 4 + [(UNITS,)] * 7
    return [noise(*shape, seed=seed + i) for i, shape in enumerate(shapes)] + [None, None]


def sequence(model, time_major):
    return model.input(noise(STEPS, BATCH, DEPTH) if time_major else noise(BATCH, STEPS, DEPTH))


def rnn_step():
    model = Model()
    inputs = [model.input(noise(BATCH, DEPTH)), *rnn_inputs(model, 0)]
    return model.output(model.op("RNN", inputs, settings=options("RNN", fusedActivationFunction=RELU)))


def rnn_sequence(time_major):
    model = Model()
    settings = options("SequenceRNN", timeMajor=time_major, fusedActivationFunction=TANH)
    inputs = [sequence(model, time_major), *rnn_inputs(model, 0)]
    return model.output(model.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, settings=settings))


def lstm_sequence(activation):
    model = Model()
    inputs = [sequence(model, False), *lstm_weights(0), *(state(model, BATCH, UNITS) for _ in range(2))]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=activation)
    return model.output(model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, settings=settings))


def bidirectional(kind, time_major, merge):
    model = Model()
    if kind == "RNN":
        inputs = [*rnn_inputs(model, 0), *rnn_inputs(model, 1), *[None] * 3]
    else:
        states = [state(model, BATCH, UNITS) for _ in range(4)]
        inputs = [*lstm_weights(0), *lstm_weights(20), *states, *[None] * 9]
    settings = options(
        f"BidirectionalSequence{kind}", timeMajor=time_major, mergeOutputs=merge, fusedActivationFunction=TANH
    )
    inputs, outputs = [sequence(model, time_major), *inputs], ["float32"] * (1 if merge else 2)
    return model.output(*model.op(f"BIDIRECTIONAL_SEQUENCE_{kind}", inputs, outputs, settings))


def svdf():
    model = Model()
    inputs = [
        model.input(noise(BATCH, DEPTH)),
        noise(8, DEPTH),
        noise(8, 5),
        noise(4),
        state(model, BATCH, 40),
    ]
    return model.output(
        model.op("SVDF", inputs, settings=options("SVDF", rank=2, fusedActivationFunction=RELU))
    )


def integer_svdf():
    model = Model()
    inputs = [
        model.input(noise(BATCH, DEPTH, dtype="int8"), scale=0.01, zero_point=3),
        model.constant(noise(8, DEPTH, dtype="int8"), scale=0.005),
        model.constant(noise(8, 5, dtype="int16"), scale=0.01),
        model.constant(noise(4, dtype="int32") * 500, scale=0.01 * 2e-4),
        state(model, BATCH, 40, dtype="int16", scale=2e-4),
    ]
    y = model.tensor("int8", scale=0.02, zero_point=-10)
    return model.output(model.op("SVDF", inputs, y, options("SVDF", rank=2, fusedActivationFunction=RELU)))


STATEFUL = {
    "variables": lambda: streaming_model("float32"),
    "variables_with_computed_values": lambda: streaming_model("float16"),
    "variables_in_subgraphs": variables_in_subgraphs,
    "rnn": rnn_step,
    "rnn_sequence": lambda: rnn_sequence(False),
    "rnn_time_major": lambda: rnn_sequence(True),
    "lstm": lambda: lstm_sequence(TANH),
    "lstm_with_relu": lambda: lstm_sequence(RELU),
    "bidirectional_rnn": lambda: bidirectional("RNN", False, False),
    "bidirectional_rnn_merged": lambda: bidirectional("RNN", True, True),
    "bidirectional_lstm": lambda: bidirectional("LSTM", False, False),
    # Merged and batch-major, LiteRT itself goes wrong from the second sequence on.
    "bidirectional_lstm_merged": lambda: bidirectional("LSTM", True, True),
    "svdf": svdf,
    "integer_svdf": integer_svdf,
}


@pytest.mark.parametrize("case", STATEFUL)
def test_first_run(ulna, tmp_path, case):
    assert_like_litert(ulna, tmp_path, STATEFUL[case](), steps=1)
