"""Single operators against ONNX Runtime: older opsets, and what the standard's node tests leave out."""

import numpy as np
import pytest
from onnx_models import (
    TensorProto,
    assert_close,
    case,
    cases,
    check,
    floats,
    integers,
    ints,
    model,
    node,
    onnx,
    save,
)

IMAGE = floats(2, 4, 7, 6)
F32 = np.float32
BOXES = np.array([[0.5, 1, 5, 6.5], [-4, -3, 9, 12], [2, 2, 2.25, 2]], F32)


def ratios(*values):
    return np.array(values, F32)


@cases(
    case("RoiAlign", IMAGE, BOXES, ints(1, 0, 1), output_height=3, output_width=2),
    case("RoiAlign", IMAGE, BOXES, ints(0, 0, 1), opset=11, sampling_ratio=2, spatial_scale=0.5),
    case("RoiAlign", IMAGE, BOXES, ints(0, 1, 1), coordinate_transformation_mode="output_half_pixel"),
    case("ImageScaler", IMAGE, opset=7, scale=0.5, bias=[1.0, 2.0, 3.0, 4.0]),
    case("Softmax", IMAGE, opset=7),
    case("Softmax", IMAGE, opset=11, axis=2),
    case("Softmax", IMAGE, opset=11, axis=3),
    case("LogSoftmax", IMAGE, opset=11, axis=-2),
    case("Hardmax", IMAGE, opset=11, axis=2),
    case("Hardmax", IMAGE, axis=1),
    case("Clip", IMAGE, opset=7, min=-0.5),
    case("Clip", IMAGE, opset=10, min=-0.5, max=0.25),
    case("Clip", IMAGE, None, F32(0.5), opset=11),
    case("Slice", IMAGE, opset=9, starts=[1, -4], ends=[2**63 - 1, -1], axes=[1, 3]),
    case("Slice", IMAGE, ints(-1), ints(-(2**63) + 1), ints(2), ints(-2), opset=10),
    case("Pad", IMAGE, opset=10, pads=[0, 1, 2, 0, 0, 0, 1, 3], value=1.5),
    case("Pad", IMAGE, opset=7, pads=[0, 0, 2, 1, 0, 0, 1, 3], mode="reflect"),
    case("Pad", IMAGE, ints(0, 0, -1, 2, 0, 0, 1, -3), opset=11),
    case("Squeeze", floats(1, 3, 1), opset=11, axes=[-1]),
    case("Squeeze", floats(1, 3, 1), opset=7),
    case("Unsqueeze", floats(3, 2), opset=11, axes=[3, 0]),
    case("Split", IMAGE, opset=11, axis=2, split=[2, 5], outputs=2),
    case("Split", IMAGE, opset=7, axis=3, outputs=3),
    case("ReduceSum", IMAGE, opset=11, axes=[1, -1], keepdims=0),
    case("ReduceMean", IMAGE, opset=13, axes=[2, 3]),
    case("ReduceMax", IMAGE, opset=7),
    case("ReduceL2", IMAGE, opset=13, axes=[1]),
    case("ReduceLogSum", abs(IMAGE), opset=13, axes=[1]),
    case("ReduceLogSumExp", IMAGE * 100, opset=13, axes=[0, 2], keepdims=0),
    case("TopK", IMAGE, opset=9, k=2, axis=1, outputs=2),
    case("Dropout", IMAGE, opset=7, ratio=0.3),
    case("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 2.0, 3.0]),
    case("Upsample", IMAGE, ratios(1, 1, 2, 1.5), opset=9, mode="linear"),
    case("Resize", IMAGE, ratios(1, 1, 1.6, 0.7), opset=10),
    case("Resize", IMAGE, ratios(1, 1, 1.7, 2), opset=10, mode="linear"),
    case("Scatter", floats(3, 4), ints([0, 3], [2, 1]), floats(2, 2), opset=9, axis=1),
    case("OneHot", ints(0, 2, -1), ints(3), ratios(-1, 5), opset=11, axis=0),
    case("GroupNormalization", IMAGE, floats(4), floats(4, seed=1), opset=21, num_groups=2, shapes=["fixed"]),
    case("BatchNormalization", IMAGE, *[abs(floats(4, 7, 6, seed=i)) for i in range(4)], opset=7, spatial=0),
    case("Gemm", floats(3, 5), floats(4, 5), floats(4), opset=7, transB=1),
    case("Gemm", floats(5, 3), floats(5, 4), floats(3, 1), opset=9, transA=1, alpha=0.5, beta=2.0),
)
def test_older_forms(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


@cases(
    case("Conv", floats(2, 4, 11), floats(6, 2, 3), floats(6), group=2, dilations=[2], pads=[1, 2]),
    case("Conv", floats(1, 4, 11), floats(8, 1, 3), group=4, strides=[2], auto_pad="SAME_LOWER"),
    case("Conv", IMAGE, floats(6, 2, 3, 2), floats(6), group=2, pads=[1, 0, 2, 1], strides=[2, 1]),
    case("Conv", IMAGE, floats(8, 1, 3, 3), floats(8), group=4, auto_pad="SAME_UPPER", strides=[2, 2]),
    case("Conv", floats(1, 4, 5, 4, 6), floats(2, 2, 2, 3, 2), floats(2), group=2, pads=[1, 0, 1, 0, 1, 2]),
    case("Conv", floats(1, 2, 5, 4, 6), floats(2, 1, 2, 3, 2), group=2, strides=[2, 1, 3], auto_pad="VALID"),
    case("ConvTranspose", floats(2, 4, 5), floats(4, 3, 4), floats(6), group=2, strides=[3], pads=[1, 2]),
    case("ConvTranspose", floats(2, 4, 5), floats(4, 3, 4), strides=[2], output_shape=[11]),
    case("ConvTranspose", IMAGE, floats(4, 1, 4, 4), group=4, strides=[2, 2], pads=[1, 1, 1, 1]),
    case("ConvTranspose", IMAGE, floats(4, 3, 3, 2), strides=[2, 3], output_padding=[1, 2], dilations=[2, 1]),
    case("ConvTranspose", IMAGE, floats(4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    case(
        "ConvTranspose", floats(1, 4, 2, 3, 2), floats(4, 2, 2, 3, 2), floats(4), group=2, strides=[2, 1, 2]
    ),
    case("MaxPool", floats(2, 3, 9), kernel_shape=[3], strides=[2], pads=[1, 1], outputs=2),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, storage_order=1, outputs=2),
    case("MaxPool", floats(2, 2, 3, 4, 5), kernel_shape=[2, 2, 3], storage_order=1, outputs=2),
    case(
        "AveragePool",
        IMAGE,
        kernel_shape=[3, 3],
        strides=[3, 2],
        pads=[1] * 4,
        ceil_mode=1,
        count_include_pad=1,
        opset=19,
    ),
    case("LpPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, p=3),
    case("GlobalLpPool", IMAGE, p=3),
    case("GlobalAveragePool", floats(2, 3, 9)),
    case("GlobalMaxPool", floats(2, 3, 2, 4, 5)),
    case(
        "MaxUnpool", floats(1, 1, 2, 2), ints([[[5, 7], [13, 15]]])[0:1], kernel_shape=[2, 2], strides=[2, 2]
    ),
    *[
        case("BatchNormalization", floats(*shape), *[abs(floats(4, seed=i)) + 0.1 for i in range(4)])
        for shape in [(3, 4), (2, 4, 5), (2, 4, 3, 2), (2, 4, 3, 2, 2)]
    ],
    *[
        case("InstanceNormalization", floats(*shape), floats(4), floats(4, seed=1))
        for shape in [(2, 4, 9), (2, 4, 3, 2, 3)]
    ],
    case("LRN", IMAGE, size=3, alpha=0.1),
    case("DepthToSpace", floats(1, 8, 2, 3), blocksize=2, mode="CRD"),
)
def test_spatial_operators(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


@cases(
    case("Resize", floats(2, 3, 5), None, ratios(1, 1, 2.5), mode="linear"),
    case("Resize", floats(2, 3, 5), None, None, ints(2, 3, 8), mode="linear"),
    case("Resize", floats(1, 2, 3, 4, 2), None, ratios(1, 1, 2, 1.5, 2), mode="linear"),
    case("Resize", floats(5, 4), None, None, ints(7, 9), mode="cubic"),
    case(
        "Resize",
        IMAGE,
        ratios(),
        ratios(),
        ints(2, 4, 10, 9),
        opset=11,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
        nearest_mode="floor",
    ),
    case("Resize", IMAGE, None, None, ints(2, 4, 3, 4), mode="linear", antialias=1),
    *[
        case(
            "Resize",
            x,
            None,
            None,
            ints(9, 11),
            axes=axes,
            mode="linear",
            keep_aspect_ratio_policy=fit,
            shapes=["fixed", "free"],
        )
        for x, axes in ((IMAGE, [2, 3]), (floats(2, 7, 6), [1, 2]))
        for fit in ("not_larger", "not_smaller")
    ],
    case(
        "Resize",
        IMAGE,
        None,
        None,
        ints(9, 11),
        axes=[3, 2],
        mode="linear",
        coordinate_transformation_mode="align_corners",
    ),
    *[
        case(
            "GridSample",
            IMAGE,
            floats(2, 3, 5, 2),
            mode=mode,
            padding_mode=outside,
            align_corners=corners,
            opset=opset,
        )
        for mode, opset in [("bilinear", 16), ("nearest", 16), ("cubic", 20)]
        for outside in ["zeros", "border", "reflection"]
        for corners in [0, 1]
    ],
    case("AffineGrid", floats(2, 2, 3), ints(2, 1, 4, 5), opset=20),
    case("AffineGrid", floats(2, 2, 3), ints(2, 1, 4, 5), opset=20, align_corners=1),
)
def test_resampling(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


def test_resize_of_a_channels_last_image(ulna):
    proto = model([node("Resize", "x,,scales")], {"x": IMAGE}, {"scales": ratios(1, 2, 2, 1)})
    assert_close(ulna.run(save(ulna, proto), [IMAGE]), [IMAGE.repeat(2, 1).repeat(2, 2)])


@cases(
    case("Resize", IMAGE, None, None, ints(2, 8, 14, 6), mode="linear"),
    case("Resize", IMAGE, None, None, ints(4, 4, 7, 12)),
)
def test_resize_by_sizes_of_any_axes(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


@pytest.mark.parametrize("shapes", ["fixed", "free"])
@pytest.mark.parametrize("shape", [(1, 32, 2, 3), (0, 32, 2, 3), (1, 32, 3)], ids=str)
@pytest.mark.parametrize("coordinates", ["asymmetric", "tf_half_pixel_for_nn"])
def test_resizes_by_computed_sizes_before_a_convolution(ulna, shape, shapes, coordinates):
    """As PyTorch exports interpolate(size=...). The optimizer moves the convolution ahead."""
    x, weights = floats(*shape), floats(2, 32, *[1] * (len(shape) - 2))
    constants = {"zero": ints(0), "two": ints(2), "w": weights}
    nodes, how = [], {"coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    for source, result, times in ("x", "a", 2), ("a", "b", 4):
        constants[f"{result}_lengths"] = ints(*shape[2:]) * times
        nodes += [
            node("Shape", source, f"{result}_shape"),
            node("Slice", f"{result}_shape,zero,two", f"{result}_kept"),
            node("Concat", f"{result}_kept,{result}_lengths", f"{result}_sizes", axis=0),
            node("Resize", f"{source},,,{result}_sizes", result, **how),
        ]
    path = save(ulna, model([*nodes, node("Conv", "b,w")], {"x": x}, constants, opset=12, shapes=shapes))
    want = np.einsum("nc...,oc->no...", x, weights.reshape(2, 32))
    for axis in range(2, len(shape)):
        want = want.repeat(4, axis)
    assert_close(ulna.run(path, [x]), [want])


@cases(
    case(
        "ConvTranspose", IMAGE, floats(4, 3, 3, 3), strides=[2, 2], output_shape=[14, 11], pads=[0, 1, 2, 0]
    ),
    case("Slice", IMAGE, ints(-9, -100), ints(-100, -7), ints(2, 3), ints(-1, -2)),
    case("Range", F32(0.1), F32(0.4), F32(0.1)),
    case("Range", F32(0), F32(0.3), F32(0.1)),
)
def test_corners_of_the_specification(ulna, operator, operands, options):
    check(ulna, operator, *operands, shapes=["free"], **options)


def test_mean_variance_normalization_of_no_axes_takes_all(ulna):
    proto = model([node("MeanVarianceNormalization", "x")], {"x": IMAGE}, opset=29)
    axes = onnx.helper.make_attribute("axes", [], attr_type=onnx.AttributeProto.INTS)
    proto.graph.node[0].attribute.append(axes)
    assert_close(ulna.run(save(ulna, proto), [IMAGE]), [(IMAGE - IMAGE.mean()) / IMAGE.std()])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", [(3, 4), (4, 5)]),
        ("ij,jk", [(3, 4), (4, 5)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bchw,bnc->bnhw", [(2, 3, 4, 5), (2, 6, 3)]),
        ("abc,cde->abde", [(2, 3, 4), (4, 2, 5)]),
        ("abcd,cde->eab", [(2, 3, 4, 2), (4, 2, 5)]),
        ("i,j->ji", [(3,), (4,)]),
        ("i,i", [(5,), (5,)]),
        ("ij,ij->ij", [(3, 4), (3, 4)]),
        ("ijx,jky->ik", [(3, 4, 2), (4, 5, 2)]),
        ("...ij, ...jk -> ...ik", [(2, 3, 4, 5), (2, 3, 5, 2)]),
        ("bij,bjk->bik", [(1, 4, 5), (3, 5, 2)]),
        ("ij,jk,kl->il", [(2, 3), (3, 4), (4, 2)]),
        ("...ii->...i", [(2, 4, 4)]),
        ("ii", [(4, 4)]),
        ("ba", [(2, 3)]),
    ],
)
def test_einsum(ulna, equation, shapes):
    operands = [floats(*shape, seed=i) for i, shape in enumerate(shapes)]
    check(ulna, "Einsum", *operands, equation=equation, shapes=["fixed", "free"])


def recurrent(operator, directions, lengths=None, **options):
    gates, units, batch = {"RNN": 1, "GRU": 3, "LSTM": 4}[operator], 4, 3
    operands = [
        floats(5, batch, 6),
        floats(directions, gates * units, 6) / 2,
        floats(directions, gates * units, units) / 2,
    ]
    operands += [floats(directions, 2 * gates * units), lengths, floats(directions, batch, units)]
    if operator == "LSTM":
        operands += [floats(directions, batch, units, seed=1), floats(directions, 3 * units)]
    options.setdefault("direction", "bidirectional" if directions == 2 else "forward")
    return case(operator, *operands, hidden_size=units, outputs=2 + (operator == "LSTM"), **options)


@cases(
    *[recurrent(operator, 2) for operator in ["RNN", "GRU", "LSTM"]],
    *[recurrent(operator, 2, np.int32([5, 2, 3]), opset=7) for operator in ["RNN", "GRU", "LSTM"]],
    *[recurrent(operator, 2, np.int32([5, 0, 3])) for operator in ["RNN", "GRU", "LSTM"]],
    recurrent("GRU", 2, linear_before_reset=1),
    recurrent("GRU", 1, direction="reverse", clip=0.5),
    recurrent("LSTM", 1, input_forget=1),
    recurrent(
        "LSTM",
        1,
        activations=["HardSigmoid", "LeakyRelu", "Softsign"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
    recurrent("RNN", 2, activations=["Relu", "Sigmoid"]),
)
def test_recurrent_operators(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


@cases(
    *[
        case(name, floats(9).clip(-0.9, 0.9))
        for name in ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh"]
    ],
    case("Acosh", abs(floats(9)) + 1),
    case("ThresholdedRelu", IMAGE, alpha=0.3),
    case("Shrink", IMAGE, bias=0.2, lambd=0.7),
    case("IsInf", ratios(1, np.inf, -np.inf, np.nan), detect_positive=0),
    case("Compress", IMAGE, np.array([False, True, True]), axis=2),
    case("ScatterElements", floats(3, 4), ints([0, -1], [2, 2]), floats(2, 2), axis=1, reduction="add"),
    case("ReverseSequence", floats(4, 3, 2), ints(4, 1, 2)),
    case("ReverseSequence", floats(3, 4, 2), ints(4, 1, 2), batch_axis=0, time_axis=1),
    case("EyeLike", floats(3, 5), k=1, dtype=TensorProto.INT32),
    case("MeanVarianceNormalization", IMAGE, opset=13),
    case("RMSNormalization", IMAGE, floats(7, 6), axis=2, opset=23, shapes=["fixed"]),
    case("MatMul", integers(np.int8, 2, 3, 4).astype(np.int32), integers(np.int8, 4, 5).astype(np.int32)),
    case("DFT", floats(2, 8, 3, 2), axis=1, inverse=1, opset=17, shapes=["fixed", "free"]),
    case("DFT", floats(2, 6, 1), np.int64(8), onesided=1, opset=20),
    case("STFT", floats(2, 40, 1), np.int64(5), floats(16), opset=17),
    case("Attention", floats(2, 4, 3, 8), floats(2, 2, 3, 8), floats(2, 2, 3, 6), is_causal=1, opset=23),
    case(
        "Attention",
        floats(2, 3, 8),
        floats(2, 5, 8),
        floats(2, 5, 6),
        floats(3, 5),
        q_num_heads=2,
        kv_num_heads=2,
        opset=23,
    ),
    case(
        "RotaryEmbedding",
        floats(2, 3, 4, 8),
        floats(9, 4),
        floats(9, 4, seed=1),
        ints([0, 1, 2, 3], [8, 7, 6, 5]),
        opset=23,
    ),
    case(
        "RotaryEmbedding",
        floats(2, 4, 16),
        floats(2, 4, 2),
        floats(2, 4, 2, seed=1),
        num_heads=2,
        interleaved=1,
        rotary_embedding_dim=4,
        opset=23,
    ),
    case("ms.BiasGelu", IMAGE, floats(6)),
    case("ms.FastGelu", IMAGE, floats(6)),
    case("ms.QuickGelu", IMAGE),
    case("ms.FusedMatMul", IMAGE, floats(5, 6), transB=1, alpha=0.5),
    case(
        "ms.SkipLayerNormalization",
        floats(2, 3, 8),
        floats(2, 3, 8, seed=1),
        *[floats(8, seed=i) for i in range(3)],
    ),
)
def test_further_operators(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


def test_group_normalization_had_a_scale_for_each_group(ulna):
    scale, offset = floats(2), floats(2, seed=1)
    proto = model(
        [node("GroupNormalization", "x,s,b", num_groups=2)], {"x": IMAGE}, {"s": scale, "b": offset}
    )
    groups = IMAGE.reshape(2, 2, -1)
    want = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + F32(1e-5))
    assert_close(
        ulna.run(save(ulna, proto), [IMAGE]), [(want * scale[:, None] + offset[:, None]).reshape(IMAGE.shape)]
    )


def test_noise_has_its_distribution_and_repeats(ulna):
    nodes = [
        node("RandomNormalLike", "x", "a", mean=3.0, scale=2.0),
        node("RandomNormalLike", "x", "b", mean=3.0, scale=2.0),
        node("RandomUniform", "", "c", shape=[200, 200], low=-1.0, high=5.0),
    ]
    x = floats(200, 200)
    path = save(ulna, model(nodes, {"x": x}, outputs="a,b,c"))
    a, b, c = ulna.run(path, [x])
    np.testing.assert_allclose(
        [a.mean(), a.std(), c.mean(), c.std(), c.min(), c.max()], [3, 2, 2, 3**0.5, -1, 5], atol=0.05
    )
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.03
    assert np.array_equal(a, ulna.run(path, [x])[0])


@pytest.mark.parametrize("raw", [False, True], ids=["listed", "raw"])
@pytest.mark.parametrize(
    "kind",
    [
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BFLOAT16",
        "INT4",
        "UINT4",
        "INT8",
        "UINT8",
        "INT16",
        "UINT16",
        "INT32",
        "UINT32",
        "INT64",
        "BOOL",
    ],
)
def test_constants_of_each_type(ulna, kind, raw):
    values = [1, 0, 1] if kind == "BOOL" else [7, 0, 15] if kind.startswith("U") else [-8, 0, 7]
    tensor = onnx.helper.make_tensor("c", getattr(TensorProto, kind), [3], values)
    proto = model([node("Cast", "c", to=TensorProto.FLOAT)], opset=21)
    proto.graph.initializer.append(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), "c") if raw else tensor
    )
    assert_close(ulna.run(save(ulna, proto)), [F32(values)])


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])], ids=["flat", "coordinates"])
def test_sparse_initializer(ulna, indices):
    proto = model([node("Neg", "c")])
    parts = onnx.numpy_helper.from_array(ratios(4, 9), "c"), onnx.numpy_helper.from_array(indices)
    proto.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [2, 3]))
    assert_close(ulna.run(save(ulna, proto)), [ratios([0, -4, 0], [0, 0, -9])])
