"""Builds small TFLite models and runs them in LiteRT. Without LiteRT, a test that imports this skips."""

from dataclasses import dataclass

import numpy as np
from harness import optional

schema = optional.module("ai_edge_litert.schema_py_generated")
litert = optional.module("ai_edge_litert.interpreter")
flatbuffers = optional.module("flatbuffers")
flexbuffers = optional.module("flatbuffers.flexbuffers")


def noise(*shape, dtype="float32", seed=0):
    """Floats around 0, or integers over the whole of a byte."""
    random = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "f":
        return random.normal(0, 0.7, shape).astype(dtype)
    return random.integers(-127, 128, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int32)


def filled(table, **fields):
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


def options(kind, **fields):
    return filled(getattr(schema, f"{kind}OptionsT")(), **fields)


def serialized(table, mark):
    builder = flatbuffers.Builder()
    builder.Finish(table.Pack(builder), mark)
    return bytes(builder.Output())


@dataclass
class Tensor:
    index: int
    table: object


class Subgraph:
    def __init__(self, model):
        self.model = model
        self.index = len(model.subgraphs)
        self.table = filled(schema.SubGraphT(), tensors=[], inputs=[], outputs=[], operators=[])
        self.samples = []
        model.subgraphs.append(self.table)

    def tensor(self, dtype, shape=(), scale=None, zero_point=0, axis=0, **fields):
        index = len(self.table.tensors)
        kind = getattr(schema.TensorType, str(dtype).upper())
        table = filled(schema.TensorT(), type=kind, shape=list(shape), **{"name": f"t{index}", **fields})
        if scale is not None:
            scales = np.atleast_1d(np.float32(scale))
            table.quantization = filled(
                schema.QuantizationParametersT(),
                scale=scales,
                zeroPoint=[zero_point] * len(scales),
                quantizedDimension=axis,
            )
        self.table.tensors.append(table)
        return Tensor(index, table)

    def buffer(self, data):
        self.model.buffers.append(filled(schema.BufferT(), data=np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def constant(self, array, **fields):
        described = {"dtype": array.dtype, "shape": array.shape, **fields}
        return self.tensor(buffer=self.buffer(array.tobytes()), **described)

    def input(self, sample, **fields):
        tensor = self.tensor(**{"dtype": sample.dtype, "shape": sample.shape, **fields})
        self.table.inputs.append(tensor.index)
        self.samples.append(sample)
        return tensor

    def output(self, *tensors):
        self.table.outputs += [tensor.index for tensor in tensors]
        return self

    def op(self, name, inputs, outputs="float32", settings=None):
        """Inputs are tensors, constant arrays or None. Outputs are tensors or types, alone or in a list."""
        builtin = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code = filled(schema.OperatorCodeT(), builtinCode=builtin, deprecatedBuiltinCode=min(builtin, 127))
        code.customCode = name if builtin == schema.BuiltinOperator.CUSTOM else None
        self.model.operatorCodes.append(code)

        taken = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        listed = outputs if isinstance(outputs, list) else [outputs]
        given = [y if isinstance(y, Tensor) else self.tensor(y) for y in listed]
        table = filled(
            schema.OperatorT(),
            opcodeIndex=len(self.model.operatorCodes) - 1,
            inputs=[x.index if x else -1 for x in taken],
            outputs=[y.index for y in given],
        )
        kind = type(settings).__name__[:-1]
        if isinstance(settings, dict | bytes):
            table.customOptions = list(
                flexbuffers.Dumps(settings) if isinstance(settings, dict) else settings
            )
        elif hasattr(schema.BuiltinOptions, kind):
            filled(table, builtinOptions=settings, builtinOptionsType=getattr(schema.BuiltinOptions, kind))
        elif settings:
            filled(table, builtinOptions2=settings, builtinOptions2Type=getattr(schema.BuiltinOptions2, kind))
        self.table.operators.append(table)
        return given if isinstance(outputs, list) else given[0]


class Model(Subgraph):
    """A model, and its first subgraph."""

    def __init__(self):
        super().__init__(
            filled(schema.ModelT(), version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        )

    def subgraph(self):
        return Subgraph(self.model)

    def __bytes__(self):
        return serialized(self.model, b"TFL3")

    def save(self, folder):
        path = folder / "model.tflite"
        path.write_bytes(bytes(self))
        return path


def one_operator(name, inputs, outputs="float32", settings=None, constants=()):
    """The arrays are the model's inputs, but for those at the places that `constants` lists."""
    model = Model()
    taken = [x if x is None or i in constants else model.input(x) for i, x in enumerate(inputs)]
    given = model.op(name, taken, outputs, settings)
    return model.output(*(given if isinstance(given, list) else [given]))


def run_litert(path, inputs, resolver="BUILTIN_WITHOUT_DEFAULT_DELEGATES"):
    interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=litert.OpResolverType[resolver])
    ports = interpreter.get_input_details()
    for port, array in zip(ports, inputs, strict=True):
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
    interpreter.allocate_tensors()
    for port, array in zip(ports, inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def assert_same(got, want, steps=0):
    """Floats agree to fp32's precision, and integers to within `steps`."""
    assert [(y.dtype, y.shape) for y in got] == [(y.dtype, y.shape) for y in want]
    for ours, theirs in zip(got, want, strict=True):
        if theirs.dtype.kind in "fc":
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5)
        else:
            np.testing.assert_allclose(ours.astype(np.int64), theirs.astype(np.int64), rtol=0, atol=steps)


def assert_like_litert(ulna, folder, model, inputs=None, steps=0, **how):
    path, inputs = model.save(folder), inputs or model.samples
    assert_same(ulna.run(path, inputs), run_litert(path, inputs, **how), steps)
