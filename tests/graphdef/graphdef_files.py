"""Writes frozen TensorFlow graphs without TensorFlow."""

import tempfile
from pathlib import Path

import numpy as np
from harness.protobuf import field

TYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int64": 9,
    "bool": 10,
    "uint16": 17,
    "uint32": 22,
}


def shape_message(shape):
    return b"".join(field(2, field(1, length)) for length in shape)


def attribute_value(value):
    """Bytes are an encoded value already, and a tuple is a shape."""
    match value:
        case bytes():
            return value
        case np.ndarray():
            return field(
                8,
                field(1, TYPES[value.dtype.name])
                + field(2, shape_message(value.shape))
                + field(4, value.tobytes()),
            )
        case np.dtype():
            return field(6, TYPES[value.name])
        case tuple():
            return field(7, shape_message(value))
        case list():
            return field(1, b"".join(field(3, number) for number in value))
    return field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)


def node(name, operator, *inputs, **attributes):
    parts = [field(1, name), field(2, operator), *(field(3, source) for source in inputs)]
    parts += [field(5, field(1, key) + field(2, attribute_value(value))) for key, value in attributes.items()]
    return field(1, b"".join(parts))


def placeholder(name, like, shape=None):
    like = np.asarray(like)
    return node(name, "Placeholder", dtype=like.dtype, shape=like.shape if shape is None else shape)


def constant(name, value, *control_inputs):
    return node(name, "Const", *control_inputs, value=np.asarray(value))


def save(ulna, *nodes, producer=1000):
    path = Path(tempfile.mkdtemp(dir=ulna.scratch)) / "model.pb"
    path.write_bytes(b"".join(nodes) + field(4, field(1, producer)))
    return path
