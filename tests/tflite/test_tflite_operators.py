"""Operators that the corpus does not reach, and unusual forms of those that it does, against LiteRT."""

import struct

import numpy as np
import pytest
from tflite_builder import (
    Model,
    assert_like_litert,
    assert_same,
    filled,
    ints,
    noise,
    one_operator,
    options,
    run_litert,
    schema,
)

f32, i32, i64 = np.float32, np.int32, np.int64
MASK = noise(3, 4, 5) > 0.3
CORNERS = np.abs(noise(40, 2))
BOXES = np.concatenate([CORNERS, CORNERS + np.abs(noise(40, 2, seed=1)) + 0.3], 1)
SCORES = np.abs(noise(40))
SEGMENTS = ints(2, 0, -1, 2, 4)


def window3d(padding, **more):
    return options("Conv3D", padding=padding, strideD=1, strideH=2, strideW=3, **more)


# name, inputs, outputs, options
CASES = {
    "cumsum": ("CUMSUM", [noise(3, 4), i32(-1)], "float32", options("Cumsum")),
    "cumsum_backwards": (
        "CUMSUM",
        [noise(3, 4, dtype=i64), i32(0)],
        "int64",
        options("Cumsum", exclusive=True, reverse=True),
    ),
    "one_hot": (
        "ONE_HOT",
        [ints(0, 3, -1, 7), i32(4), f32(5), f32(-1)],
        "float32",
        options("OneHot", axis=-1),
    ),
    "one_hot_first_axis": (
        "ONE_HOT",
        [ints(2, 0), i32(3), i32(1), i32(0)],
        "int32",
        options("OneHot", axis=0),
    ),
    "range": ("RANGE", [i32(10), i32(-3), i32(-4)], "int32", None),
    "range_of_floats": ("RANGE", [f32(0.5), f32(2), f32(0.4)], "float32", None),
    "sign": ("SIGN", [f32([-2, 0, 3])], "float32", None),
    "where": ("WHERE", [MASK], "int64", None),
    "zeros_like": ("ZEROS_LIKE", [noise(2, 3)], "float32", None),
    "broadcast_args": ("BROADCAST_ARGS", [ints(3, 1, 5), ints(4, 1)], "int32", None),
    "embedding_lookup": ("EMBEDDING_LOOKUP", [ints(4, 0, 4), noise(5, 2, 3)], "float32", None),
    "reduce_any": ("REDUCE_ANY", [MASK, ints(1)], "bool", options("Reducer", keepDims=True)),
    "reduce_all": ("REDUCE_ALL", [~MASK, ints(0, -3)], "bool", options("Reducer")),
    "mean_of_no_axes": ("MEAN", [noise(2, 3), ints()], "float32", options("Reducer")),
    "gather_batches": (
        "GATHER",
        [noise(2, 3, 4), ints(3, 0, 1, 1).reshape(2, 2)],
        "float32",
        options("Gather", axis=2, batchDims=1),
    ),
    "gather_batches_from_the_end": (
        "GATHER",
        [noise(2, 3, 4), np.int16([[2, 0], [1, 1]])],
        "float32",
        options("Gather", axis=1, batchDims=-1),
    ),
    "reverse_sequence": (
        "REVERSE_SEQUENCE",
        [noise(5, 2, 3), ints(0, 3, 5)],
        "float32",
        options("ReverseSequence", seqDim=0, batchDim=2),
    ),
    "sparse_to_dense": (
        "SPARSE_TO_DENSE",
        [ints(0, 1, 2, 2).reshape(2, 2), ints(3, 4), f32([5, 6]), f32(-1)],
        "float32",
        options("SparseToDense"),
    ),
    "sparse_to_dense_vector": (
        "SPARSE_TO_DENSE",
        [ints(1, 4), ints(6), i32(7), i32(0)],
        "int32",
        options("SparseToDense"),
    ),
    "segment_sum": ("SEGMENT_SUM", [noise(5, 2), ints(0, 0, 1, 2, 2)], "float32", None),
    "unsorted_segment_sum": ("UNSORTED_SEGMENT_SUM", [noise(5, 2), SEGMENTS, i32(6)], "float32", None),
    "unsorted_segment_prod": ("UNSORTED_SEGMENT_PROD", [noise(5), SEGMENTS, i32(5)], "float32", None),
    "unsorted_segment_max": ("UNSORTED_SEGMENT_MAX", [noise(5, 2), SEGMENTS, i32(5)], "float32", None),
    "unsorted_segment_min": ("UNSORTED_SEGMENT_MIN", [noise(5, dtype=i32), SEGMENTS, i32(5)], "int32", None),
    "update_slice": (
        "DYNAMIC_UPDATE_SLICE",
        [noise(4, 5, 3), noise(2, 3, 1), ints(1, 9, -2)],
        "float32",
        None,
    ),
    "diagonal": ("MATRIX_DIAG", [noise(2, 3)], "float32", None),
    "tall_diagonal": ("MATRIX_SET_DIAG", [noise(2, 4, 3), noise(2, 3)], "float32", None),
    "wide_diagonal": ("MATRIX_SET_DIAG", [noise(2, 4, dtype=i32), ints(7, 8)], "int32", None),
    "bucketize": (
        "BUCKETIZE",
        [f32([[-5, 0], [0.5, 9]])],
        "int32",
        options("Bucketize", boundaries=[0, 0.5, 2]),
    ),
    "scatter_bools": ("SCATTER_ND", [i32([[1], [1], [3]]), MASK[0, :3], ints(4, 5)], "bool", None),
    "slice_by_offsets": (
        "STRIDED_SLICE",
        [noise(6, 5), ints(1, 2), ints(3, 2), ints(1, 1)],
        "float32",
        options("StridedSlice", offset=True),
    ),
    "reshape_to_a_scalar": ("RESHAPE", [noise(1, 1)], "float32", options("Reshape", newShape=[0])),
    "suppression": (
        "NON_MAX_SUPPRESSION_V4",
        [BOXES, SCORES, i32(50), f32(0.3), f32(0.2)],
        ["int32", "int32"],
        None,
    ),
    "suppression_at_the_threshold": (
        "NON_MAX_SUPPRESSION_V4",
        [f32([[0, 0, 2, 1], [1, 1, 0, 0]]), f32([0.9, 0.8]), i32(2), f32(0.5), f32(0)],
        ["int32", "int32"],
        None,
    ),
    "soft_suppression": (
        "NON_MAX_SUPPRESSION_V5",
        [BOXES, SCORES, i32(12), f32(0.6), f32(0.1), f32(0.25)],
        ["int32", "float32", "int32"],
        None,
    ),
    "transposed_convolution_3d": (
        "CONV_3D_TRANSPOSE",
        [ints(1, 3, 6, 5, 2), noise(2, 3, 3, 2, 4), noise(1, 3, 3, 2, 4), noise(2)],
        "float32",
        window3d(0, fusedActivationFunction=1),
    ),
    "dilated_transposed_convolution_3d": (
        "CONV_3D_TRANSPOSE",
        [ints(1, 5, 7, 6, 2), noise(2, 3, 3, 2, 4), noise(1, 3, 3, 2, 4)],
        "float32",
        window3d(1, dilationDFactor=2),
    ),
}


@pytest.mark.parametrize("constant", [False, True], ids=["inputs", "constants"])
@pytest.mark.parametrize("case", CASES)
def test_operator(ulna, tmp_path, case, constant):
    name, inputs, outputs, settings = CASES[case]
    model = one_operator(name, inputs, outputs, settings, range(1, len(inputs)) if constant else ())
    assert_like_litert(ulna, tmp_path, model)


@pytest.mark.parametrize(
    ("shape", "lengths"), [((3, 1, 50), (1, 64)), ((2, 5, 9), (4, 8)), ((3, 4), (8, 2)), ((1, 400), (1, 512))]
)
def test_spectrum(ulna, tmp_path, shape, lengths):
    model = Model()
    spectrum = model.op("RFFT2D", [model.input(noise(*shape)), ints(*lengths)], "complex64")
    model.output(*(model.op(part, [spectrum]) for part in ("COMPLEX_ABS", "REAL", "IMAG")))
    assert_like_litert(ulna, tmp_path, model)


@pytest.mark.parametrize(("padding", "kernel"), [(1, 2), (1, 3), (2, 3)])
def test_mediapipe_transposed_convolution(ulna, tmp_path, padding, kernel):
    model = Model()
    side = 8 if padding == 1 else 6 + kernel
    y = model.tensor("float32", (1, side, side, 2))
    inputs = [model.input(noise(1, 4, 4, 3)), noise(2, kernel, kernel, 3), noise(2)]
    model.output(model.op("Convolution2DTransposeBias", inputs, y, struct.pack("<3i", padding, 2, 2)))
    assert_like_litert(ulna, tmp_path, model, resolver="AUTO")  # Only its XNNPACK delegate has the operator.


@pytest.mark.parametrize(("name", "reduce"), [("MaxPool3D", np.max), ("AveragePool3D", np.mean)])
def test_pooling_in_3d(ulna, tmp_path, name, reduce):
    x, window = noise(1, 4, 3, 2, 2), [1, 2, 3, 1, 1]
    settings = {"data_format": "NDHWC", "padding": "VALID", "ksize": window, "strides": window}
    path = one_operator(name, [x], settings=settings).save(tmp_path)
    assert_same(ulna.run(path, [x]), [reduce(x.reshape(1, 2, 2, 1, 3, 2, 2), (2, 4))])


def test_where_finds_nothing(ulna, tmp_path):
    model = one_operator("WHERE", [np.zeros((2, 3), bool)], "int64")
    assert_same(ulna.run(model.save(tmp_path), model.samples), [np.zeros((0, 2), i64)])


def test_concatenation_applies_its_activation(ulna, tmp_path):
    parts = [noise(2, 2), noise(2, 3)]
    settings = options("Concatenation", axis=1, fusedActivationFunction=1)
    path = one_operator("CONCATENATION", parts, settings=settings).save(tmp_path)
    assert_same(ulna.run(path, parts), [np.concatenate(parts, 1).clip(0)])


@pytest.mark.parametrize("scale", [0.02, [0.01, 0.02, 0.03, 0.04, 0.05]], ids=["one_scale", "by_row"])
def test_quantized_embedding_table(ulna, tmp_path, scale):
    model = Model()
    table = model.constant(noise(5, 4, dtype="int8"), scale=scale)
    model.output(model.op("EMBEDDING_LOOKUP", [model.input(ints(4, 0, 2)), table]))
    assert_like_litert(ulna, tmp_path, model)


@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -7), ("uint8", 131)])
@pytest.mark.parametrize("by_row", [False, True], ids=["one_scale", "by_row"])
def test_embedding_table_with_a_zero_point(ulna, tmp_path, dtype, zero_point, by_row):
    """LiteRT refuses these, so the rule of TFLite's quantization is the measure."""
    model, stored, ids = Model(), noise(5, 4, dtype=dtype), ints(4, 0, 2)
    steps = np.arange(5 if by_row else 1)
    scales, zero_points = f32(0.02 + steps / 100), zero_point + steps
    table = model.constant(stored, scale=scales)
    table.table.quantization.zeroPoint = zero_points
    model.output(model.op("EMBEDDING_LOOKUP", [model.input(ids), table]))
    real = f32(stored - zero_points[:, None]) * scales[:, None]
    assert_same(ulna.run(model.save(tmp_path), [ids]), [real[ids]])


def test_strided_slice_with_offsets(ulna, tmp_path):
    model = Model()
    x = model.input(noise(5))
    # All end within the axis: past it, LiteRT gives memory that it never wrote.
    forward = [(-2, 2, 1, 0), (-5, 5, 2, 0), (-7, 4, 1, 0), (1, 4, 1, 0), (3, 2, 1, 1)]
    backward = [(-2, -3, -1, 0), (6, -3, -1, 0), (1, -3, -1, 1)]
    for begin, offset, step, mask in forward + backward:
        settings = options("StridedSlice", offset=True, beginMask=mask)
        model.output(model.op("STRIDED_SLICE", [x, ints(begin), ints(offset), ints(step)], settings=settings))
    assert_like_litert(ulna, tmp_path, model)


@pytest.mark.parametrize("dtype", ["float64", "uint16", "uint32"])
def test_wide_and_unsigned_types(ulna, tmp_path, dtype):
    x = noise(4, dtype=dtype)
    model = one_operator("CAST", [x], "float64")
    model.output(model.op("RESHAPE", [model.input(x), ints(2, 2)], dtype))
    cast, reshaped = ulna.run(model.save(tmp_path), [x, x])
    np.testing.assert_array_equal(cast, x.astype(np.float64), strict=True)
    np.testing.assert_array_equal(reshaped, x.reshape(2, 2), strict=True)


def test_quantizing_to_int32(ulna, tmp_path):
    model = Model()
    x = model.input(noise(9, dtype="int16"), scale=0.5)
    model.output(model.op("QUANTIZE", [x], model.tensor("int32", scale=0.125)))
    assert_like_litert(ulna, tmp_path, model)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("keeps_dims", [False, True])
def test_dynamic_range_weights_meet_rows_that_are_quantized_each_by_itself(
    ulna, tmp_path, keeps_dims, per_channel
):
    model, x = Model(), noise(2, 3, 130) * f32([[100], [1], [0.01]])
    scales = np.linspace(0.001, 0.002, 140) if per_channel else 0.001
    weights = model.constant(noise(140, 130, dtype=np.int8).clip(-127), scale=scales)
    result = model.tensor("float32", [2, 3, 140] if keeps_dims else [6, 140])
    how = options(
        "FullyConnected", keepNumDims=keeps_dims, asymmetricQuantizeInputs=True, fusedActivationFunction=1
    )
    model.output(
        model.op("FULLY_CONNECTED", [model.input(x), weights, model.constant(noise(140) / 100)], result, how)
    )
    assert_like_litert(ulna, tmp_path, model, resolver="BUILTIN")


def test_four_bit_weights_with_a_scale_for_each_block(ulna, tmp_path):
    model, x, bias = Model(), noise(3, 64), noise(10)
    values, scales = noise(10, 64, dtype=np.int8) // 16, np.abs(noise(10, 2, dtype=np.float16)) / 8
    taken = model.input(x)
    details = filled(
        schema.BlockwiseQuantizationT(), scales=model.constant(scales).index, zeroPoints=-1, blockSize=32
    )
    packed = (values[:, ::2] & 15).astype(np.uint8) | (values[:, 1::2] & 15).astype(np.uint8) << 4
    weights = model.constant(packed, dtype="int4", shape=values.shape)
    weights.table.quantization = filled(
        schema.QuantizationParametersT(),
        details=details,
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
    )
    result = model.tensor("float32", [3, 10])
    model.output(model.op("FULLY_CONNECTED", [taken, weights, bias], result, options("FullyConnected")))
    path, want = model.save(tmp_path), x @ (values * scales.astype(f32).repeat(32, 1)).T + bias
    assert_same(ulna.run(path, [x]), [want])
    # LiteRT quantizes the input too.
    np.testing.assert_allclose(run_litert(path, [x], "BUILTIN")[0], want, atol=0.05)
