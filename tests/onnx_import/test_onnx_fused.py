"""What ONNX Runtime's optimizers and quantizers write, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import assert_agrees, case, cases, check, floats, integers, model, node

KNOWN_RANK = ("fixed", "free")
X, WEIGHTS, BIAS = floats(2, 5, 12), floats(12, 36) / 3, floats(36)
MASK = np.array([[1, 1, 1, 1, 0], [0, 1, 1, 0, 0]], np.int32)
QUERY, KEY, VALUE = floats(2, 5, 12), floats(2, 7, 12, seed=1), floats(2, 7, 6, seed=2)
IMAGE, FILTER = floats(1, 3, 6, 6), floats(4, 3, 3, 3)


def int32s(*values):
    return np.array(values, np.int32)


def attention(*operands, **options):
    return case("ms.Attention", X, *operands, num_heads=3, **options)


def multi_head(*operands, **options):
    return case("ms.MultiHeadAttention", QUERY, *operands, num_heads=3, shapes=KNOWN_RANK, **options)


def narrow(bits, depth, *rest):
    blocks = -(-depth // 16)
    weights, scales = integers(np.uint8, 10, blocks, 2 * bits), floats(10, blocks) / 2**bits
    return case(
        "ms.MatMulNBits", floats(2, 3, depth), weights, scales, *rest, K=depth, N=10, bits=bits, block_size=16
    )


def embed(segments, *rest, outputs=2):
    tables = floats(9, 8), floats(6, 8), None if segments is None else floats(2, 8)
    words = int32s([3, 8, 0, 1, 1], [2, 2, 7, 0, 5])
    return case(
        "ms.EmbedLayerNormalization",
        words,
        segments,
        *tables,
        floats(8),
        floats(8, seed=1),
        *rest,
        outputs=outputs,
    )


@cases(
    attention(WEIGHTS, BIAS),
    attention(WEIGHTS, BIAS, int32s(5, 2), scale=0.3),
    attention(WEIGHTS, BIAS, int32s(5, 4, 1, 2)),
    attention(WEIGHTS, BIAS, MASK, mask_filter_value=-2.0),
    attention(WEIGHTS, BIAS, integers(np.uint8, 2, 5, 5).astype(np.int32) % 3),
    attention(WEIGHTS, BIAS, int32s(5, 3), unidirectional=1),
    attention(WEIGHTS, BIAS, MASK, None, floats(1, 3, 5, 5)),
    attention(WEIGHTS, BIAS, None, floats(2, 2, 3, 2, 4), outputs=2, unidirectional=1),
    attention(WEIGHTS[:, :30], BIAS[:30], qkv_hidden_sizes=[12, 12, 6]),
    multi_head(KEY, VALUE),
    multi_head(KEY, VALUE, BIAS[:30], int32s(7, 3), floats(2, 3, 5, 7)),
    multi_head(floats(2, 3, 7, 4), floats(2, 3, 7, 4, seed=1), BIAS),
    multi_head(
        X, X, None, None, None, floats(2, 3, 2, 4), floats(2, 3, 2, 4, seed=1), outputs=3, unidirectional=1
    ),
    embed(MASK, MASK),
    embed(None, MASK, int32s([5, 4, 3, 2, 1]), outputs=3),
    narrow(4, 48),
    narrow(4, 40, integers(np.uint8, 10, 2), None, floats(10)),
    narrow(4, 32, floats(10, 2)),
    narrow(8, 32, integers(np.uint8, 10, 2)),
    narrow(2, 80, integers(np.uint8, 10, 2)),
    case("ms.FusedConv", IMAGE, FILTER, floats(4), activation="Relu", pads=[1, 1, 1, 1]),
    case("ms.FusedConv", IMAGE, FILTER, None, floats(1, 4, 4, 4), activation="Tanh"),
    case("ms.FusedConv", IMAGE, FILTER, activation="Clip", activation_params=[-1.0, 2.0]),
    case("ms.FusedConv", IMAGE, FILTER, activation="HardSigmoid", activation_params=[0.3, 0.4]),
    case(
        "ms.FusedGemm",
        floats(3, 5),
        floats(4, 5),
        floats(4),
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.2,
    ),
)
def test_operator(ulna, operator, operands, options):
    check(ulna, operator, *operands, **options)


@pytest.mark.parametrize("operator", ["Attention", "ms.MultiHeadAttention"])
def test_masked_attention_is_one_step(ulna, operator):
    inputs = {"q": QUERY, "k": KEY, "v": VALUE, "m": floats(2, 3, 5, 7)}
    made = (
        node(operator, "q,k,v,m", q_num_heads=3, kv_num_heads=3)
        if operator == "Attention"
        else node(operator, "q,k,v,,,m", num_heads=3)
    )
    path = assert_agrees(ulna, model([made], inputs, opset=23, shapes="free"), inputs)
    kinds = [step["type"] for step in ulna.profile(path, inputs)["layers"]]
    assert kinds.count("attention") == 1 and not {"softmax", "batch_matmul"} & set(kinds)
