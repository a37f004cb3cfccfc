"""RNN, GRU and LSTM against their formulas."""

import numpy as np
import pytest
from layer_cases import Case, check, constant, noise, refusal

BATCH, STEPS, DEPTH, UNITS = 3, 4, 5, 6
X, HIDDEN, CELL = noise(BATCH, STEPS, DEPTH), noise(BATCH, UNITS), noise(BATCH, UNITS, high=1)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def weights(gates):
    return noise(gates * UNITS, DEPTH) / 2, noise(gates * UNITS, UNITS) / 2, noise(gates * UNITS)


def rnn_step(x, hidden):
    w, r, bias = weights(1)
    return [np.tanh(w @ x + r @ hidden + bias)]


def gru_step(x, hidden):
    w, r, bias = weights(3)
    update, reset, _ = np.split(sigmoid(w @ x + r @ hidden + bias), 3)
    candidate = np.tanh(w @ x + r @ (reset * hidden) + bias)[2 * UNITS :]
    return [update * hidden + (1 - update) * candidate]


def lstm_step(x, hidden, cell):
    w, r, bias = weights(4)
    admit, forget, candidate, output = np.split(w @ x + r @ hidden + bias, 4)
    cell = sigmoid(forget) * cell + sigmoid(admit) * np.tanh(candidate)
    return [sigmoid(output) * np.tanh(cell), cell]


def unrolled(step, states, lengths, reverse):
    y, states = np.zeros((BATCH, STEPS, UNITS)), [state.astype(float) for state in states]
    for i, length in enumerate(lengths):
        for time in range(length)[:: -1 if reverse else 1]:
            for state, value in zip(states, step(X[i, time], *(state[i] for state in states)), strict=True):
                state[i] = value
            y[i, time] = states[0][i]
    return y, states


@pytest.mark.parametrize(
    ("kind", "gates", "step"), [("rnn", 1, rnn_step), ("gru", 3, gru_step), ("lstm", 4, lstm_step)]
)
def test_directions_layouts_and_lengths(ulna, kind, gates, step):
    cases, cell = [], [CELL] * (kind == "lstm")
    for lengths in None, np.int32([4, 0, 2]):
        for reverse, time_major in (False, False), (True, False), (True, True):
            y, states = unrolled(
                step, [HIDDEN, *cell], [STEPS] * BATCH if lengths is None else lengths, reverse
            )
            x, y = (sequence.swapaxes(0, int(time_major)) for sequence in (X, y))
            inputs = [x, *map(constant, weights(gates)), HIDDEN, lengths, *cell]
            cases.append(Case(kind, *inputs, want=[y, *states], reverse=reverse, time_major=time_major))
    check(ulna, cases)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([*weights(1), None, np.int32([1, 5, 1])], "sequence 1 has length 5, expected 0 to 4"),
        ([*weights(1), noise(BATCH, 2)], "shape [3, 2], expected [3, 6]"),
        ([noise(UNITS, 2), noise(UNITS, UNITS)], "shape [6, 2], expected [6, 5]"),
    ],
)
def test_refusals(ulna, inputs, cause):
    assert cause in refusal(ulna, "rnn", X, *inputs, want=[X, HIDDEN])
